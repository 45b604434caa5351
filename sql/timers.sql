-- Setting, replacing and removing timers, and what a worker writes for them.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/timers.sql
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SELECT syncsub_subscribe('p', 'follow');

-- The same stream and key replaces a timer.
SELECT syncsub_schedule('a', 'k', '3000-01-01', '{"type": "Old"}'), syncsub_schedule('a', 'K', '3000-01-01', '{"type": "Other"}'),
       syncsub_schedule('b', 'k', '3000-01-01', '{"type": "Other"}'), syncsub_schedule('a', 'k', '3001-01-01', '[{"type": "New"}]');
SELECT * FROM syncsub_timers ORDER BY stream_id, key;

-- Both functions are transactional.
BEGIN;
CALL schedule('c', 'Undone');
SELECT syncsub_unschedule('a');
ROLLBACK;
SELECT syncsub_unschedule('c'), syncsub_unschedule('a', 'none'), syncsub_unschedule('b', 'k'), syncsub_unschedule('b', 'k'),
       syncsub_unschedule('a');

-- Bad arguments store nothing.
SELECT syncsub_define('Shaped', '$.n > 0');
CREATE FUNCTION pg_temp.try(stream_id text = 's', key text = 'k', due timestamptz = '3000-01-01', events jsonb = '{"type": "A"}')
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM syncsub_schedule(stream_id, key, due, events);
  RETURN 'stored';
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;
SELECT pg_temp.try(stream_id => name), pg_temp.try(key => name) FROM unnest(ARRAY[NULL, '', repeat('x', 1001)]) name;
SELECT due, pg_temp.try(due => due) FROM unnest('{NULL, infinity, -infinity, 10000-01-01, 0001-12-31 BC}'::timestamptz[]) due;
SELECT events, pg_temp.try(events => events) FROM unnest(ARRAY[
  NULL, 'null', '[]', '{}', '[{"type": "A"}, 1]', '{"type": "A", "dat": 1}', '{"type": "A", "time": "soon"}',
  '[{"type": "A", "id": "1"}, {"type": "B", "id": "1"}]', '{"type": "Shaped"}', '{"type": "Shaped", "data": {"n": 0}}']::jsonb[]) events;
SELECT syncsub_unschedule(NULL);
BEGIN READ ONLY;
CALL schedule('s', 'A');
ROLLBACK;
SELECT count(*) FROM syncsub_timers;

-- The longest names fit, even if they do not compress.
SELECT left(string_agg(md5(n::text), ''), 1000) AS long FROM generate_series(1, 32) n \gset
SELECT pg_temp.try(:'long', reverse(:'long'), '9999-12-31 23:59:59.999999'), syncsub_unschedule(:'long', reverse(:'long'));

-- A stream's timers fire in order of due, which is their events' time unless they have one.
SELECT syncsub_schedule('a', '1', '2003-01-01', '{"type": "Last"}'),
       syncsub_schedule('a', '2', '0001-01-01', '{"type": "First", "data": 1, "tags": ["t"], "id": "mine"}'),
       syncsub_schedule('a', '3', '2002-01-01', '[{"type": "Timed", "time": "1999-01-01T00:00:00Z"}, {"type": "Untimed"}]');
SELECT only_left();
SELECT stream_version, type, time, data, metadata, tags, id = 'mine' FROM syncsub_read('a');
TABLE outcome;

-- None fires early, and one that was replaced or removed does not fire at all.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async');
BEGIN;
CALL schedule('a', 'Postponed');
CALL schedule('a', 'Postponed', '1 day');
CALL schedule('a', 'Removed');
SELECT syncsub_unschedule('a', 'Removed');
CALL schedule('a', 'Advanced', '1 day');
COMMIT;
CALL schedule('a', 'Advanced', '150ms');
SELECT pg_temp.eventually('SELECT count(*) > 0 FROM trails');
SELECT type, recorded_at >= time FROM syncsub_events;
SELECT key FROM syncsub_timers;

-- A timer's handler may set it again, and remove one that is due behind it.
CALL start_over();
CREATE FUNCTION tick(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF e.stream_version < 4 THEN
    PERFORM syncsub_schedule(e.stream_id, 'Tick', e.time + interval '1 min', '{"type": "Tick"}');
  ELSE
    ASSERT syncsub_unschedule(e.stream_id) = 1;
  END IF;
END $$;
SELECT syncsub_subscribe('p', 'follow', exclusive => true), syncsub_subscribe('tick', 'tick', '{Tick}');
BEGIN;
CALL schedule('a', 'Tick', '-1h');
CALL schedule('a', 'Between', '-58.5 min');
CALL schedule('a', 'Never');
COMMIT;
SELECT only_left();
TABLE outcome;

-- A backlog of several batches fires once, in order in each stream.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow');
SELECT count(syncsub_schedule('s' || n % 3, n::text, now() - n * interval '1s', jsonb_build_object('type', n::text)))
FROM generate_series(1, 600) n;
SELECT only_left();
SELECT stream, trail = (SELECT string_agg(n::text, ' ' ORDER BY n DESC) FROM generate_series(1, 600) n WHERE 's' || n % 3 = stream)
FROM outcome;

-- A replay neither brings a timer back nor removes one.
CALL start_over();
CREATE FUNCTION remind(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM follow(e), syncsub_unschedule(e.stream_id, 'Kept');
  CALL schedule(e.stream_id, 'Reminder', '1 day');
END $$;
CREATE FUNCTION wipe_stream(stream_id text) RETURNS void LANGUAGE sql AS 'DELETE FROM trails WHERE stream = stream_id';
CREATE VIEW state AS SELECT (SELECT trail FROM trails), ARRAY(SELECT stream_id || ':' || key FROM syncsub_timers ORDER BY 1);
SELECT syncsub_subscribe('p', 'remind');
CALL write('a', 'A');
TABLE state;
SELECT syncsub_unschedule('a');
CALL schedule('a', 'Kept', '1 day');
CALL syncsub_rebuild('p', 'wipe');
TABLE state;
SELECT FROM syncsub_configure('p', '{"reset": "wipe_stream"}');
CALL syncsub_rebuild('p');
SELECT syncsub_redact(position_of('A'), '{"data": 1}');
CALL import('a', 'Imported');
CALL syncsub_catch_up('p');
TABLE state;

-- The first delivery of a missed event does both.
SELECT syncsub_pause('p');
CALL write('a', 'Missed');
CALL syncsub_catch_up('p');
TABLE state;

-- A reset may not change timers, since the replay could not make up for it.
CREATE FUNCTION wipe_timers(stream_id text) RETURNS void LANGUAGE sql AS 'SELECT syncsub_unschedule(stream_id)';
CALL syncsub_rebuild('p', 'wipe_timers');
SELECT key FROM syncsub_timers;

-- Timers go with their stream, even if it has no events, and with the store.
CALL schedule('b', 'B', '1 day');
CALL schedule('c', 'C', '1 day');
SELECT syncsub_delete_stream('a'), syncsub_delete_stream('b');
TABLE state;
SELECT syncsub_truncate();
TABLE state;

DROP EXTENSION syncsub CASCADE;
:drop_timers, wipe_stream, wipe_timers;
