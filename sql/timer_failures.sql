-- A timer whose write fails shows its error, is retried, and holds up only its own stream.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/timers.sql
CREATE VIEW waiting AS SELECT stream_id, key, attempts > 0, error FROM syncsub_timers ORDER BY stream_id, due;

-- The failing one is in the middle of a batch.
CREATE PROCEDURE schedule_around(type text) LANGUAGE sql AS $$
  CALL schedule('a', 'A');
  CALL schedule('b', 'Before', '-2s');
  CALL schedule('b', type, '-1s');
  CALL schedule('b', 'After');
  CALL schedule('c', 'C');
$$;

-- A hung handler delays no other stream, even of its own batch, nor pausing, cancelling or erasing.
SELECT syncsub_subscribe('p', 'follow'), syncsub_subscribe('q', 'follow', '{None}');
CALL schedule('a', 'Warm');
SELECT only_left();
INSERT INTO slow VALUES ('Slow');
CALL schedule_around('Slow');
SELECT only_left('{Slow,After}');
SELECT pg_temp.eventually($$SELECT count(*) > 0 FROM pg_stat_clear_snapshot(), LATERAL (SELECT FROM pg_stat_activity
                            WHERE wait_event = 'PgSleep' AND datname = current_database() AND pid <> pg_backend_pid()) hung$$);
TABLE outcome;
SET statement_timeout = '30s';
SELECT syncsub_cancel('q'), syncsub_pause('p'), syncsub_resume('p');
SELECT syncsub_delete_stream('b');
RESET statement_timeout;
TABLE waiting;

-- A handler fails, until its cause is gone.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow');
INSERT INTO poison VALUES ('Bad');
CALL schedule_around('Bad');
SELECT has_failed('Bad', 2), only_left('{Bad,After}');
TABLE waiting;
TABLE outcome;
DELETE FROM poison;
SELECT only_left();
TABLE outcome;

-- Replacing a timer clears its failures. Removing it frees its stream.
DELETE FROM trails;
INSERT INTO poison VALUES ('Bad');
CALL schedule_around('Bad');
SELECT has_failed('Bad'), only_left('{Bad,After}');
BEGIN;
CALL schedule('b', 'Bad', '-1s');
TABLE waiting;
ROLLBACK;
SELECT syncsub_unschedule('b', 'Bad');
SELECT only_left();
TABLE outcome;

-- A subscription that skips errors misses the event, as in any write.
DELETE FROM trails;
SELECT syncsub_subscribe('p', 'follow', on_error => 'skip', replace => true);
CALL schedule('b', 'Bad');
SELECT only_left();
SELECT count(*) FROM syncsub_missed;

-- A required subscription is paused.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow'), syncsub_subscribe('guard', 'follow', '{Guarded}', required => true), syncsub_pause('guard');
CALL schedule_around('Guarded');
SELECT has_failed('Guarded'), only_left('{Guarded,After}');
TABLE waiting;
SELECT syncsub_resume('guard');
SELECT only_left();
TABLE outcome;

-- The type has since been defined otherwise, at first without an upcast.
DELETE FROM trails;
CREATE FUNCTION to_cents(data jsonb) RETURNS jsonb IMMUTABLE RETURN jsonb_build_object('cents', (data->'euros')::int * 100);
BEGIN;
CALL schedule_around('Paid');
SELECT syncsub_schedule('b', 'Paid', now() - interval '1s', '{"type": "Paid", "data": {"euros": 2}}');
SELECT syncsub_define('Paid', '$.cents > 0');
COMMIT;
SELECT has_failed('Paid'), only_left('{Paid,After}');
TABLE waiting;
SELECT syncsub_define('Paid', '$.cents > 0', 'to_cents');
SELECT only_left();
TABLE outcome;
SELECT data FROM syncsub_events WHERE type = 'Paid';

-- A deferred constraint fails at the commit.
DELETE FROM trails;
CREATE TABLE parents (id text PRIMARY KEY);
CREATE TABLE children (parent text REFERENCES parents DEFERRABLE INITIALLY DEFERRED);
CREATE FUNCTION adopt(e syncsub_event) RETURNS void LANGUAGE sql AS 'INSERT INTO children VALUES (e.stream_id)';
SELECT syncsub_subscribe('adopt', 'adopt', '{Orphan}');
CALL schedule_around('Orphan');
SELECT has_failed('Orphan'), only_left('{Orphan,After}');
TABLE waiting;
TABLE outcome;
INSERT INTO parents VALUES ('b');
SELECT only_left();
TABLE outcome;

-- An event's id has been taken by another. If it is the same event, the firing is a retry.
DELETE FROM trails;
SELECT syncsub_execute('a', '[{"type": "Same", "id": "1"}, {"type": "Taken", "id": "2"}]');
SELECT syncsub_schedule('a', 'Same', now(), '{"type": "Same", "id": "1"}'), syncsub_schedule('b', 'Other', now(), '{"type": "Other", "id": "2"}');
SELECT has_failed('Other'), only_left('{Other}');
TABLE waiting;
TABLE outcome;

DROP EXTENSION syncsub CASCADE;
DROP TABLE parents, children;
:drop_timers, schedule_around, to_cents;
