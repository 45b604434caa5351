-- An import appends, calls no handler, and records what was missed.
CREATE EXTENSION syncsub;
\i sql/fixtures/say_handler.sql
\i sql/fixtures/missed_view.sql
SELECT syncsub_subscribe('say', 'say', '{A}');
SELECT syncsub_import('s', '[{"type": "A", "time": "2001-02-03T04:05:06Z"}, {"type": "B"}]', 0);
SELECT time = '2001-02-03T04:05:06Z' AS kept FROM syncsub_read('s', 0, 1);
SELECT syncsub_import('s', '[]', 2), syncsub_execute('s', '{"type": "A"}', 2);

-- Without a stream it returns the last position, and so does a retry.
\set batch '[{"type": "A", "id": "1"}, {"type": "C", "id": "2"}]'
SELECT syncsub_import(NULL, :'batch') AS position \gset
SELECT syncsub_import(NULL, :'batch') = :position AS same, syncsub_last_position() = :position AS last;
SELECT stream_id, stream_version, type, global_position = :position AS returned FROM syncsub_events ORDER BY global_position;
TABLE missed;

-- It checks what any write checks, and only a stream has a version.
\set VERBOSITY sqlstate
SELECT syncsub_import('s', '{"type": "A"}', 0);
SELECT syncsub_import('s', '{"type": "B", "id": "1"}');
SELECT syncsub_import('s', '{}');
SELECT syncsub_import('s', NULL);
SELECT syncsub_import('', '{"type": "A"}');
SELECT syncsub_import(NULL, '{"type": "A"}', 0);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
