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

-- COPY's text format would eat backslashes. CSV leaves them alone, and its two
-- special characters are here ones that JSON text cannot hold.
\copy pg_temp.lines (content) FROM pstdin (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')

-- Before version 18 a line of \. ends COPY in silence. If any input is left,
-- put that line back, so that it is refused like any other that is not JSON.
CREATE TEMP TABLE unread (content text) ON COMMIT DROP;
\copy pg_temp.unread FROM pstdin (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')
INSERT INTO pg_temp.lines (content) SELECT E'\\.' FROM pg_temp.unread LIMIT 1;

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
        SELECT number, regexp_replace(content, E'^\\uFEFF', '') FROM pg_temp.lines ORDER BY number
    LOOP
        CONTINUE WHEN line IS NULL OR line ~ E'^[ \t]*$';
        event := line::jsonb;

        IF jsonb_typeof(event) <> 'object' THEN
            RAISE invalid_parameter_value USING MESSAGE = 'a line must be one JSON object';
        ELSIF coalesce(jsonb_typeof(event->'stream_id'), 'absent') NOT IN ('string', 'null') THEN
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
