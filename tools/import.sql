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

-- COPY would act on backslashes, tabs and carriage returns, so tr turns them into the
-- bytes 1 to 3. The other control characters, which JSON text cannot hold, become byte 4.
-- If tr cannot read on, it ends the shell, because a pipeline would hide its failure.
--
-- Then sed ends a line at each carriage return, and drops byte-order marks, which most
-- encodings lack. Of a line with byte 4 it keeps only that, so that a file in UTF-16
-- gets past COPY's check of the encoding, to a message that names the cause.
\copy pg_temp.lines (content) FROM PROGRAM 'export LC_ALL=C; mark=$(printf ''\357\273\277''); { tr ''\\\t\r\000-\010\013\014\016-\037'' ''\001-\004'' || kill $$; } | sed "$(printf ''s/\003*$//; s/^\\(%s\\)*//; s/\003%s/\003/g; /\004/s/[^\003]*\004[^\003]*/\004/g; y/\003/\\n/'' $mark $mark)"'

-- From here on, the message itself names the line of the file.
\set SHOW_CONTEXT never

DO $$
DECLARE
    line_number bigint;
    line text;
    event jsonb;
    events bigint := 0;
    detail text;
    hint text;
BEGIN
    FOR line_number, line IN
        SELECT number, translate(content, E'\001\002', E'\\\t') FROM pg_temp.lines ORDER BY number
    LOOP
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
    IF hint = '' AND SQLSTATE = '22P02' THEN
        hint := 'Each line must be one whole JSON object. Before joining files, end each with a newline.';
    END IF;
    RAISE 'line %: %', line_number, SQLERRM
        USING ERRCODE = SQLSTATE, DETAIL = concat_ws(' ', nullif(detail, ''), 'Nothing was imported.'),
              HINT = coalesce(nullif(hint, ''), 'Remove the cause and import the whole file again.');
END
$$;

COMMIT;
