-- Who may set and see timers, and as whom they fire.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/timers.sql
\i sql/fixtures/roles.sql
SELECT syncsub_subscribe('p', 'follow');
INSERT INTO poison VALUES ('Bad');
SELECT syncsub_schedule('a', 'Bad', now(), '{"type": "Bad", "data": "secret"}');
SELECT has_failed('Bad');

-- A monitor sees neither events nor messages, and cannot test for them.
SET ROLE regress_none;
SELECT count(*) FROM syncsub_timers;
SET ROLE regress_monitor;
SELECT stream_id, key, events, attempts > 0, error FROM syncsub_timers;
SELECT count(*) FROM syncsub_timers WHERE events::text LIKE '%secret%' OR error LIKE '%secret%';
SELECT count(*) FROM syncsub_timer_rows;
SELECT syncsub_lookup('1');

SET ROLE regress_reader;
SELECT events, error FROM syncsub_timers;
SELECT count(*) FROM syncsub_lookup('1');
CALL schedule('a', 'A');
SELECT syncsub_unschedule('a');

-- A writer may remove another's timer, but only through the function.
SET ROLE regress_writer;
DELETE FROM syncsub_timer_rows;
SELECT syncsub_fast_forward();
SELECT syncsub_unschedule('a');
SET ROLE regress_admin;
BEGIN;
SELECT syncsub_fast_forward();
ROLLBACK;
RESET ROLE;

-- The handler runs as its owner. Triggers run as the role that scheduled, or for a
-- handler's timer as that handler's owner.
CREATE TABLE who (stream text PRIMARY KEY, handler text, immediate text, deferred text);
GRANT ALL ON who TO PUBLIC;
CREATE FUNCTION sign(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO who VALUES (e.stream_id, current_user);
  IF e.type = 'Again' THEN CALL schedule('by handler', 'A'); END IF;
END $$;
ALTER FUNCTION sign(syncsub_event) OWNER TO regress_admin;
CREATE FUNCTION sign_trigger() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('UPDATE public.who SET %I = current_user WHERE stream = $1', TG_NAME) USING NEW.stream_id;
  RETURN NULL;
END $$;
SET client_min_messages = error;
CREATE TRIGGER immediate AFTER INSERT ON syncsub_events FOR EACH ROW EXECUTE FUNCTION sign_trigger();
CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON syncsub_events INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION sign_trigger();
SELECT syncsub_subscribe('p', 'sign(syncsub_event)'::regprocedure, replace => true);

-- They are all due at once, and one role is gone by then.
BEGIN;
SELECT syncsub_grant('regress_none', 'writer');
SET ROLE regress_writer;
CALL schedule('by writer', 'Again');
SET ROLE regress_admin;
CALL schedule('by admin', 'A');
SET ROLE regress_none;
CALL schedule('by dropped', 'A');
RESET ROLE;
DROP OWNED BY regress_none;
DROP ROLE regress_none;
COMMIT;
SELECT only_left();
SELECT * FROM who ORDER BY stream;

-- A trigger cannot get the worker's own rights back.
DELETE FROM who;
CREATE OR REPLACE FUNCTION sign_trigger() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  BEGIN
    EXECUTE CASE NEW.type WHEN 'Reset' THEN 'RESET SESSION AUTHORIZATION'
                          ELSE format('SET SESSION AUTHORIZATION %I', (SELECT rolname FROM pg_roles WHERE oid = 10)) END;
  EXCEPTION WHEN insufficient_privilege THEN
  END;
  EXECUTE format('UPDATE public.who SET %I = current_user WHERE stream = $1', TG_NAME) USING NEW.stream_id;
  RETURN NULL;
END $$;
SET ROLE regress_writer;
CALL schedule('reset', 'Reset');
CALL schedule('set', 'Set');
RESET ROLE;
SELECT only_left();
SELECT * FROM who ORDER BY stream;

DROP EXTENSION syncsub CASCADE;
DROP TABLE who;
:drop_timers, sign_trigger;
DROP ROLE regress_monitor, regress_reader, regress_writer, regress_admin;
