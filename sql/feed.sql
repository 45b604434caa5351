-- The feed returns committed events in position order.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

SELECT syncsub_head(), count(*) FROM syncsub_read_all();
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "B"}]');
SELECT syncsub_execute('t', '[{"type": "A"}, {"type": "C"}]');

-- Pages, and types, which apply before the count.
SELECT global_position, type FROM syncsub_read_all(NULL, 3);
SELECT global_position, type FROM syncsub_read_all(3, 3);
SELECT global_position, type FROM syncsub_read_all(0, 2, '{B,C}');

-- A long poll returns what there is at once, and otherwise waits its time.
SET statement_timeout = '20s';
SELECT type FROM syncsub_read_all(3, timeout => '1h');
SELECT count(*), clock_timestamp() - statement_timestamp() >= '45ms' FROM syncsub_read_all(4, timeout => '50ms');

-- Neither the caller's uncommitted events nor undone ones appear.
BEGIN;
SELECT syncsub_execute('s', '[{"type": "D"}]');
SAVEPOINT p;
SELECT syncsub_execute('s', '[{"type": "X"}]');
ROLLBACK TO p;
SELECT syncsub_execute('s', '[{"type": "E"}]');
SELECT syncsub_head(), count(*) FROM syncsub_read_all(4);
COMMIT;
BEGIN;
SELECT syncsub_execute('s', '[{"type": "X"}]');
ROLLBACK;
SELECT syncsub_execute('s', '[{"type": "F"}]');
SELECT global_position, type FROM syncsub_read_all(4);
SELECT syncsub_head();

-- A position beyond the store's, and a negative count, are refused.
SELECT type FROM syncsub_read_all(1000);
SELECT type FROM syncsub_read_all(0, -1);

DROP EXTENSION syncsub CASCADE;
