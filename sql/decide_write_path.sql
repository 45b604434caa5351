-- Deciders and boundary writes treat subscriptions and rights as syncsub_execute does.
CREATE EXTENSION syncsub;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\pset null NULL
\i sql/fixtures/deciders.sql

CREATE TABLE calls (n serial, what text CHECK (what <> 'Bad'));
CREATE FUNCTION handle(e syncsub_event) RETURNS void LANGUAGE sql AS 'INSERT INTO calls (what) VALUES (e.type)';
CREATE FUNCTION effect(es syncsub_event[]) RETURNS void LANGUAGE sql
  AS $$ INSERT INTO calls (what) VALUES ('effect of ' || cardinality(es)) $$;
CREATE FUNCTION take_calls() RETURNS text[] LANGUAGE sql
  AS 'WITH taken AS (DELETE FROM calls RETURNING *) SELECT array_agg(what ORDER BY n) FROM taken';
SELECT syncsub_subscribe('log', 'handle', exclusive => true);

-- Handlers run, here an exclusive one, and then the side effect.
SELECT count(*) FROM syncsub_decide('s', 'obey', '[{"type": "A"}, {"type": "B"}]', 'c1', side_effect => 'effect');
SELECT count(*) FROM syncsub_dcb_decide('[]', 'obey', '{"type": "C"}', 'c2', 'effect');
SELECT syncsub_dcb_execute('{"type": "D", "id": "d"}', side_effect => 'effect');
CALL syncsub_dcb_execute_best_effort('{"type": "E", "id": "e"}', '[]', 4, 'effect');
SELECT take_calls();

-- Repeats, empty decisions and failed conditions call nothing.
SELECT count(*) FROM syncsub_decide('s', 'obey', '[{"type": "A"}, {"type": "B"}]', 'c1', side_effect => 'effect');
SELECT count(*) FROM syncsub_dcb_decide('[]', 'obey', '{"type": "C"}', 'c2', 'effect');
SELECT syncsub_dcb_execute('{"type": "D", "id": "d"}', side_effect => 'effect');
CALL syncsub_dcb_execute_best_effort('{"type": "E", "id": "e"}', '[]', 4, 'effect');
SELECT count(*) FROM syncsub_decide('s', 'obey', '[]', side_effect => 'effect');
CALL syncsub_dcb_execute_best_effort('{"type": "F"}', '[]', 4, 'effect');
SELECT take_calls();

-- A failing handler undoes the write, unless it is best-effort.
SELECT type FROM syncsub_decide('s', 'obey', '{"type": "Bad"}');
SELECT type FROM syncsub_dcb_decide('[]', 'obey', '{"type": "Bad"}');
SELECT syncsub_dcb_execute('{"type": "Bad"}');
CALL syncsub_dcb_execute_best_effort('{"type": "Bad"}');
SELECT count(*) FROM syncsub_events WHERE type = 'Bad';

-- Best effort cannot run in a transaction block.
BEGIN;
CALL syncsub_dcb_execute_best_effort('{"type": "F"}');
ROLLBACK;

-- A paused subscription gets misses, and syncsub_last_position follows each call.
SELECT syncsub_pause('log');
BEGIN;
SELECT max(global_position) = syncsub_last_position() FROM syncsub_decide('s', 'obey', '[{"type": "G"}, {"type": "H"}]');
SELECT max(global_position) = syncsub_last_position() FROM syncsub_dcb_decide('[]', 'obey', '{"type": "I"}');
SELECT syncsub_dcb_execute('{"type": "J"}') = syncsub_last_position();
COMMIT;
SELECT type, reason FROM syncsub_missed JOIN syncsub_events USING (global_position) ORDER BY global_position;

-- A required subscription refuses best effort.
SELECT syncsub_subscribe('guard', 'handle', types => '{K}', required => true);
CALL syncsub_dcb_execute_best_effort('{"type": "K"}');

-- A reader may only read.
CREATE ROLE regress_client;
SELECT syncsub_grant('regress_client', 'reader');
SET ROLE regress_client;
SELECT type FROM syncsub_dcb_read('[{"types": ["C"]}]');
SELECT type FROM syncsub_decide('s', 'obey', '{"type": "K"}');
SELECT type FROM syncsub_dcb_decide('[]', 'obey', '{"type": "K"}');
SELECT syncsub_dcb_execute('{"type": "K"}');
CALL syncsub_dcb_execute_best_effort('{"type": "L"}');
RESET ROLE;

-- A writer may write. The decider runs as the caller, and the handler as its owner.
CREATE FUNCTION who(syncsub_event[], jsonb) RETURNS jsonb LANGUAGE sql
  AS $$ SELECT jsonb_build_object('type', 'K', 'data', current_user) $$;
REVOKE EXECUTE ON FUNCTION obey FROM PUBLIC;
SELECT syncsub_grant('regress_client', 'writer');
SET ROLE regress_client;
SELECT data FROM syncsub_decide('s', 'who', '{}');
SELECT data FROM syncsub_dcb_decide('[]', 'who', '{}');
SELECT syncsub_dcb_execute('{"type": "K"}') > 0;
CALL syncsub_dcb_execute_best_effort('{"type": "L"}') \gset
SELECT type FROM syncsub_events WHERE global_position = :global_position;

-- It needs the right to call its decider.
SELECT type FROM syncsub_decide('s', 'obey', '{"type": "K"}');
RESET ROLE;
SELECT take_calls();

SELECT syncsub_revoke('regress_client');
DROP ROLE regress_client;
DROP FUNCTION take_calls;
DROP TABLE calls;
SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
