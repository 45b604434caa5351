-- A decider that takes a stream's id reads a required projection, as of the stream's last event.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
CREATE FUNCTION look(stream_id text, command jsonb) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT command || jsonb_build_object('data', (SELECT trail FROM trails WHERE stream = stream_id))
$$;
CREATE FUNCTION decide(stream_id text, type text, command_id text = NULL) RETURNS jsonb LANGUAGE sql AS $$
  SELECT data FROM syncsub_decide(stream_id, 'look', jsonb_build_object('type', type), command_id)
$$;
SELECT syncsub_subscribe('p', 'follow', required => true);

-- Even a STABLE one sees what its own statement has written.
SELECT stream_version, data FROM generate_series(1, 3) n, syncsub_decide('a', 'look', jsonb_build_object('type', 'A' || n));
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT stream_version, data FROM generate_series(1, 3) n, syncsub_decide('b', 'look', jsonb_build_object('type', 'B' || n));
ROLLBACK;

-- It may decide on nothing. A repeated command gets its first result.
CREATE FUNCTION abstain(text, jsonb) RETURNS jsonb LANGUAGE sql AS 'SELECT NULL::jsonb';
SELECT count(*) FROM syncsub_decide('a', 'abstain', '{}');
SELECT decide('a', 'A4', 'c'), decide('a', 'A5'), decide('a', 'A4', 'c');
\set VERBOSITY sqlstate
SELECT decide('a', 'A6', 'c');

-- It has no history to shorten, and no boundary.
SELECT FROM syncsub_decide('a', 'look', '{"type": "T"}', after_version => 1);
SELECT FROM syncsub_dcb_decide('[{"tags": ["t"]}]', 'look', '{"type": "T", "tags": ["t"]}');
\set VERBOSITY terse

-- In a handler, pending deliveries are completed first, whichever subscription comes first.
CREATE FUNCTION react(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM syncsub_execute(e.stream_id, events('{Nested}'));
  RAISE WARNING 'saw %', decide(e.stream_id, 'Decided');
END $$;
SELECT syncsub_subscribe('o', 'react', '{Before}'), syncsub_subscribe('q', 'react', '{After}');
CALL write('c', 'Before', 'C2');
CALL write('d', 'After', 'D2');
SELECT * FROM outcome WHERE stream > 'b';

-- A required subscription's own handler cannot decide for a stream that it has not finished, but for others.
CREATE FUNCTION relay(e syncsub_event) RETURNS void LANGUAGE sql AS $$ SELECT decide(e.subject, 'Relayed') $$;
SELECT syncsub_subscribe('r', 'relay', '{Relay}', required => true);
SELECT syncsub_execute('f', '{"type": "Relay", "subject": "f"}');
\echo :LAST_ERROR_SQLSTATE
SELECT syncsub_execute('f', '{"type": "Relay", "subject": "g"}');

-- Nor can anybody while it has a miss in the stream, as one from a 0.1.0 dump may. Other subscriptions' misses do not count.
CALL start_over();
CALL write('a', 'A1');
CALL write('f', 'Forgotten');
SELECT syncsub_subscribe('p', 'follow', required => true), syncsub_subscribe('q', 'follow', '{B1}'), syncsub_pause('q');
INSERT INTO syncsub_misses (subscription, global_position, reason)
SELECT number, global_position, 'paused' FROM syncsub_subscriptions s, syncsub_events WHERE s.id = 'p';
SELECT syncsub_forget_missed('p', ARRAY[position_of('Forgotten')]);
CALL write('b', 'B1');
SELECT decide('a', 'A2');
\echo :LAST_ERROR_SQLSTATE
SELECT decide('b', 'B2', 'c'), decide('f', 'F2');
CALL syncsub_catch_up('p');
SELECT decide('a', 'A2');

-- A whole rebuild refuses it, though not a repeated command. One stream by stream does not.
INSERT INTO poison VALUES ('B1');
CREATE FUNCTION untrail(text) RETURNS void LANGUAGE sql AS 'DELETE FROM trails WHERE stream = $1';
\set VERBOSITY sqlstate
CALL syncsub_rebuild('p', 'untrail');
SELECT decide('b', 'B3');
CALL syncsub_rebuild('p', 'wipe');
SELECT count(*) FROM syncsub_decide('a', 'abstain', '{}');
SELECT decide('b', 'B2', 'c');

DROP EXTENSION syncsub CASCADE;
DROP FUNCTION look, decide, abstain, untrail;
:drop_trails;
