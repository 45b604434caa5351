-- A side effect belongs to one call: it runs once, after the handlers, if none failed.
CREATE EXTENSION syncsub;
\i sql/fixtures/say_handler.sql
CREATE FUNCTION effect(events syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE 'effect of %, as the caller: %',
    (SELECT string_agg(stream_version || ':' || type, ' ') FROM unnest(events)), current_user = 'regress_caller';
END $$;
CREATE FUNCTION refuse(events syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE 'refused' USING ERRCODE = 'AB123'; END $$;
SELECT syncsub_subscribe('say', 'say'), syncsub_subscribe('refuse', 'refuse', '{Bad}'),
       syncsub_subscribe('skip', 'refuse', '{Skipped}', on_error => 'skip');
CREATE ROLE regress_caller;
SELECT syncsub_grant('regress_caller', 'writer');
SET ROLE regress_caller;
SELECT syncsub_execute('s', '[{"type": "A", "id": "1"}, {"type": "B", "id": "2"}]', side_effect => 'effect');
CALL syncsub_execute_best_effort('s', '{"type": "C"}', side_effect => 'effect');

-- Not for a later call, an empty one or a retry.
SELECT syncsub_execute('s', '{"type": "D"}');
SELECT syncsub_execute('s', '[]', side_effect => 'effect');
SELECT syncsub_execute('s', '[{"type": "A", "id": "1"}, {"type": "B", "id": "2"}]', side_effect => 'effect');

-- Not after a failure, even a skipped one.
\set VERBOSITY terse
SELECT syncsub_execute('s', '{"type": "Bad"}', side_effect => 'effect');
SELECT syncsub_execute('s', '{"type": "Skipped"}', side_effect => 'effect');
CALL syncsub_execute_best_effort('s', '{"type": "Bad"}', side_effect => 'effect');

-- Its own error undoes an atomic write, but not a best-effort one.
SELECT syncsub_execute('t', '{"type": "Undone"}', side_effect => 'refuse');
CALL syncsub_execute_best_effort('t', '{"type": "Kept"}', side_effect => 'refuse');
\echo :SQLSTATE

-- It must take an array of events.
\set VERBOSITY sqlstate
SELECT syncsub_execute('t', '{"type": "Refused"}', side_effect => 'say');
CALL syncsub_execute_best_effort('t', '{"type": "Refused"}', side_effect => 'say');
SELECT type FROM syncsub_read('t');
RESET ROLE;

-- A paused subscription is no failure.
\set VERBOSITY default
SELECT syncsub_pause('say'), syncsub_execute('t', '{"type": "E"}', side_effect => 'effect');
DROP OWNED BY regress_caller;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP ROLE regress_caller;
