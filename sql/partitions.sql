-- With partitions, a failing event holds up its own stream and no other.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
\i sql/fixtures/eventually.sql

-- Even one partition lets the other streams go on. Events without a stream count as one.
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_configure('p', '{"partitions": 1}');
INSERT INTO poison VALUES ('A2'), ('N1');
BEGIN;
CALL write('a', 'A1', 'A2', 'A3');
CALL write('b', 'B1');
SELECT syncsub_dcb_execute(events('{N1}')) > 0, syncsub_dcb_execute(events('{N2}')) > 0;
CALL write('a', 'A4');
CALL write('b', 'B2');
COMMIT;
SELECT pg_temp.eventually($$SELECT lag = 0 AND problem LIKE '% attempts: %' FROM syncsub_status$$);
TABLE outcome;
SELECT state, missed, regexp_replace(problem, '\d+ attempts', 'N attempts') FROM syncsub_status;

-- A wait succeeds for the events that have been delivered, but not for all.
SELECT syncsub_wait('p', position_of('B2'), '0'), syncsub_wait('p', position_of('A3'), '20ms'), syncsub_wait('p', timeout => '20ms');

-- Once the cause is gone, the stream's events arrive in order, as first deliveries.
DELETE FROM poison;
CALL write('a', 'A5');
SELECT settled();
TABLE outcome;
SELECT missed, lag, problem IS NULL FROM syncsub_status;

-- The number can change at any time, also while a stream is held up.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_configure('p', '{"partitions": 3}');
INSERT INTO poison VALUES ('0');
CALL write('s1', '0');
SELECT pg_temp.eventually('SELECT missed = 1 FROM syncsub_status');
DO $$
BEGIN
  FOR round IN 1..8 LOOP
    PERFORM syncsub_execute('s' || n, events(ARRAY[round::text])) FROM generate_series(1, 100) n;
    COMMIT;
    PERFORM pg_sleep(0.003), syncsub_configure('p', jsonb_build_object('partitions', ('{256,2,NULL,7,16,1,NULL,5}'::integer[])[round]));
    COMMIT;
  END LOOP;
END $$;
SELECT pg_temp.eventually('SELECT lag = 0 AND (SELECT count(*) FROM syncsub_partitions WHERE subscription = number) = 5
                           FROM syncsub_status JOIN syncsub_subscriptions USING (id)');
SELECT trail, missed, count(*) FROM outcome GROUP BY 1, 2 ORDER BY 1;
DELETE FROM poison;
SELECT settled();
SELECT trail, missed, count(*) FROM outcome GROUP BY 1, 2 ORDER BY 1;

-- Which partition a stream is in is stored format, and must never change.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_configure('p', '{"partitions": 256}');
CREATE PROCEDURE pg_temp.find_partition(stream text, INOUT number bigint = NULL) LANGUAGE plpgsql AS $$
BEGIN
  CALL write(stream, 'T');
  COMMIT;
  ASSERT settled();
  number := partition FROM syncsub_partitions ORDER BY checkpoint DESC LIMIT 1;
END $$;
CALL pg_temp.find_partition('a');
CALL pg_temp.find_partition('123456789');
CALL pg_temp.find_partition('Zoë');

-- A rebuild knows what each partition has had: here all but the held events.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_configure('p', '{"partitions": 4, "max_attempts": 1}');
INSERT INTO poison VALUES ('A2');
CALL write('a', 'A1', 'A2', 'A3');
CALL write('b', 'B1');
SELECT settled(), syncsub_pause('p');
CALL write('b', 'B2');
DELETE FROM poison;
CALL syncsub_rebuild('p', 'wipe');
CALL write('a', 'A4');
SELECT settled();
TABLE outcome;

-- A replay holds up streams in the same way, and keeps what is a first delivery.
CALL start_over();
INSERT INTO poison VALUES ('A2');
CALL write('a', 'A1', 'A2', 'A3');
CALL write('b', 'B1');
BEGIN;
SELECT syncsub_subscribe('p', 'follow', mode => 'async', replay => true), syncsub_configure('p', '{"partitions": 4}');
CALL write('a', 'A4');
COMMIT;
SELECT pg_temp.eventually($$SELECT state = 'running' AND lag = 0 FROM syncsub_status$$);
TABLE outcome;
DELETE FROM poison;
SELECT settled();
TABLE outcome;

-- An array handler gets whole writes, also when they have been held.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow_all', mode => 'async'), syncsub_configure('p', '{"partitions": 2}');
INSERT INTO poison VALUES ('A3');
CALL write('a', 'A1');
CALL write('a', 'A2', 'A3', 'A4');
CALL write('a', 'A5');
SELECT pg_temp.eventually('SELECT lag = 0 FROM syncsub_status');
TABLE outcome;
DELETE FROM poison;
SELECT settled();
TABLE outcome;

-- A missing handler is no event's fault, so it makes no dead letter.
CALL start_over();
CREATE FUNCTION gone(e syncsub_event) RETURNS void LANGUAGE sql AS 'SELECT follow(e)';
SELECT syncsub_subscribe('p', 'gone', mode => 'async'), syncsub_configure('p', '{"partitions": 2, "max_attempts": 1}');
DROP FUNCTION gone;
CALL write('a', 'A1');
SELECT pg_temp.eventually('SELECT bool_or(back_off > 100) FROM syncsub_progress');
SELECT missed, problem FROM syncsub_status;
CREATE FUNCTION gone(e syncsub_event) RETURNS void LANGUAGE sql AS 'SELECT follow(e)';
SELECT settled();
TABLE outcome;
SELECT missed, problem IS NULL FROM syncsub_status;

DROP EXTENSION syncsub CASCADE;
:drop_trails;
