-- Reading one stream.
CREATE EXTENSION syncsub;
SELECT syncsub_execute(stream, jsonb_build_object('type', stream || n))
FROM unnest('{a,ab,a,A,a,a%,a}'::text[]) WITH ORDINALITY AS s(stream, n);

-- Events come in order, after a version and up to a count.
SELECT stream, after, max, ARRAY(SELECT type FROM syncsub_read(stream, after, max)) AS types
FROM (VALUES ('a', 0, NULL), ('a', NULL, NULL), ('a', 2, NULL), ('a', 1, 2), ('a', 0, 0),
             ('a', 4, NULL), ('a', 9223372036854775807, 9223372036854775807),
             ('a%', 0, NULL), ('missing', 0, NULL)) AS v(stream, after, max);

-- A stream that does not exist is at version 0.
SELECT stream, syncsub_stream_version(stream) FROM unnest('{a,A,ab,missing}'::text[]) stream;

-- A read returns the table's rows, and those pass for events.
CREATE FUNCTION label(e syncsub_event) RETURNS text LANGUAGE sql RETURN e.stream_id || '@' || e.stream_version;
SELECT label(e), to_jsonb(e) = to_jsonb(r) AS same
FROM syncsub_events e JOIN syncsub_read('a') r USING (global_position) ORDER BY global_position;

-- A transaction reads its own writes.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT syncsub_execute('a', '{"type": "Uncommitted"}');
SELECT type, syncsub_stream_version('a') FROM syncsub_read('a', 4);
ROLLBACK;
SELECT syncsub_stream_version('a');

-- Arguments that make no sense are bad input.
\set VERBOSITY sqlstate
SELECT type FROM syncsub_read(NULL);
SELECT type FROM syncsub_read('');
SELECT type FROM syncsub_read('a', -1);
SELECT type FROM syncsub_read('a', 0, -1);
SELECT syncsub_stream_version(NULL);
SELECT syncsub_stream_version('');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
