-- Consumers receive a pull subscription's events, and acknowledge them.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
\i sql/fixtures/consumer.sql

-- It begins at the moment of subscribing. A call takes one partition, the oldest first.
CALL write('a', 'Old');
SELECT syncsub_subscribe('p', NULL, mode => 'pull');
CALL write('a', 'A1', 'A2');
CALL write('b', 'B1');
CALL write('a', 'A3', 'A4');
SELECT lag, problem IS NULL, syncsub_wait('p', timeout => '0') FROM syncsub_status;
SELECT take('last', 3);
SELECT take('other');

-- A stream's later events wait for the acknowledgement.
SELECT take('none');
CALL ack();
SELECT take();
CALL ack();
SELECT syncsub_ack(receipt('other'));
SELECT lag, lag_time = '0', syncsub_wait('p', timeout => '0'), take('none') FROM syncsub_status;

-- A receipt is spent once all of it is finished.
CALL ack();
CALL write('a', 'A5', 'A6', 'A7');
SELECT take();
SELECT syncsub_ack(receipt(), 0);
CALL ack('A5');
SELECT syncsub_wait('p', position_of('A5'), '0'), syncsub_wait('p', position_of('A6'), '0'), take('none');
CALL ack('A5');
CALL ack('A7');
SELECT syncsub_ack(receipt(), 0);

-- All of it is transactional.
CALL write('a', 'A8');
BEGIN;
SELECT take();
ROLLBACK;
SELECT take();
BEGIN;
CALL ack();
ROLLBACK;
SELECT take('none');
CALL ack();

-- A delivery has the event's columns, and casts to an event.
SELECT syncsub_execute('a', '{"type": "Full", "data": {"n": 1}, "metadata": {"m": 2}, "tags": ["t"], "subject": "s"}');
CREATE TEMP TABLE got AS SELECT d FROM syncsub_receive('p') d;
SELECT d::syncsub_event = e::syncsub_event, syncsub_to_cloudevent(d)->'data', syncsub_ack((d).receipt)
FROM got, syncsub_events e WHERE e.type = 'Full';
DROP TABLE got;

-- Pausing postpones. What has been received can still be acknowledged, until it is cancelled.
CALL write('a', 'A9', 'A10');
SELECT take('last', 1), syncsub_pause('p');
CALL ack();
SELECT take('none'), syncsub_resume('p'), take(), syncsub_cancel('p');
CALL ack();

-- With "replay" it runs from the start. Types and a filter choose the events.
SELECT syncsub_subscribe('p', NULL, '{Old,A1,B1,New}', $$stream_id LIKE 'a%'$$, 'pull', replay => true);
CALL write('a', 'New', 'Other');
SELECT state, take() FROM syncsub_status;
CALL ack();
SELECT lag FROM syncsub_status;

-- Events that it does not take need no consumer for a wait, and any call passes them.
CALL write('b', 'New');
SELECT lag, syncsub_wait('p', timeout => '0') FROM syncsub_status;
SELECT take('none');
SELECT lag FROM syncsub_status;

-- The number of partitions changes once the old ones have reached a common position.
CALL subscribe('{}');
CALL write('a', 'A1');
CALL write('b', 'B1');
CALL write('a', 'A2');
CALL write('b', 'B2');
SELECT take('last', 1), take('other');
SELECT syncsub_ack(receipt('other')), syncsub_configure('p', '{"partitions": 1}');
CALL write('b', 'B3');
CALL write('a', 'A3');
SELECT take('none');
CALL ack();
SELECT take();
CALL ack();
SELECT take();
CALL ack();

-- Imports wait for a catch-up, with their streams.
CALL import('a', 'I1', 'I2');
CALL write('a', 'A4');
CALL write('b', 'B4');
SELECT take();
CALL ack();
TABLE outcome;
CALL syncsub_catch_up('p');
SELECT take();
CALL ack();
SELECT missed, lag, problem IS NULL FROM syncsub_status;

-- Bad arguments change nothing.
CALL subscribe('{}');
SELECT syncsub_subscribe('s', 'follow');
CALL write('a', 'A1');
CALL write('b', 'B1');
CALL write('a', 'A2');
CALL write('b', 'B2');
SELECT take();
\set VERBOSITY terse
SELECT syncsub_subscribe('q', 'follow', mode => 'pull');
SELECT syncsub_subscribe('q', NULL, mode => 'async');
SELECT syncsub_subscribe('q', NULL, mode => 'pull', required => true);
SELECT syncsub_subscribe('q', NULL, mode => 'pull', exclusive => true);
SELECT syncsub_subscribe('p', 'follow', mode => 'async', replace => true);
SELECT syncsub_configure('p', '{"timeout": "1s"}');
CALL syncsub_rebuild('p', 'wipe');
SELECT syncsub_receive('s');
SELECT syncsub_receive('nobody');
SELECT syncsub_receive('p', 0);
SELECT syncsub_receive('p', lease => '0');
SELECT syncsub_receive('p', lease => '-1s');
SELECT syncsub_receive('p', lease => NULL);
SELECT syncsub_ack('1-2');
SELECT syncsub_ack('1-256-3');
SELECT syncsub_ack('1-2-3');
SELECT syncsub_ack(NULL);
\set VERBOSITY sqlstate
SELECT syncsub_ack(receipt() || 'x');
SELECT syncsub_ack(regexp_replace(receipt(), '\d+$', '1'));
CALL ack('B1');
CALL ack('B2');
CALL nack('B1');
SELECT syncsub_nack(receipt(), 0, 'zero');
SELECT syncsub_nack(receipt(), NULL, 'null');
CALL nack('A1', '-1s');
BEGIN READ ONLY;
CALL ack();
ROLLBACK;
CALL ack();
SELECT take();

DROP EXTENSION syncsub CASCADE;
:drop_trails;
:drop_consumer;
