-- Nothing that a caller puts in its search_path reaches a handler, a filter or
-- the extension's own SQL.
CREATE EXTENSION syncsub;
CREATE ROLE regress_writer;
CREATE ROLE regress_admin IN ROLE regress_writer;
SELECT syncsub_grant('regress_writer', 'writer'), syncsub_grant('regress_admin', 'admin');
CREATE SCHEMA decoy AUTHORIZATION regress_writer;
CREATE TABLE seen (type text);
CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF e.type = 'Fail' THEN RAISE 'failed'; END IF;
  INSERT INTO seen VALUES (lower(e.type));
END $$;
SELECT syncsub_subscribe('notes', 'note', filter => $$lower(type) <> 'ignored' AND stream_version + 1 > 1$$,
                         on_error => 'skip', exclusive => true);
\c

-- The writer makes a temporary namesake of every table and view, and operators,
-- functions and types that raise when they are used.
SET ROLE regress_writer;
DO $$
DECLARE
  o record;
BEGIN
  FOR o IN SELECT relname FROM pg_class WHERE relname ~ '^(syncsub_|seen$)' AND relkind IN ('r', 'v', 'S') LOOP
    EXECUTE format('CREATE TEMP TABLE %I (decoy int)', o.relname);
  END LOOP;
  FOR o IN SELECT oprname, oprcode::oid AS code, oprleft::regtype AS l, oprright::regtype AS r, oprresult::regtype AS result
           FROM pg_operator WHERE ARRAY[oprleft, oprright]::regtype[] <@ '{text,name,bigint,integer,boolean,oid}'
  LOOP
    EXECUTE format('CREATE FUNCTION decoy.trap_%s(%s, %s) RETURNS %s LANGUAGE plpgsql IMMUTABLE AS %L',
                   o.code, o.l, o.r, o.result, 'BEGIN RAISE SQLSTATE ''TRAP0''; END');
    EXECUTE format('CREATE OPERATOR decoy.%s (function = decoy.trap_%s, leftarg = %s, rightarg = %s)',
                   o.oprname, o.code, o.l, o.r);
  END LOOP;
END $$;
CREATE FUNCTION decoy.lower(text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE 'TRAP0'; END $$;
CREATE FUNCTION decoy.unnest(bigint[]) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE 'TRAP0'; END $$;
CREATE FUNCTION decoy.nextval(regclass) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE 'TRAP0'; END $$;
CREATE FUNCTION decoy.note(syncsub_event) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE 'TRAP0'; END $$;
CREATE DOMAIN pg_temp.int8 AS pg_catalog.int8 CHECK (false);
CREATE DOMAIN pg_temp.text AS pg_catalog.text CHECK (false);
SET search_path = pg_temp, decoy, pg_catalog, public;
\set VERBOSITY sqlstate

-- The decoys are live.
SELECT 1 = 1;
SELECT lower('A');
SELECT 'a'::text;

-- Delivery, the filter, a turn, a skipped failure and a retry.
SELECT syncsub_execute('s', '[{"type": "One"}, {"type": "Ignored"}, {"type": "Fail"}]');
SELECT syncsub_execute('s', '{"type": "Two", "id": "2"}'), syncsub_execute('s', '{"type": "Two", "id": "2"}');

-- Best effort, which commits in between.
CALL syncsub_execute_best_effort('s', '{"type": "Three"}');
CALL syncsub_execute_best_effort('s', '{"type": "Fail"}');
SHOW search_path;

-- The life cycle, and the misses that it causes.
SET ROLE regress_admin;
SELECT syncsub_pause('notes'), syncsub_execute('s', '{"type": "Paused"}'), syncsub_resume('notes');
SELECT syncsub_stop(), syncsub_execute('s', '{"type": "Stopped"}'), syncsub_start();
SELECT syncsub_import('s', '{"type": "Imported"}');
SELECT reason, error FROM public.syncsub_missed ORDER BY global_position;
SELECT id, state, missed, problem FROM public.syncsub_status;
SELECT syncsub_forget_missed('notes', '{0}'), syncsub_forget_missed('notes');
SELECT syncsub_create_model('m'), syncsub_shutdown('m'), syncsub_cancel('notes');

-- Nor is the owner misled, when it subscribes or hands out rights.
RESET ROLE;
SELECT syncsub_subscribe('again', 'public.note'), syncsub_subscribe('again', 'public.note', '{T}', replace => true);
SELECT syncsub_grant('regress_admin', 'reader'), syncsub_revoke('regress_admin');
TABLE public.seen;

RESET search_path;
DISCARD TEMP;
SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP SCHEMA decoy CASCADE;
DROP TABLE seen;
DROP ROLE regress_writer, regress_admin;
