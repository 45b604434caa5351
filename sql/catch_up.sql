-- Catching up delivers missed events in order, once each.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/note_handler.sql

SELECT syncsub_subscribe('p', 'note');
SELECT syncsub_pause('p');
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "B"}]');
SELECT syncsub_import('t', '[{"type": "C"}]');

-- In a transaction block it commits nothing.
BEGIN;
CALL syncsub_catch_up('p');
TABLE handled;
ROLLBACK;
SELECT state, missed FROM syncsub_status;

-- A failing handler loses nothing; a repeat delivers nothing twice. Only the
-- imported event counts as replayed.
INSERT INTO poison VALUES ('B');
CALL syncsub_catch_up('p');
DELETE FROM poison;
CALL syncsub_catch_up('p');
CALL syncsub_catch_up('p');
SELECT type, replaying FROM seen ORDER BY n;
SELECT state, missed FROM syncsub_status;

-- Once a later event of the stream was seen, it takes out_of_order.
TRUNCATE seen;
SELECT syncsub_import('s', '[{"type": "D"}]');
SELECT syncsub_execute('s', '[{"type": "E"}]');
CALL syncsub_catch_up('p');
CALL syncsub_catch_up('p', out_of_order => true);
SELECT type, replaying FROM seen ORDER BY n;

-- A forgotten later event was not seen.
TRUNCATE seen;
SELECT syncsub_pause('p');
SELECT syncsub_execute('s', '[{"type": "F"}, {"type": "G"}]');
SELECT syncsub_forget_missed('p', ARRAY(SELECT global_position FROM syncsub_events WHERE type = 'G'));
CALL syncsub_catch_up('p');
TABLE handled;

-- A skipped failure is delivered too.
TRUNCATE seen;
SELECT syncsub_subscribe('p', 'note', on_error => 'skip', replace => true);
INSERT INTO poison VALUES ('H');
SELECT syncsub_execute('s', '[{"type": "H"}]');
DELETE FROM poison;
CALL syncsub_catch_up('p');
TABLE handled;

-- The handler may append, and receives what it appended.
TRUNCATE seen;
CREATE FUNCTION react(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  SELECT note(e);
  SELECT syncsub_execute('out', '[{"type": "J"}]') WHERE e.type = 'I';
$$;
SELECT syncsub_subscribe('p', 'react', replace => true);
SELECT syncsub_pause('p');
SELECT syncsub_execute('s', '[{"type": "I"}]');
CALL syncsub_catch_up('p');
TABLE handled;
SELECT state, missed FROM syncsub_status;

-- An exclusive subscription keeps its order across streams too.
SELECT syncsub_cancel('p');
TRUNCATE seen;
SELECT syncsub_subscribe('x', 'note', exclusive => true);
SELECT syncsub_import('first', '[{"type": "K"}]');
SELECT syncsub_execute('second', '[{"type": "L"}]');
CALL syncsub_catch_up('x');
TABLE handled;
CALL syncsub_catch_up('x', out_of_order => true);
TABLE handled;

CALL syncsub_catch_up('unknown');

DROP EXTENSION syncsub CASCADE;
DROP TABLE seen, poison CASCADE;
