-- A whole process runs in one transaction, which can then only roll back.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/timers.sql
SET TimeZone = 'UTC';
CREATE FUNCTION forward(by interval = '0') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  fired bigint := syncsub_fast_forward(now() + by);
BEGIN
  RETURN fired || ' fired; ' || coalesce((SELECT string_agg(stream || ': ' || trail, ', ' ORDER BY stream) FROM trails), 'nothing');
END $$;
CREATE FUNCTION process(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  CASE e.type
  WHEN 'Issued' THEN PERFORM syncsub_schedule(e.stream_id, 'k', e.time + interval '10 days', '{"type": "Overdue"}');
  WHEN 'Overdue' THEN PERFORM syncsub_schedule(e.stream_id, 'k', e.time + interval '10 days', '{"type": "Cancelled"}');
  WHEN 'Paid' THEN PERFORM syncsub_unschedule(e.stream_id, 'k');
  WHEN 'Cancelled' THEN CALL write('mail', 'Sent');
  WHEN 'Tick' THEN PERFORM syncsub_schedule(e.stream_id, e.id, e.time + interval '1 day', '{"type": "Tick"}');
  WHEN 'Echo' THEN CALL write(e.stream_id, 'Echo');
  WHEN 'Nested' THEN PERFORM syncsub_fast_forward();
  ELSE NULL;
  END CASE;
END $$;
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_subscribe('process', 'process', mode => 'async'),
       syncsub_subscribe('outside', NULL, mode => 'pull');

-- Each call goes on where the last one stopped. Handlers run before the next timer.
BEGIN;
SELECT forward();
CALL write('a', 'Issued');
CALL write('b', 'Issued');
SELECT forward('9 days');
CALL schedule('b', 'Paid', '15 days');
SELECT forward('11 days');
SELECT forward('11 days');
SELECT forward('100 days');
SELECT count(*) FROM syncsub_timers;
ROLLBACK;

-- What a savepoint takes back is done again, and nothing else.
BEGIN;
CALL write('a', 'Issued');
SAVEPOINT s;
SELECT forward('11 days');
CALL write('a', 'Undone');
CALL schedule('a', 'Undone');
ROLLBACK TO s;
SELECT forward();
RELEASE s;
CALL write('a', 'Next');
SAVEPOINT s;
SELECT forward();
ROLLBACK TO s;
SELECT forward('11 days');
ROLLBACK;

-- Timers fire in order of due across streams, up to and including the time, and as last set.
BEGIN;
CALL schedule('a', 'Third', '3h');
CALL schedule('b', 'Second', '2h');
CALL schedule('a', 'First', '-1h');
CALL schedule('b', 'Moved', '1h');
CALL schedule('b', 'Moved', '4h');
SELECT syncsub_fast_forward('-infinity'), syncsub_fast_forward(), syncsub_fast_forward(now() + '3h'), syncsub_fast_forward('infinity');
SELECT type, extract(hour FROM time - now()) FROM syncsub_events ORDER BY global_position;
ROLLBACK;

-- The commit is refused, even if the call was rolled back. The next transaction is free.
SELECT syncsub_fast_forward();
BEGIN;
CALL write('a', 'A');
SAVEPOINT s;
SELECT forward();
ROLLBACK TO s;
COMMIT;
SELECT syncsub_fast_forward(NULL);
SELECT count(*) FROM syncsub_events;

-- Errors reach the caller, from an asynchronous handler too.
BEGIN;
INSERT INTO poison VALUES ('Bad');
CALL schedule('a', 'Bad');
SAVEPOINT s;
SELECT forward();
ROLLBACK TO s;
DELETE FROM poison;
SELECT forward();
CALL write('a', 'Nested');
SELECT forward();
ROLLBACK;

-- Committed events and timers are the workers' business, unless the transaction sets a timer anew.
CALL write('a', 'Old');
CALL schedule('a', 'Foreign', '1 day');
CALL schedule('a', 'Replaced', '1 day');
SELECT settled();
BEGIN;
SELECT forward('2 days');
CALL schedule('a', 'Replaced', '1 day');
SELECT forward('2 days');
ROLLBACK;
SELECT key FROM syncsub_timers ORDER BY key;

-- An array handler gets what passes its filter, one call for each write. Imports and what
-- is held behind them, events from before the subscription, and paused handlers are left out.
CALL start_over();
CREATE FUNCTION follow_calls(events syncsub_event[]) RETURNS void LANGUAGE sql AS $$
  SELECT follow_all(events);
  UPDATE trails SET trail = trail || ';' WHERE stream = events[1].stream_id;
$$;
BEGIN;
CALL write('a', 'Early');
SELECT syncsub_subscribe('p', 'follow_calls', filter => $$type <> 'Filtered'$$, mode => 'async'),
       syncsub_subscribe('q', 'follow', '{Q,Filtered}', filter => $$stream_id = 'q'$$, mode => 'async'),
       syncsub_subscribe('paused', 'follow', mode => 'async'), syncsub_pause('paused');
CALL write('a', 'Filtered', 'A1', 'A2');
CALL write('a', 'Filtered');
CALL write('a', 'A3');
CALL write('q', 'Filtered');
CALL import('b', 'Imported');
CALL write('b', 'Held');
SELECT forward();
ROLLBACK;

-- A long chain ends at the time given. An endless one fails, be it of timers or of handlers.
BEGIN;
SELECT syncsub_subscribe('process', 'process', mode => 'async');
CALL schedule('a', 'Tick');
SELECT forward('100 days');
SAVEPOINT s;
SELECT syncsub_fast_forward('infinity');
ROLLBACK TO s;
CALL write('b', 'Echo');
SELECT forward();
ROLLBACK;

DROP EXTENSION syncsub CASCADE;
:drop_timers, forward;
