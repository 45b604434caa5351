-- A consumer's failure holds up one stream, and an event that kills its consumers is found.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
\i sql/fixtures/consumer.sql

-- A nack finishes the events before, and gives those after back.
CALL subscribe('{"partitions": 1, "max_attempts": 3}');
CALL write('a', 'A1', 'A2', 'A3');
CALL write('b', 'B1');
CALL write('a', 'A4');
SELECT take();
CALL nack('A2', '1h');
CALL ack();
SELECT take();
CALL ack();
SELECT take('none');
TABLE outcome;
SELECT problem, syncsub_wait('p', timeout => '0') FROM syncsub_status;

-- Forgetting it frees the stream. A failure among held events leaves the later ones held.
CALL write('a', 'A5');
SELECT take('none'), syncsub_forget_missed('p', ARRAY[position_of('A2')]);
SELECT take('last', 2);
CALL nack('A4');
TABLE outcome;

-- An event that has failed comes alone, until it is a dead letter.
SELECT take();
CALL nack('A4', NULL);
SELECT take(timeout => '30s');
CALL nack('A4');
SELECT take('none');
TABLE outcome;
CALL syncsub_catch_up('p');
SELECT take();
CALL ack();
SELECT take();
CALL ack();
SELECT missed, lag, problem IS NULL FROM syncsub_status;

-- With "skip", the stream goes on at once.
CALL subscribe('{}', 'skip');
CALL write('a', 'A1', 'A2');
SELECT take();
CALL nack('A1');
SELECT take();
CALL ack();
TABLE outcome;
CALL syncsub_catch_up('p');
CALL syncsub_catch_up('p', out_of_order => true);
SELECT take();
CALL ack();

-- A lease that has run out is still good until another consumer comes.
CALL subscribe('{"partitions": 1, "max_attempts": 1}');
CALL write('a', 'A1');
SELECT take(lease => '1ms');
SELECT pg_sleep(0.05);
CALL ack();

-- After that the events come singly, and only then does it count.
CALL write('a', 'A2', 'Killer', 'A3');
CALL write('b', 'B1');
SELECT take('stale', lease => '1ms');
SELECT take(timeout => '30s');
SELECT syncsub_ack(receipt('stale'));
CALL ack();
SELECT take(lease => '1ms');
SELECT take(timeout => '30s');
CALL ack();
TABLE outcome;
SELECT substring(problem FROM 'failed.*') FROM syncsub_status;

-- So it is with held events.
CALL write('a', 'A4');
SELECT take('none'), syncsub_forget_missed('p', ARRAY[position_of('Killer')]);
SELECT take(lease => '1ms');
SELECT take(timeout => '30s');
CALL ack();
SELECT take(lease => '1ms');
SELECT pg_sleep(0.05);
SELECT take('none');
TABLE outcome;

-- A lease counts from the commit.
CALL subscribe('{}');
CALL write('a', 'A1');
BEGIN;
SELECT take(lease => '1s'), pg_sleep(1.1), take('none');
SELECT clock_timestamp() AS before_commit \gset
COMMIT;
SELECT lease_until >= :'before_commit'::timestamptz + interval '1s' FROM syncsub_partitions WHERE receipt IS NOT NULL;

-- Erasing a leased event makes the receipt invalid, so no work on it can commit.
CALL subscribe('{"max_attempts": 1}');
SELECT syncsub_execute('a', '{"type": "A1", "data": "secret"}'), syncsub_execute('b', '{"type": "B1"}');
SELECT take(lease => '1ms'), take('other');
SELECT syncsub_redact(position_of('A1'), '{"data": "erased"}');
CALL nack('A1');
SELECT syncsub_ack(receipt('other'));
SELECT data, attempt FROM syncsub_receive('p', timeout => '30s');

-- A consumer can erase what it has received, in the ack's transaction or at its second try.
CALL subscribe('{}');
CALL write('a', 'Forget');
SELECT take();
BEGIN;
SELECT syncsub_delete_stream('a');
SELECT syncsub_ack(receipt());
COMMIT;
CALL write('a', 'A1');
SELECT take(lease => '1ms'), syncsub_redact(position_of('A1'), '{"data": "erased"}');
CALL ack();
SELECT take(timeout => '30s'), syncsub_redact(position_of('A1'), '{"data": "erased"}');
CALL ack();

-- An erasure that is undone hides nothing.
CALL write('a', 'A2');
BEGIN;
SELECT syncsub_delete_stream('a'), take('none');
ROLLBACK;
SELECT take();
CALL ack();

-- An event that is with a consumer counts as handled, for the order of a catch-up.
CALL subscribe('{}', 'skip');
CALL write('a', 'A1', 'A2', 'A3', 'A4');
SELECT take();
CALL nack('A1');
SELECT take();
CALL syncsub_catch_up('p');

-- It can be acknowledged even if the subscription no longer takes it.
SELECT syncsub_subscribe('p', NULL, '{A2,A4}', mode => 'pull', replace => true);
CALL ack('A3');

-- A lease on held events does not have a forgotten one that lies between them.
CALL subscribe('{}');
CALL write('a', 'A1', 'A2', 'A3', 'A4');
SELECT take();
CALL nack('A1', '1h');
SELECT take('none');
SELECT syncsub_forget_missed('p', ARRAY[position_of('A1'), position_of('A3')]);
SELECT take();
CALL ack('A3');
CALL nack('A3');
SELECT syncsub_redact(position_of('A3'), '{"data": "erased"}');
CALL ack('A2');
CALL ack();
SELECT take('none'), missed FROM syncsub_status;

-- A filter that raises fails its event.
CALL subscribe('{"partitions": 1}', 'skip', 'data::integer > 0');
SELECT syncsub_execute('a', '[{"type": "A1", "data": 1}, {"type": "A2", "data": "x"}, {"type": "A3", "data": 0}, {"type": "A4", "data": 4}]');
SELECT take();
SELECT reason, error FROM syncsub_missed;

DROP EXTENSION syncsub CASCADE;
:drop_trails;
:drop_consumer;
