-- An erasure resets the stream in each projection that has a reset function, and replays what it has had.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
\i sql/fixtures/trail_reset.sql
\i sql/fixtures/roles.sql

-- Only with the option, only that stream, and in the caller's transaction.
CREATE FUNCTION quote(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  INSERT INTO trails AS old VALUES (e.stream_id, e.data->>0) ON CONFLICT (stream) DO UPDATE SET trail = old.trail || ' ' || excluded.trail
$$;
SELECT syncsub_subscribe('p', 'quote', required => true, exclusive => true);
SELECT syncsub_execute(s, jsonb_build_array(jsonb_build_object('type', s, 'data', 'secret'), '{"type": "T", "data": "plain"}'::jsonb))
FROM unnest('{a,b}'::text[]) s;
CALL redact('a');
CALL set_reset();
BEGIN;
CALL redact('b');
TABLE outcome;
SELECT syncsub_delete_stream('b');
TABLE outcome;
ROLLBACK;
TABLE outcome;

-- Deleting a stream that is gone already still clears what it has left.
INSERT INTO trails VALUES ('gone', 'secret');
SELECT syncsub_delete_stream('gone'), syncsub_redact(1000000, '{"data": null}');
SELECT count(*) FROM trails WHERE stream = 'gone';

-- Events that it has not had stay out, and misses stay misses.
CALL start_over();
CALL write('a', 'Older');
SELECT syncsub_subscribe('p', 'follow_all', filter => $$ type <> 'Unwanted' $$, on_error => 'skip');
CALL set_reset();
CALL write('a', 'Live', 'Unwanted');
SELECT syncsub_pause('p');
CALL write('a', 'Forgotten');
SELECT syncsub_forget_missed('p');
CALL write('a', 'Paused');
SELECT syncsub_resume('p');
CALL import('a', 'Imported');
INSERT INTO poison VALUES ('Failed');
CALL write('a', 'Failed');
CALL write('a', 'Last');
CALL redact('Paused');
TABLE outcome;

-- The state makes no difference.
UPDATE trails SET trail = 'stale';
SELECT syncsub_pause('p');
CALL redact('Live');
SELECT trail FROM trails;
UPDATE trails SET trail = 'stale';
SELECT syncsub_resume('p'), syncsub_stop();
CALL redact('Live');
SELECT trail, syncsub_start() FROM trails;

-- If the reset function or the handler fails, so does the erasure, even with "skip".
UPDATE poison SET type = 'a';
SELECT syncsub_delete_stream('a');
UPDATE poison SET type = 'Live';
CALL redact('Last');
DELETE FROM poison;
ALTER FUNCTION untrail RENAME TO renamed;
CALL redact('Last');
ALTER FUNCTION renamed RENAME TO untrail;
SELECT data IS NULL FROM syncsub_events WHERE type = 'Last';

-- After a rebuild it has had them all.
CALL syncsub_rebuild('p');
CALL redact('Live');
TABLE outcome;

-- A stream that an interrupted rebuild has not reached has had no more than before.
CALL start_over();
CALL write('b', 'Older');
SELECT syncsub_subscribe('p', 'follow');
CALL set_reset();
CALL write('b', 'B1');
INSERT INTO poison VALUES ('Older');
CALL syncsub_rebuild('p');
CALL redact('B1');
TABLE outcome;

-- In a whole rebuild, it has had those up to the checkpoint.
CALL syncsub_rebuild('p', 'wipe');
CALL redact('B1');
SELECT state, (SELECT count(*) FROM trails) FROM syncsub_status;
DELETE FROM poison;
CALL syncsub_catch_up('p');
TABLE outcome;

-- An asynchronous one has not had its dead letters, what they hold, and what is beyond its checkpoint.
CALL start_over();
CALL write('a', 'Older');
SELECT syncsub_subscribe('p', 'follow', mode => 'async');
CALL set_reset('{"max_attempts": 1}');
INSERT INTO poison VALUES ('B2');
CALL write('a', 'A1');
CALL write('b', 'B1', 'B2', 'B3');
SELECT settled();
BEGIN;
CALL write('a', 'A2');
CALL redact('A1');
CALL redact('B3');
TABLE outcome;
COMMIT;
CALL set_reset('{"partitions": 2}');
CALL write('a', 'A3');
SELECT settled(), syncsub_pause('p');
CALL write('a', 'A4');
CALL redact('A4');
SELECT syncsub_delete_stream('b'), syncsub_resume('p');
SELECT settled();
TABLE outcome;

-- No reset can reach an event without a stream.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', '{Tagged}');
CALL set_reset();
SELECT syncsub_dcb_execute('[{"type": "Tagged", "tags": ["t"]}, {"type": "Unwanted", "tags": ["t"]}]') > 0;
\set VERBOSITY sqlstate
CALL redact('Tagged');
CALL redact('Unwanted');
\set VERBOSITY terse
TABLE outcome;

-- A handler may erase, whether it comes before or after the projection, but not the projection's own.
CALL start_over();
CREATE FUNCTION erase(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  SELECT CASE WHEN e.subject IS NULL THEN syncsub_delete_stream(e.stream_id) > 0 ELSE syncsub_redact(position_of(e.subject), '{"data": 0}') END
$$;
SELECT syncsub_subscribe('o', 'erase', '{Before}'), syncsub_subscribe('p', 'follow'), syncsub_subscribe('q', 'erase', '{After}');
CALL set_reset();
SELECT syncsub_execute('a', '[{"type": "A1"}, {"type": "Before", "subject": "A1"}, {"type": "A2"}]');
SELECT syncsub_execute('b', '[{"type": "B1"}, {"type": "After", "subject": "B1"}, {"type": "B2"}]');
CALL write('c', 'C1', 'Before', 'C2');
CALL write('d', 'D1', 'After', 'D2');
TABLE outcome;
SELECT syncsub_configure('q', '{"reset": "untrail"}');
CALL write('e', 'After');

-- A reset function cannot append.
CREATE FUNCTION scribble(stream_id text) RETURNS void LANGUAGE sql AS $$ CALL write(stream_id, 'Reset') $$;
CALL set_reset('{"reset": "scribble"}');
\set VERBOSITY sqlstate
CALL redact('A1');
CALL syncsub_rebuild('p');
\set VERBOSITY terse
DROP FUNCTION scribble;

-- An admin can configure only their own function. It runs as its owner, under the search_path of that call.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow');
CALL write('a', 'A1');
CREATE SCHEMA own AUTHORIZATION regress_admin;
SET ROLE regress_admin;
\set VERBOSITY sqlstate
CALL set_reset();
\set VERBOSITY terse
CREATE FUNCTION own.who(text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE WARNING 'reset of % by % under %', $1, current_user, current_setting('search_path'); END $$;
SET search_path = own, public;
CALL set_reset('{"reset": "who"}');
RESET search_path;
RESET ROLE;
CALL redact('A1');
CALL syncsub_rebuild('p');

-- So the eraser needs no right to the projection. "replace" keeps the option.
CALL set_reset();
SELECT syncsub_subscribe('p', 'follow_all', replace => true);
SET ROLE regress_admin;
SELECT syncsub_delete_stream('a');
RESET ROLE;
TABLE outcome;

DROP EXTENSION syncsub CASCADE;
DROP SCHEMA own CASCADE;
:drop_trails;
DROP ROLE regress_none, regress_monitor, regress_reader, regress_writer, regress_admin;
