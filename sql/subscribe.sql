-- Declaring and replacing subscriptions.
CREATE EXTENSION syncsub;
CREATE FUNCTION old(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'old handler: %', e.type; END $$;
CREATE FUNCTION new(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'new handler: %', e.type; END $$;
\set abc '[{"type": "A"}, {"type": "B"}, {"type": "C"}, {"type": "a"}, {"type": "AB"}]'

-- A subscription begins with the next write, and goes with its transaction.
BEGIN;
SELECT syncsub_execute('s', '{"type": "Before"}');
SAVEPOINT s;
SELECT syncsub_subscribe('sub', 'old');
SELECT syncsub_execute('s', '{"type": "During"}');
ROLLBACK TO s;
SELECT syncsub_execute('s', '{"type": "After"}');
COMMIT;

-- Types match exactly, and one that is listed twice is delivered once.
SELECT syncsub_subscribe('sub', 'old', types => '{C,A,C}');
SELECT syncsub_execute('s', :'abc');

-- A taken id is refused.
SELECT syncsub_subscribe('sub', 'new');
\echo :SQLSTATE

-- Replacing changes the whole definition.
SET client_min_messages = error;
SELECT syncsub_subscribe('sub', 'new', filter => $$type LIKE '%B'$$, replace => true);
RESET client_min_messages;
SELECT syncsub_execute('s', :'abc');
SET client_min_messages = error;
SELECT syncsub_subscribe('sub', 'new', types => '{a}', replace => true);
RESET client_min_messages;
SELECT syncsub_execute('s', :'abc');

-- Declaring the same again writes nothing; an unknown id is simply created.
BEGIN;
SELECT syncsub_subscribe('sub', 'new', types => '{a}', replace => true);
SELECT pg_current_xact_id_if_assigned() IS NULL AS wrote_nothing;
COMMIT;
SELECT syncsub_subscribe('other', 'old', types => '{Z}', replace => true);

-- Arguments that make no sense are bad input.
\set VERBOSITY sqlstate
SELECT syncsub_subscribe(NULL, 'old');
SELECT syncsub_subscribe('', 'old');
SELECT syncsub_subscribe('bad', NULL);
SELECT syncsub_subscribe('bad', 'old', types => '{}');
SELECT syncsub_subscribe('bad', 'old', types => '{A,NULL}');
SELECT syncsub_subscribe('bad', 'old', types => '{""}');
SELECT syncsub_subscribe('bad', 'old', replace => NULL);

-- A handler is a lasting function of one event or one array of events.
CREATE FUNCTION takes_jsonb(jsonb) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION takes_two(syncsub_event, int) RETURNS void LANGUAGE sql AS '';
CREATE PROCEDURE a_procedure(syncsub_event) LANGUAGE sql AS '';
CREATE FUNCTION pg_temp.temporary(syncsub_event) RETURNS void LANGUAGE sql AS '';
SELECT syncsub_subscribe('bad', 'pi');
SELECT syncsub_subscribe('bad', 'takes_jsonb');
SELECT syncsub_subscribe('bad', 'takes_two');
SELECT syncsub_subscribe('bad', 'a_procedure');
SELECT syncsub_subscribe('bad', 'pg_temp.temporary');
SELECT syncsub_subscribe('bad', 0::regproc);

-- Subscribing needs READ COMMITTED.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT syncsub_subscribe('bad', 'old');
ROLLBACK;

SELECT id, types FROM syncsub_subscriptions ORDER BY id;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP FUNCTION takes_jsonb;
