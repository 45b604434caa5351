-- syncsub_wait is false for a position that was missed, until that is delivered.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/note_handler.sql
CREATE VIEW reached AS
SELECT type, syncsub_wait('p', global_position, '0') FROM syncsub_events ORDER BY global_position;

-- The subscription is running, and has missed three of these events.
SELECT syncsub_subscribe('p', 'note', filter => $$type <> 'Unmatched'$$, on_error => 'skip');
INSERT INTO poison VALUES ('Failed');
SELECT syncsub_execute('a', '[{"type": "Handled"}, {"type": "Unmatched"}, {"type": "Failed"}]');
SELECT syncsub_import('b', '{"type": "Imported"}');
SELECT syncsub_pause('p'), syncsub_execute('c', '{"type": "Paused"}'), syncsub_resume('p');
TABLE reached;

-- A catch-up delivers them.
DELETE FROM poison;
CALL syncsub_catch_up('p');
TABLE reached;

-- The same holds for an event that the worker has skipped.
SELECT syncsub_cancel('p'), syncsub_truncate(), syncsub_subscribe('p', 'note', mode => 'async', on_error => 'skip');
INSERT INTO poison VALUES ('Failed');
SELECT syncsub_execute('a', '[{"type": "Failed"}, {"type": "Handled"}]');
SELECT syncsub_wait('p', timeout => '30s');
TABLE reached;

DROP EXTENSION syncsub CASCADE;
DROP TABLE seen, poison CASCADE;
