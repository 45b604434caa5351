-- A source and an id identify one event.
CREATE EXTENSION syncsub;

-- Generated ids are distinct UUIDs of version 7 that begin with the time.
SELECT syncsub_execute('generated', jsonb_agg('{"type": "T"}'::jsonb)) FROM generate_series(1, 1000);
SELECT count(DISTINCT id),
       bool_and(id ~ '^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$') AS version_7,
       bool_and(abs(('x' || left(replace(id, '-', ''), 12))::bit(48)::bigint / 1000
                    - extract(epoch FROM recorded_at)) < 60) AS timed
FROM syncsub_events;

SELECT syncsub_execute('a', '[{"type": "T", "id": "1"}, {"type": "T", "id": "2", "data": 2}]');

-- An id cannot be used for another event.
SELECT syncsub_execute('a', '{"type": "Other", "id": "1"}');
\echo :SQLSTATE
\set VERBOSITY sqlstate
SELECT syncsub_execute('a', '{"type": "T", "id": "2", "data": 3}');
SELECT syncsub_execute('b', '{"type": "T", "id": "1"}');
SELECT syncsub_execute('b', '{"type": "T", "id": "1", "source": "syncsub"}');

-- Nor in a batch that overlaps a stored one, reorders it, or repeats itself.
SELECT syncsub_execute('a', '[{"type": "T", "id": "2", "data": 2}, {"type": "T", "id": "3"}]');
SELECT syncsub_execute('a', '[{"type": "T", "id": "2", "data": 2}, {"type": "T", "id": "1"}]');
SELECT syncsub_execute('a', '[{"type": "T", "id": "3"}, {"type": "T", "id": "3"}]');

-- A generated id is taken like any other, but only in its source and spelling.
SELECT id AS generated FROM syncsub_read('generated', 499, 1) \gset
SELECT syncsub_execute('c', jsonb_build_object('type', 'T', 'id', :'generated'));
SELECT syncsub_execute('c', jsonb_build_object('type', 'T', 'id', :'generated', 'source', 'other'));
SELECT syncsub_execute('c', jsonb_build_object('type', 'T', 'id', upper(:'generated')));

-- The same holds for an id generated under the caller's source.
SELECT syncsub_execute('d', '{"type": "T", "source": "shop"}');
SELECT syncsub_execute('c', jsonb_build_object('type', 'T', 'id', id, 'source', source)) FROM syncsub_read('d');

-- Each source has its own ids, and the two are not run together.
SELECT syncsub_execute('a', '[{"type": "T", "source": "x", "id": "1"},
  {"type": "T", "source": "x", "id": "11"}, {"type": "T", "source": "x1", "id": "1"}]');

-- An id is taken within its transaction, and free again after a rollback.
BEGIN;
SELECT syncsub_execute('a', '{"type": "Undone", "id": "3"}');
SELECT syncsub_execute('b', '{"type": "Undone", "id": "3"}');
ROLLBACK;
SELECT syncsub_execute('a', '{"type": "T", "id": "3"}');
SELECT stream_version, source, id FROM syncsub_read('a');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
