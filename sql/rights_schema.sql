-- In a schema of the extension's own, a level is all that a role needs.
CREATE SCHEMA "Event Store";
CREATE EXTENSION syncsub SCHEMA "Event Store";
CREATE ROLE regress_admin;
CREATE ROLE regress_writer;
CREATE ROLE regress_reader;
CREATE SCHEMA app AUTHORIZATION regress_admin;
SELECT "Event Store".syncsub_grant(('regress_' || level)::regrole, level) FROM unnest('{reader,writer,admin}'::text[]) level;
SET search_path = "Event Store";
\set VERBOSITY sqlstate

-- An admin declares a handler and subscribes it.
SET ROLE regress_admin;
CREATE TABLE app.seen (type text, who name);
CREATE FUNCTION app.note(e syncsub_event) RETURNS void LANGUAGE sql AS 'INSERT INTO app.seen VALUES (e.type, current_user)';
SELECT syncsub_create_model('m');
SELECT syncsub_subscribe('notes', 'app.note', exclusive => true, model => 'm');
SELECT syncsub_import('s', '{"type": "Imported"}');

-- A writer's calls deliver, or record a miss, with no rights on the projection.
SET ROLE regress_writer;
SELECT syncsub_execute('s', '{"type": "Executed", "id": "1"}');
CALL syncsub_execute_best_effort('s', '{"type": "BestEffort"}');
SET ROLE regress_admin;
SELECT syncsub_stop('m');
SET ROLE regress_writer;
SELECT syncsub_execute('s', '{"type": "Missed"}');

-- A reader sees the events and the reports.
SET ROLE regress_reader;
SELECT type FROM syncsub_read('s');
SELECT subscription_id, reason FROM syncsub_missed ORDER BY global_position;
SELECT id, state, missed, problem FROM syncsub_status;

SET ROLE regress_admin;
TABLE app.seen;
SELECT syncsub_start('m'), syncsub_pause('notes'), syncsub_resume('notes'), syncsub_forget_missed('notes'),
       syncsub_cancel('notes'), syncsub_shutdown('m');
CREATE TABLE "Event Store".intruder ();
RESET ROLE;

-- A revoke takes the use of the schema back too, so the roles can be dropped.
SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
SELECT syncsub_revoke('regress_reader'), syncsub_revoke('regress_writer'), syncsub_revoke('regress_admin');
DROP ROLE regress_reader, regress_writer, regress_admin;
DROP SCHEMA "Event Store" CASCADE;
