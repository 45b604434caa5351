-- A best-effort write commits first and runs its handlers afterwards.
CREATE EXTENSION syncsub;
\i sql/fixtures/steady_and_fussy_handlers.sql
\i sql/fixtures/missed_view.sql
SELECT syncsub_subscribe('fussy', 'fussy'), syncsub_subscribe('steady', 'steady');
CALL syncsub_execute_best_effort('s', '{"type": "e1"}', 0);
CALL syncsub_execute_best_effort('s', '[]');
DO $$
DECLARE
  version bigint;
BEGIN
  CALL syncsub_execute_best_effort('s', '{"type": "e2"}', version => version);
  RAISE NOTICE 'version %', version;
END $$;

-- A failing handler is left out for the rest of that call only. Others go on.
CALL syncsub_execute_best_effort('s', '[{"type": "e3"}, {"type": "Bad"}, {"type": "e5"}]');
\echo :SQLSTATE
CALL syncsub_execute_best_effort('s', '{"type": "e6"}');
TABLE done;
TABLE missed;
TRUNCATE work;
SELECT syncsub_forget_missed('fussy');

-- Every failure is listed: a handler's, a filter's, and one that shows only at commit.
CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
CREATE FUNCTION twice(events syncsub_event[]) RETURNS void LANGUAGE sql AS 'INSERT INTO once VALUES (1), (1)';
SELECT syncsub_subscribe('deferred', 'twice', '{Bad}'), syncsub_subscribe('filter', 'steady', '{Bad}', 'data::int > 0');
CALL syncsub_execute_best_effort('s', '{"type": "Bad", "data": []}');
\echo :SQLSTATE
TABLE done;
TABLE missed;
TABLE once;

-- Until it is delivered, an event is a pending miss. A cancelled call leaves it so.
SELECT count(*) FILTER (WHERE syncsub_cancel(id)) AS cancelled FROM unnest('{deferred,filter,fussy}'::text[]) id;
CREATE FUNCTION interrupted(e syncsub_event) RETURNS void LANGUAGE plpgsql AS 'BEGIN RAISE query_canceled; END';
SELECT syncsub_subscribe('interrupted', 'interrupted', '{Stop}');
\set VERBOSITY sqlstate
CALL syncsub_execute_best_effort('t', '[{"type": "Before"}, {"type": "Stop"}, {"type": "After"}]');
TABLE done;
TABLE missed;

-- Nothing is stored where it cannot commit, or when the write itself is wrong.
BEGIN;
CALL syncsub_execute_best_effort('s', '{"type": "Refused"}');
COMMIT;
CREATE FUNCTION wrapped() RETURNS void LANGUAGE plpgsql AS $$
DECLARE v bigint;
BEGIN CALL syncsub_execute_best_effort('s', '{"type": "Refused"}', version => v); END $$;
SELECT wrapped();
DROP FUNCTION wrapped;
DO $$
DECLARE v bigint;
BEGIN
  CALL syncsub_execute_best_effort('s', '{"type": "Refused"}', version => v);
EXCEPTION WHEN division_by_zero THEN NULL;
END $$;
CALL syncsub_execute_best_effort('s', '{"type": "Refused"}', 0);
CALL syncsub_execute_best_effort('s', '{}');
SELECT string_agg(type, ' ') AS stored FROM syncsub_read('s');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP TABLE work, once CASCADE;
