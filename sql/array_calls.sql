-- An array handler is called once for each write, however it is fed.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

-- The handler adds the types of each call to one row, and fails on the type Bad.
CREATE TABLE calls (log text);
INSERT INTO calls VALUES ('');
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS $$ UPDATE calls SET log = '' $$;
CREATE FUNCTION note(events syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE calls SET log = log || (SELECT format('(%s)', CASE WHEN count(*) > 9 THEN count(*)::text ELSE string_agg(type, ' ') END)
                                 FROM unnest(events));
  IF 'Bad' IN (SELECT type FROM unnest(events)) THEN RAISE division_by_zero; END IF;
END $$;
CREATE FUNCTION events(types text) RETURNS jsonb
  RETURN (SELECT jsonb_agg(jsonb_build_object('type', type)) FROM string_to_table(types, ' ') type);

-- One transaction writes twice to one stream, to another, and three times without a
-- stream. The filter leaves out the type X, and one write is larger than any batch.
CREATE PROCEDURE write_history() LANGUAGE sql AS $$
  SELECT syncsub_execute('s', events('A B C')), syncsub_execute('s', events('D X E')), syncsub_execute('t', events('F'));
  SELECT syncsub_dcb_execute(events('G H')), syncsub_dcb_execute(events('I')), syncsub_dcb_execute(events('J K'));
  SELECT syncsub_execute('s', events('X')), syncsub_execute('s', events(repeat('M ', 10499) || 'M'));
  SELECT syncsub_execute('s', events('N'));
$$;
\set handler '''p'', ''note'', filter => $$type <> ''X''$$'

-- Live delivery, a rebuild and a catch-up make the same calls.
SELECT syncsub_subscribe(:handler);
CALL write_history();
TABLE calls;
CALL syncsub_rebuild('p', 'wipe');
TABLE calls;
SELECT wipe(), syncsub_truncate(), syncsub_pause('p');
CALL write_history();
CALL syncsub_catch_up('p');
TABLE calls;

-- So do a replay and the worker.
SELECT syncsub_cancel('p'), wipe(), syncsub_subscribe(:handler, replay => true);
SELECT syncsub_wait('p', timeout => '30s');
TABLE calls;
SELECT syncsub_cancel('p'), wipe(), syncsub_subscribe(:handler, mode => 'async');
CALL write_history();
SELECT syncsub_wait('p', timeout => '30s');
TABLE calls;

-- A best-effort write and an import are one write each.
SELECT syncsub_cancel('p'), wipe(), syncsub_truncate(), syncsub_subscribe(:handler);
CALL syncsub_execute_best_effort('s', events('A X B'));
SELECT syncsub_import('t', events('C D')), syncsub_import(NULL, events('E F')) > 0, syncsub_import(NULL, events('G')) > 0;
CALL syncsub_catch_up('p');
TABLE calls;

-- With skip, a failing write is lost whole and alone, in each way.
CREATE OR REPLACE PROCEDURE write_history() LANGUAGE sql AS $$
  SELECT syncsub_execute('s', events('A')), syncsub_execute('s', events('B Bad C')), syncsub_execute('s', events('D E'));
  SELECT syncsub_dcb_execute(events('F')), syncsub_dcb_execute(events('Bad G')), syncsub_dcb_execute(events('H'));
$$;
CREATE VIEW outcome AS
SELECT log, ARRAY(SELECT type FROM syncsub_missed JOIN syncsub_events USING (global_position) ORDER BY global_position) FROM calls;
SELECT syncsub_cancel('p'), wipe(), syncsub_truncate(), syncsub_subscribe(:handler, on_error => 'skip');
CALL write_history();
TABLE outcome;
CALL syncsub_rebuild('p', 'wipe');
TABLE outcome;
SELECT wipe(), syncsub_truncate(), syncsub_pause('p');
CALL write_history();
CALL syncsub_catch_up('p');
TABLE outcome;
SELECT syncsub_cancel('p'), wipe(), syncsub_subscribe(:handler, on_error => 'skip', replay => true);
SELECT syncsub_wait('p', timeout => '30s');
TABLE outcome;
SELECT syncsub_cancel('p'), wipe(), syncsub_subscribe(:handler, on_error => 'skip', mode => 'async');
CALL write_history();
SELECT syncsub_wait('p', timeout => '30s');
TABLE outcome;

DROP EXTENSION syncsub CASCADE;
DROP TABLE calls;
DROP ROUTINE wipe, events, write_history;
