-- The statements of a LANGUAGE sql handler are planned once, and it behaves as if it were called.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on

CREATE TABLE totals (stream text PRIMARY KEY, total integer);
CREATE SEQUENCE plannings;
CREATE FUNCTION planned() RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN PERFORM nextval('plannings'); RETURN 0; END $$;
CREATE FUNCTION add(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  INSERT INTO totals VALUES (e.stream_id, planned()) ON CONFLICT DO NOTHING;;
  -- Each statement sees what the one before has done.
  UPDATE totals SET total = total + ($1).data::integer WHERE stream = add.e.stream_id
$$;
CREATE PROCEDURE write(amount integer) LANGUAGE sql AS $$ SELECT syncsub_execute('a', jsonb_build_object('type', 'T', 'data', amount)) $$;
SELECT syncsub_subscribe('p', 'add');

-- Its calls are counted.
BEGIN;
SET LOCAL track_functions = 'all';
SELECT count(syncsub_execute('a', '{"type": "T", "data": 1}')) FROM generate_series(1, 100);
SELECT total, currval('plannings') < 10 FROM totals;
SELECT calls FROM pg_stat_xact_user_functions WHERE funcname = 'add';
COMMIT;

-- An error names the function and its statement.
DO $$
DECLARE
  context text;
BEGIN
  PERFORM syncsub_execute('a', '{"type": "T", "data": "x"}');
EXCEPTION WHEN invalid_parameter_value THEN
  GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
  RAISE WARNING USING ERRCODE = CASE WHEN context LIKE '%SQL function "add" statement 2%subscription "p"%' THEN '01000' ELSE 'XX000' END;
END $$;

-- It follows changes of its tables and of itself, and their rollback.
ALTER TABLE totals ALTER total TYPE numeric;
CALL write(1);
BEGIN;
CREATE OR REPLACE FUNCTION add(e syncsub_event) RETURNS void LANGUAGE sql AS 'UPDATE totals SET total = -1';
CALL write(1);
TABLE totals;
ROLLBACK;
CALL write(1);
TABLE totals;

-- A SET clause applies, and so does a change of volatility.
CREATE OR REPLACE FUNCTION add(e syncsub_event) RETURNS void LANGUAGE sql
  AS $$ UPDATE totals SET total = current_setting('from_collapse_limit')::integer $$;
CALL write(1);
TABLE totals;
ALTER FUNCTION add SET from_collapse_limit = 3;
CALL write(1);
TABLE totals;
ALTER FUNCTION add RESET ALL STABLE;
CALL write(1);

-- So do other kinds of statement and of body.
CREATE OR REPLACE FUNCTION add(e syncsub_event) RETURNS void LANGUAGE sql AS 'TRUNCATE totals';
CALL write(1);
CREATE OR REPLACE FUNCTION add(e syncsub_event) RETURNS void BEGIN ATOMIC INSERT INTO totals VALUES ('b', 7); END;
CALL write(1);
TABLE totals;

DROP EXTENSION syncsub CASCADE;
DROP TABLE totals;
DROP SEQUENCE plannings;
DROP ROUTINE planned, write;
