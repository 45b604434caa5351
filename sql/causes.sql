-- The events that a handler writes or schedules inherit the trace of their cause.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/eventually.sql
\i sql/fixtures/deciders.sql

-- The handler does as the event's type says, with the event that is its data.
CREATE FUNCTION react(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  CASE e.type
  WHEN 'Execute' THEN PERFORM syncsub_execute('effects', e.data);
  WHEN 'Decide' THEN PERFORM syncsub_decide('effects', 'obey', e.data);
  WHEN 'Boundary' THEN PERFORM syncsub_dcb_execute(e.data);
  WHEN 'Import' THEN PERFORM syncsub_import('effects', e.data);
  WHEN 'Schedule' THEN PERFORM syncsub_schedule('effects', e.id, e.time, e.data);
  WHEN 'Twice' THEN PERFORM syncsub_execute('effects', e.data), syncsub_execute('effects', '{"type": "Second"}');
  ELSE NULL;
  END CASE;
END $$;
CREATE PROCEDURE cause(id text, type text, metadata jsonb = '{"correlationid": "c"}', effect jsonb = '{"type": "Effect"}')
LANGUAGE sql AS $$
  SELECT syncsub_execute('causes', jsonb_build_object('id', id, 'type', type, 'metadata', metadata, 'data', effect))
$$;
-- This shows the events since its last call.
CREATE TABLE shown AS SELECT 0::bigint AS up_to;
CREATE FUNCTION effects() RETURNS TABLE (type text, metadata jsonb) LANGUAGE sql AS $$
  WITH moved AS (UPDATE shown SET up_to = (SELECT max(global_position) FROM syncsub_events))
  SELECT type, metadata FROM syncsub_events, shown
  WHERE global_position > up_to AND stream_id IS DISTINCT FROM 'causes' ORDER BY global_position
$$;
SELECT syncsub_subscribe('p', 'react');

-- Either key starts a trace. No other key is inherited.
CALL cause('correlated', 'Execute', '{"correlationid": "c", "causationid": "older", "user": "ann"}');
CALL cause('traced', 'Execute', '{"traceparent": "p"}');
CALL cause('all', 'Execute', '{"correlationid": 7, "traceparent": "p", "tracestate": "s"}');
SELECT * FROM effects();

-- Without them, an event stays as the handler gave it.
CALL cause('none', 'Execute', NULL);
CALL cause('others', 'Execute', '{"tracestate": "s", "causationid": "older"}');
CALL cause('null', 'Execute', '{"correlationid": null}', '{"type": "Effect", "metadata": {"own": 1}}');
SELECT * FROM effects();

-- The handler's keys win, in each event by itself.
CALL cause('mixed', 'Execute', '{"correlationid": "c", "traceparent": "p"}', '[
  {"type": "Own", "metadata": {"correlationid": "mine", "causationid": "mine", "own": 1}}, {"type": "Plain"},
  {"specversion": "1.0", "type": "Cloud", "id": "cloud", "source": "s", "traceparent": "mine"}]');
SELECT * FROM effects();

-- Every way of writing inherits, but an import is stored as it is.
CALL cause('decide', 'Decide');
CALL cause('boundary', 'Boundary');
CALL cause('import', 'Import');
SELECT * FROM effects();

-- A handler's repeated write is a retry, also from another cause.
CALL cause('first', 'Execute', effect => '{"type": "Once", "id": "once"}');
CALL cause('again', 'Execute', '{"correlationid": "other"}', '{"type": "Once", "id": "once"}');
SELECT * FROM effects();

-- Each link names the one before. A handler keeps its cause after another has run inside it,
-- and the caller's next write has none, even after an error.
CREATE FUNCTION inner_react(e syncsub_event) RETURNS void LANGUAGE sql AS $$ SELECT syncsub_execute('effects', e.data) $$;
SELECT syncsub_subscribe('inner', 'inner_react', '{Inner}');
BEGIN;
CALL cause('outer', 'Twice', effect => '{"type": "Inner", "id": "inner", "data": {"type": "Innermost"}}');
SAVEPOINT s;
CALL cause('failing', 'Execute', effect => '{}');
ROLLBACK TO s;
SELECT FROM syncsub_execute('effects', '{"type": "Unrelated"}');
COMMIT;
SELECT * FROM effects();

-- A timer keeps its cause, and passes the trace on when it fires.
CALL cause('timer', 'Schedule', effect => '{"type": "Inner", "id": "fired", "metadata": {"own": 1}, "data": {"type": "Effect"}}');
SELECT pg_temp.eventually('SELECT count(*) = 0 FROM syncsub_timers');
SELECT * FROM effects();

-- An asynchronous handler has each event as its cause, also within a batch.
SELECT syncsub_cancel('p'), syncsub_subscribe('async', 'react', mode => 'async');
BEGIN;
CALL cause('async 1', 'Execute');
CALL cause('async 2', 'Execute', NULL);
CALL cause('async 3', 'Decide', '{"traceparent": "p"}');
COMMIT;
SELECT syncsub_wait('async', timeout => '30s');
SELECT * FROM effects();

-- For an array handler it is the first event that it gets.
CREATE FUNCTION react_once(events syncsub_event[]) RETURNS void LANGUAGE sql AS $$
  SELECT syncsub_execute('effects', '{"type": "Effect"}')
$$;
SELECT syncsub_cancel('async'), syncsub_subscribe('array', 'react_once', '{A}', filter => $$id NOT LIKE 'filtered%'$$);
SELECT FROM syncsub_execute('causes', '[
  {"type": "B", "id": "other type", "metadata": {"correlationid": "0"}}, {"type": "A", "id": "filtered", "metadata": {"correlationid": "1"}},
  {"type": "A", "id": "passed", "metadata": {"correlationid": "2"}}, {"type": "A", "id": "later", "metadata": {"correlationid": "3"}}]');
SELECT FROM syncsub_execute('causes', '[{"type": "A"}, {"type": "A", "metadata": {"correlationid": "4"}}]');
SELECT * FROM effects();

DROP EXTENSION syncsub CASCADE;
DROP TABLE shown;
DROP ROUTINE cause, effects;
