-- A stream's versions run 1, 2, 3 without gaps, and a write can demand one.
CREATE EXTENSION syncsub;

-- A call returns the version of its last event.
SELECT syncsub_execute('a', '{"type": "One"}');
SELECT syncsub_execute('a', '[{"type": "Two"}, {"type": "Three"}]');

-- Streams count separately, and their ids are case-sensitive.
SELECT syncsub_execute('A', '{"type": "One"}', expected_version => 0);
SELECT syncsub_execute('a', '{"type": "Four"}', expected_version => 3);

-- A wrong expectation reports both versions.
SELECT syncsub_execute('a', '{"type": "Stale"}', 3);
\echo :SQLSTATE
\set VERBOSITY sqlstate
SELECT syncsub_execute('a', '{"type": "Ahead"}', 10);
SELECT syncsub_execute('a', '{"type": "NotNew"}', 0);
SELECT syncsub_execute('missing', '{"type": "Ahead"}', 3);

-- An empty array stores nothing, but the version is checked and returned.
SELECT syncsub_execute('a', '[]') AS a, syncsub_execute('missing', '[]', 0) AS missing;
SELECT syncsub_execute('a', '[]', 1);

-- Arguments that make no sense are bad input.
SELECT syncsub_execute(NULL, '{"type": "T"}');
SELECT syncsub_execute('', '{"type": "T"}');
SELECT syncsub_execute('a', NULL);
SELECT syncsub_execute('a', '{"type": "T"}', -1);

-- Versions that were rolled back are given out again.
BEGIN;
SELECT syncsub_execute('a', '{"type": "Five"}');
SAVEPOINT s;
SELECT syncsub_execute('a', '[{"type": "Undone"}, {"type": "Undone"}]');
ROLLBACK TO s;
SELECT syncsub_execute('a', '{"type": "Six"}', 5);
COMMIT;

-- Calls within one statement see each other, also under a fixed snapshot.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT syncsub_execute('b', '{"type": "Row"}', n) FROM generate_series(0, 2) n;
COMMIT;

-- Positions follow the order of writing.
SELECT stream_id, stream_version, type FROM syncsub_events ORDER BY global_position;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
