-- A plan that one role has warmed lends nothing to the next.
CREATE EXTENSION syncsub;
\i sql/fixtures/roles.sql
CREATE TABLE effects (who name);
GRANT INSERT ON effects TO regress_admin;
CREATE FUNCTION effect(syncsub_event[]) RETURNS void LANGUAGE sql AS 'INSERT INTO effects VALUES (current_user)';
CREATE FUNCTION handle(syncsub_event) RETURNS void LANGUAGE sql AS '';
SELECT syncsub_subscribe('sub', 'handle');

SET plan_cache_mode = force_generic_plan;
PREPARE read AS SELECT count(*) FROM syncsub_read('s');
PREPARE status AS SELECT id FROM syncsub_status;
PREPARE write AS SELECT syncsub_execute('s', '{"type": "T"}');
PREPARE effect AS SELECT syncsub_execute('s', '{"type": "T"}', side_effect => 'effect');
PREPARE switch AS SELECT syncsub_pause('sub') AND syncsub_resume('sub') AS switched;
\set VERBOSITY sqlstate
\pset tuples_only on

SET ROLE regress_admin;
EXECUTE read;
EXECUTE status;
EXECUTE write;
EXECUTE effect;
EXECUTE switch;

-- A writer cannot switch, and its side effect has only the writer's rights.
SET ROLE regress_writer;
EXECUTE write;
EXECUTE switch;
EXECUTE effect;

SET ROLE regress_reader;
EXECUTE read;
EXECUTE write;

SET ROLE regress_none;
EXECUTE read;
EXECUTE status;

-- The right to execute a side effect is checked at each call.
RESET ROLE;
REVOKE EXECUTE ON FUNCTION effect FROM PUBLIC;
SET ROLE regress_admin;
EXECUTE effect;

-- A lowered level applies to the next execution.
RESET ROLE;
SELECT syncsub_grant('regress_admin', 'reader');
SET ROLE regress_admin;
EXECUTE write;
EXECUTE switch;
RESET ROLE;
TABLE effects;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP TABLE effects;
DROP ROLE regress_none, regress_monitor, regress_reader, regress_writer, regress_admin;
