-- Sending stored events again returns what the first call did, and calls nothing.
CREATE EXTENSION syncsub;
\i sql/fixtures/say_handler.sql
SELECT syncsub_subscribe('say', 'say');
\set a '{"type": "A", "id": "a", "data": {"x": 1, "y": 2}, "tags": ["t"]}'
\set b '{"type": "B", "id": "b"}'
\set batch '[' :a ',' :b ']'
SELECT syncsub_execute('s', :'batch', 0) AS version, syncsub_last_position() AS position \gset
SELECT syncsub_execute('s', '{"type": "Later"}');

-- Whatever the expected version, and by each way in.
SELECT syncsub_execute('s', :'batch', 0), syncsub_last_position() = :position AS same_position;
SELECT syncsub_execute('s', :'batch'), syncsub_execute('s', :'batch', 99), syncsub_import('s', :'batch', 0);
CALL syncsub_execute_best_effort('s', :'batch', 0);

-- The spelling of the JSON, the metadata and the time may differ.
SELECT syncsub_execute('s', '{"tags": ["t"], "data": {"y": 2, "x": 1}, "id": "a", "type": "A",
  "metadata": {"attempt": 2}, "time": "2020-01-01T00:00:00Z"}');

-- The type, the data, the tags and the stream may not.
\set VERBOSITY sqlstate
SELECT syncsub_execute('s', :'a'::jsonb || '{"type": "B"}');
SELECT syncsub_execute('s', :'a'::jsonb || '{"data": {"x": 1}}');
SELECT syncsub_execute('s', :'b'::jsonb || '{"data": null}');
SELECT syncsub_execute('s', :'a'::jsonb - 'tags');
SELECT syncsub_execute('other', :'batch');
SELECT syncsub_import(NULL, :'batch');

-- Nor may the batch be reordered, repeat an event, or add one.
SELECT syncsub_execute('s', jsonb_build_array(:'b'::jsonb, :'a'::jsonb));
SELECT syncsub_execute('s', jsonb_build_array(:'a'::jsonb, :'a'::jsonb));
SELECT syncsub_execute('s', :'batch'::jsonb || '{"type": "C", "id": "c"}');
SELECT syncsub_execute('s', '{"type": "C", "id": "c"}' || :'batch'::jsonb);
SELECT syncsub_execute('s', :'batch'::jsonb || '{"type": "Later"}');

-- A new id is no retry, so the version counts.
SELECT syncsub_execute('s', '{"type": "C", "id": "c"}', 0);

-- A retry is recognised in the original's transaction, and is not a second miss.
BEGIN;
SELECT syncsub_pause('say'), syncsub_execute('s', '{"type": "C", "id": "c"}', 3);
SELECT syncsub_execute('s', '{"type": "C", "id": "c"}', 3);
COMMIT;
SELECT string_agg(type, ' ') AS stored, (SELECT count(*) FROM syncsub_missed) AS missed FROM syncsub_read('s');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
