-- The function that was subscribed is called, whatever its overloads and its result.
CREATE EXTENSION syncsub;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE SCHEMA app;
CREATE FUNCTION app.one(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE INFO 'one: %', e.type; END $$;
CREATE FUNCTION app.many(events syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE INFO 'many: %', cardinality(events); END $$;
CREATE FUNCTION app.reset() RETURNS void LANGUAGE sql AS '';
SELECT syncsub_subscribe('one', 'app.one'), syncsub_subscribe('many', 'app.many');

-- With these overloads, a call by name would be ambiguous.
CREATE FUNCTION app.one(e syncsub_event, loud boolean = true) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE 'the overload was called'; END $$;
CREATE FUNCTION app.many(events syncsub_event[], loud boolean = true) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE 'the overload was called'; END $$;
SELECT syncsub_execute('s', '[{"type": "A"}, {"type": "B"}]');
CALL syncsub_rebuild('one', 'app.reset');
CALL syncsub_rebuild('many', 'app.reset');

-- An overload does not stand in for a handler that was dropped.
DROP FUNCTION app.one(syncsub_event);
SELECT syncsub_execute('s', '{"type": "C"}');

-- The handler may come back with another result type.
CREATE FUNCTION app.one(e syncsub_event) RETURNS text LANGUAGE plpgsql AS $$
BEGIN RAISE INFO 'one, as text: %', e.type; RETURN e.type; END $$;
SELECT syncsub_execute('s', '{"type": "C"}');
CALL syncsub_rebuild('one', 'app.reset');

-- It may also be exchanged between two writes of one transaction, and come back by a rollback.
BEGIN;
SELECT syncsub_execute('s', '{"type": "D"}');
DROP FUNCTION app.one(syncsub_event);
CREATE FUNCTION app.one(e syncsub_event, OUT a integer, OUT b text) LANGUAGE plpgsql AS $$
BEGIN RAISE INFO 'one, as a record: %', e.type; END $$;
SELECT syncsub_execute('s', '{"type": "E"}');
ROLLBACK;
SELECT syncsub_execute('s', '{"type": "F"}');

-- A boolean looks like a verdict, so subscribing warns that false refuses nothing.
CREATE FUNCTION app.is_valid(e syncsub_event) RETURNS boolean RETURN false;
SELECT syncsub_subscribe('validator', 'app.is_valid', required => true);
SELECT syncsub_execute('s', '{"type": "G"}');

DROP EXTENSION syncsub CASCADE;
DROP SCHEMA app CASCADE;
