-- A position or version that has not been reached is refused, not taken for "nothing since".
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/deciders.sql

-- An empty store ends at 0.
SELECT count(*) FROM syncsub_dcb_read('[]', 0);
SELECT count(*) FROM syncsub_dcb_read('[]', 1);
SELECT syncsub_execute('s', '[{"type": "A", "tags": ["x"]}, {"type": "B", "tags": ["x"]}]');

-- The last position is accepted, and the next is not.
SELECT count(*) FROM syncsub_read_all(2);
SELECT count(*) FROM syncsub_read_all(3);
SELECT count(*) FROM syncsub_dcb_read('[]', 2);
SELECT count(*) FROM syncsub_dcb_read('[]', 3);
SELECT syncsub_dcb_execute('{"type": "C"}', '[{"tags": ["x"]}]', 3);
CALL syncsub_dcb_execute_best_effort('{"type": "C"}', '[{"tags": ["x"]}]', 1000000000);
SELECT syncsub_dcb_execute('{"type": "C"}', '[{"tags": ["x"]}]', 2);

-- A position that was rolled back has been reached, as has one of the transaction's own.
BEGIN;
SELECT syncsub_dcb_execute('{"type": "D"}', '[]', 3);
SELECT count(*) FROM syncsub_read_all(4);
SELECT syncsub_dcb_execute('{"type": "D"}', '[]', 4);
ROLLBACK;
SELECT count(*) FROM syncsub_read_all(5);

-- A decider may start at the stream's version, but not beyond it.
SELECT data FROM syncsub_decide('s', 'recall', '{"type": "E"}', after_version => 3);
SELECT data FROM syncsub_decide('new', 'recall', '{"type": "E"}', after_version => 1);
SELECT data FROM syncsub_decide('s', 'recall', '{"type": "E"}', after_version => 2);

-- A version from before the stream was deleted is beyond it.
SELECT syncsub_delete_stream('s');
SELECT data FROM syncsub_decide('s', 'recall', '{"type": "E"}', after_version => 3);

DROP EXTENSION syncsub CASCADE;
