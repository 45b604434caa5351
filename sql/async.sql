-- The background worker feeds asynchronous subscriptions and replays.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/note_handler.sql

-- It begins at the moment of subscribing.
SELECT syncsub_execute('s', '[{"type": "A"}]');
SELECT syncsub_subscribe('p', 'note', mode => 'async');
SELECT syncsub_execute('s', '[{"type": "B"}]');
SELECT syncsub_execute('t', '[{"type": "C"}]');
SELECT syncsub_wait('p', timeout => '30s');
TABLE handled;

-- Pausing defers.
SELECT syncsub_pause('p');
SELECT syncsub_execute('s', '[{"type": "D"}]');
SELECT syncsub_wait('p', timeout => '50ms');
SELECT state, missed, lag FROM syncsub_status;
SELECT syncsub_resume('p');
SELECT syncsub_wait('p', timeout => '30s');
TABLE handled;

-- A failure shows in the status, and is retried.
INSERT INTO poison VALUES ('E');
SELECT syncsub_execute('s', '[{"type": "E"}]');
DO $$ BEGIN
  FOR attempt IN 1..600 LOOP
    EXIT WHEN (SELECT problem LIKE '%division_by_zero%' FROM syncsub_status);
    PERFORM pg_sleep(0.02);
  END LOOP;
END $$;
SELECT problem LIKE '%division_by_zero%', lag FROM syncsub_status;
DELETE FROM poison;
SELECT syncsub_wait('p', timeout => '30s');
TABLE handled;
SELECT problem IS NULL, lag FROM syncsub_status;

-- The mode cannot be replaced, and excludes required.
SELECT syncsub_subscribe('p', 'note', replace => true);
SELECT syncsub_subscribe('q', 'note', mode => 'async', required => true);
SELECT syncsub_cancel('p');

-- With replay it begins at the start; with skip a failure is recorded and passed.
DELETE FROM seen;
INSERT INTO poison VALUES ('B');
SELECT syncsub_subscribe('p', 'note', mode => 'async', on_error => 'skip', replay => true);
SELECT syncsub_wait('p', timeout => '30s');
TABLE handled;
SELECT global_position, reason FROM syncsub_missed;
SELECT syncsub_cancel('p');

-- A synchronous replay begins after commit, and then runs inside the write.
-- Only the events from before the subscription count as replayed.
DELETE FROM seen;
DELETE FROM poison;
BEGIN;
SELECT syncsub_subscribe('p', 'note', replay => true);
SELECT state FROM syncsub_subscriptions;
SELECT syncsub_execute('s', '[{"type": "F"}]');
COMMIT;
SELECT syncsub_wait('p', timeout => '30s');
SELECT syncsub_execute('s', '[{"type": "G"}]');
SELECT type, replaying FROM seen ORDER BY n;

DROP EXTENSION syncsub CASCADE;
DROP TABLE seen, poison CASCADE;
