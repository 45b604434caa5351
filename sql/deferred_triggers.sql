-- A deferred trigger on a projection fires at the writer's commit. With SECURITY DEFINER
-- and a search_path of its own, it works for a writer who has no rights on the projection.
CREATE EXTENSION syncsub;
\i sql/fixtures/roles.sql
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE TABLE entries (amount integer);
CREATE FUNCTION enter(e syncsub_event) RETURNS void LANGUAGE sql AS 'INSERT INTO entries VALUES (e.data::integer)';
CREATE FUNCTION check_totals() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
  IF (SELECT sum(amount) FROM entries) <> 0 THEN RAISE 'out of balance'; END IF;
  RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER balanced AFTER INSERT ON entries INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_totals();
SELECT syncsub_subscribe('enter', 'enter');

SET ROLE regress_writer;
TABLE entries;

-- Only the state at the commit counts.
BEGIN;
SELECT syncsub_execute('a', '{"type": "Entered", "data": 5}');
SELECT syncsub_execute('b', '{"type": "Entered", "data": -5}');
COMMIT;

-- The writer's namesake of the projection does not get an unbalanced write through.
CREATE TEMP TABLE entries AS SELECT 0 AS amount;
SET search_path = pg_temp;
BEGIN;
SELECT public.syncsub_execute('a', '{"type": "Entered", "data": 1}');
COMMIT;
DROP TABLE entries;
RESET search_path;
RESET ROLE;
SELECT array_agg(amount ORDER BY amount), (SELECT count(*) FROM syncsub_events) FROM entries;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP TABLE entries;
DROP FUNCTION check_totals;
DROP ROLE regress_none, regress_monitor, regress_reader, regress_writer, regress_admin;
