-- Write all events as JSON Lines, in global order and from one snapshot.
--
--   psql -X -f tools/export.sql DATABASE > events.jsonl

\set ON_ERROR_STOP on
\set QUIET on
\encoding UTF8
SET TimeZone = 'UTC';

-- A column that is SQL NULL gets no key, which keeps it apart from a JSON null.
-- JSON text has no raw control characters, so this CSV never quotes anything.
COPY (
    SELECT to_jsonb(e) - array_remove(ARRAY[
               CASE WHEN e.stream_version IS NULL THEN 'stream_version' END,
               CASE WHEN e.data IS NULL THEN 'data' END,
               CASE WHEN e.metadata IS NULL THEN 'metadata' END,
               CASE WHEN e.subject IS NULL THEN 'subject' END], NULL)
    FROM syncsub_events e
    ORDER BY e.global_position
) TO STDOUT (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02');
