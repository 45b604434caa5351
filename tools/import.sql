-- Import JSON Lines from standard input: all of them, or none.
--
--   psql -X -f tools/import.sql DATABASE < events.jsonl

\set ON_ERROR_STOP on
\set QUIET on
\encoding UTF8

BEGIN ISOLATION LEVEL READ COMMITTED;

CREATE TEMP TABLE lines (
    number  bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    content text
) ON COMMIT DROP;

-- A byte-order mark has no equivalent in most encodings, so unless the database's
-- has characters of several bytes, take the bytes as they are and convert them later.
SELECT CASE pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding()))
       WHEN 1 THEN getdatabaseencoding() ELSE 'UTF8' END AS copied_as \gset
\encoding :copied_as

-- COPY would act on backslashes, tabs and carriage returns. So they travel as the
-- bytes 1 to 3. JSON text cannot hold those, and any that it does become byte 4.
\copy pg_temp.lines (content) FROM PROGRAM 'LC_ALL=C tr ''\\\t\r\000-\003'' ''\001-\004\004\004\004'''
\encoding UTF8

-- From here on, the message itself names the line of the file.
\set SHOW_CONTEXT never

DO $$
DECLARE
    line_number bigint;
    line text;
    bytes bytea;
    event jsonb;
    events bigint := 0;
    detail text;
    hint text;
BEGIN
    FOR line_number, line IN
        -- A carriage return by itself also ends a line.
        SELECT row_number() OVER (), translate(part, E'\001\002', E'\\\t')
        FROM (SELECT content FROM pg_temp.lines ORDER BY number) AS copied,
             regexp_split_to_table(rtrim(content, E'\003'), E'\003') AS part
    LOOP
        IF pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())) = 1 THEN
            bytes := convert_to(line, getdatabaseencoding());
        ELSE
            bytes := convert_to(line, 'UTF8');
        END IF;
        line := convert_from(substr(bytes, CASE WHEN substr(bytes, 1, 3) = E'\\xefbbbf' THEN 4 ELSE 1 END), 'UTF8');
        CONTINUE WHEN line ~ E'^[ \t]*$';

        IF strpos(line, E'\004') > 0 THEN
            RAISE invalid_text_representation USING MESSAGE = 'a control character must be escaped in JSON',
                HINT = 'If the file is in UTF-16, save it as UTF-8.';
        ELSIF line ~ E'^[ \t]*\\[' THEN
            RAISE invalid_parameter_value USING MESSAGE = 'a line must be one JSON object, not an array',
                HINT = 'jq -c ''.[]'' turns an array into lines.';
        ELSIF line ~ E'^[ \t]*\\{[ \t]*$' THEN
            RAISE invalid_parameter_value USING MESSAGE = 'an object must be on one line',
                HINT = 'jq -c . puts each on one.';
        END IF;
        event := line::jsonb;

        IF jsonb_typeof(event) <> 'object' THEN
            RAISE invalid_parameter_value USING MESSAGE = 'a line must be one JSON object';
        ELSIF NOT event ? 'stream_id' THEN
            RAISE invalid_parameter_value USING MESSAGE = '"stream_id" is missing',
                HINT = 'Give it as null for an event without a stream.';
        ELSIF jsonb_typeof(event->'stream_id') NOT IN ('string', 'null') THEN
            RAISE invalid_parameter_value USING MESSAGE = '"stream_id" must be a string, or null for no stream';
        ELSIF event->>'id' IS NULL THEN
            RAISE invalid_parameter_value USING MESSAGE = '"id" is required',
                DETAIL = 'Without it, a second import would store the event again.';
        ELSIF event->>'stream_version' !~ '^[1-9][0-9]*([.]0+)?$' THEN
            RAISE invalid_parameter_value USING MESSAGE = '"stream_version" must be a whole number from 1 up';
        END IF;

        PERFORM syncsub_import(
            event->>'stream_id',
            event - '{stream_id, stream_version, global_position, recorded_at}'::text[],
            (event->>'stream_version')::numeric::bigint - 1);
        events := events + 1;
    END LOOP;
    RAISE INFO 'events imported or already stored: %', events;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RAISE 'line %: %', line_number, SQLERRM
        USING ERRCODE = SQLSTATE, DETAIL = concat_ws(' ', nullif(detail, ''), 'Nothing was imported.'),
              HINT = coalesce(nullif(hint, ''), 'Remove the cause and import the whole file again.');
END
$$;

COMMIT;
