-- A rebuild resets a projection and replays all matching history.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/note_handler.sql

CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM seen';
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "B"}, {"type": "X"}]');
SELECT syncsub_subscribe('p', 'note', types => '{A,B,C,D}', filter => $$stream_id <> 'other'$$);
SELECT syncsub_execute('other', '[{"type": "A"}]');
SELECT syncsub_execute('s', '[{"type": "C"}]');
CALL syncsub_rebuild('p', 'wipe');
SELECT type, replaying FROM seen ORDER BY n;

-- After a failure it stays rebuilding: switches leave it alone, and writes go on.
INSERT INTO poison VALUES ('B');
CALL syncsub_rebuild('p', 'wipe');
SELECT syncsub_pause('p');
SELECT syncsub_resume('p');
SELECT syncsub_stop();
SELECT state FROM syncsub_status;
SELECT syncsub_start();
SELECT state, problem IS NOT NULL FROM syncsub_status;
SELECT syncsub_execute('s', '[{"type": "D"}]');

-- Catching up continues it.
DELETE FROM poison;
CALL syncsub_catch_up('p');
TABLE handled;
SELECT state, missed, problem FROM syncsub_status;

-- With skip, only the bad event is lost.
SET client_min_messages = error;
SELECT syncsub_subscribe('p', 'note', filter => $$stream_id = 's'$$, on_error => 'skip', replace => true);
SET client_min_messages = warning;
INSERT INTO poison VALUES ('B');
CALL syncsub_rebuild('p', 'wipe');
TABLE handled;
SELECT global_position, reason FROM syncsub_missed;

-- It cannot become required with a miss. While a required one is rebuilding, matching writes fail.
SELECT syncsub_subscribe('p', 'note', required => true, replace => true);
SELECT syncsub_forget_missed('p');
SET client_min_messages = error;
SELECT syncsub_subscribe('p', 'note', required => true, replace => true);
SET client_min_messages = warning;
CALL syncsub_rebuild('p', 'wipe');
SELECT syncsub_execute('s', '[{"type": "E"}]');
DELETE FROM poison;
CALL syncsub_catch_up('p');
SELECT syncsub_execute('s', '[{"type": "E"}]');
TABLE handled;
SELECT syncsub_cancel('p');

-- An array handler is called once for each write.
CREATE FUNCTION size(es syncsub_event[]) RETURNS void LANGUAGE sql
  AS 'INSERT INTO seen (type) VALUES (cardinality(es))';
SELECT count(syncsub_execute('many', to_jsonb(array_fill('{"type": "M"}'::jsonb, ARRAY[n]))))
FROM generate_series(1, 5) n;
SELECT syncsub_subscribe('sizes', 'size', types => '{M}');
CALL syncsub_rebuild('sizes', 'wipe');
TABLE handled;

-- A handler that the planner can inline is called for each event, even if it ignores it.
CREATE FUNCTION tick() RETURNS void LANGUAGE sql AS $$ INSERT INTO seen (type) VALUES ('tick') $$;
CREATE FUNCTION count_event(e syncsub_event) RETURNS void LANGUAGE sql AS 'SELECT tick()';
SELECT syncsub_subscribe('counts', 'count_event', types => '{M}');
CALL syncsub_rebuild('counts', 'wipe');
SELECT count(*) FROM seen;

-- A handler that appends would store its events again.
CREATE FUNCTION react(e syncsub_event) RETURNS void LANGUAGE sql
  AS $$ SELECT syncsub_execute('out', '[{"type": "J"}]') $$;
SELECT syncsub_subscribe('reacts', 'react', types => '{A}');
CALL syncsub_rebuild('reacts', 'wipe');
SELECT syncsub_stream_version('out');

DROP EXTENSION syncsub CASCADE;
DROP TABLE seen, poison CASCADE;
DROP FUNCTION wipe, tick;
