-- After max_attempts an event is a dead letter. Its stream waits, and the subscription goes on.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
\i sql/fixtures/eventually.sql

-- Without partitions, everything waits until then. The handler is called just so often.
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_configure('p', '{"max_attempts": 3}');
INSERT INTO poison VALUES ('A2'), ('C1');
BEGIN;
CALL write('a', 'A1', 'A2', 'A3');
CALL write('b', 'B1');
CALL write('c', 'C1', 'C2');
COMMIT;
SELECT settled();
CALL write('a', 'A4');
CALL write('b', 'B2');
SELECT settled();
TABLE outcome;
SELECT last_value FROM failures;
SELECT state, missed, lag, problem FROM syncsub_status;
SELECT syncsub_wait('p', position_of('B2'), '0'), syncsub_wait('p', position_of('A2'), '0'), syncsub_wait('p', position_of('A3'), '0');

-- A catch-up tries each again. One that still fails stays, and stops no other.
DELETE FROM poison WHERE type = 'C1';
CALL syncsub_catch_up('p');
TABLE outcome;
SELECT state, problem FROM syncsub_status;

-- Forgetting a held event frees nothing. Forgetting the dead letter frees its stream.
SELECT syncsub_forget_missed('p', ARRAY[position_of('A3')]);
SELECT settled();
TABLE outcome;
SELECT syncsub_forget_missed('p', ARRAY[position_of('A2')]);
SELECT settled();
TABLE outcome;
SELECT missed, problem IS NULL, (SELECT count(*) FROM syncsub_misses) FROM syncsub_status;

-- With "skip" the stream waits only until the event is given up, with partitions or without.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async', on_error => 'skip'), syncsub_configure('p', '{"max_attempts": 2}');
INSERT INTO poison VALUES ('A2'), ('B2'), ('C2');
CALL write('a', 'A1', 'A2', 'A3');
SELECT settled(), syncsub_configure('p', '{"partitions": 2}');
CALL write('b', 'B1', 'B2', 'B3');
SELECT settled();
SELECT last_value FROM failures;

-- An array handler skips the whole write.
SELECT syncsub_subscribe('p', 'follow_all', mode => 'async', on_error => 'skip', replace => true);
CALL write('c', 'C1', 'C2', 'C3');
CALL write('c', 'C4');
SELECT settled();
TABLE outcome;
SELECT problem IS NULL FROM syncsub_status;

-- The handler has since had later events, so a catch-up would be out of order.
DELETE FROM poison;
CALL syncsub_catch_up('p');
CALL syncsub_catch_up('p', out_of_order => true);
TABLE outcome;

-- Replacing with "skip" frees the streams of dead letters.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_configure('p', '{"max_attempts": 1, "partitions": 2}');
INSERT INTO poison VALUES ('A1');
CALL write('a', 'A1', 'A2');
SELECT settled();
TABLE outcome;
SELECT syncsub_subscribe('p', 'follow', mode => 'async', on_error => 'skip', replace => true);
SELECT settled();
TABLE outcome;

-- Erasure takes the message with it, and deleting the stream frees its name.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_configure('p', '{"max_attempts": 1, "partitions": 2}');
INSERT INTO poison VALUES ('A1');
SELECT syncsub_execute('a', '[{"type": "A1", "data": "secret"}, {"type": "A2"}]');
SELECT settled();
SELECT substring(problem FROM 'failed.*') FROM syncsub_status;
SELECT syncsub_redact(position_of('A1'), '{"data": null}');
SELECT substring(problem FROM 'failed.*') FROM syncsub_status;
SELECT syncsub_delete_stream('a');
SELECT count(*) FROM syncsub_misses;
CALL write('a', 'A3');
SELECT settled();
TABLE outcome;

-- An array handler's message may quote any event of the write.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow_all', mode => 'async'), syncsub_configure('p', '{"max_attempts": 1}');
INSERT INTO poison VALUES ('A2');
SELECT syncsub_execute('a', '[{"type": "A1"}, {"type": "A2", "data": "secret"}]');
SELECT settled();
SELECT reason, error FROM syncsub_missed ORDER BY global_position;
SELECT syncsub_redact(position_of('A2'), '{"data": null}');
SELECT reason, error FROM syncsub_missed ORDER BY global_position;

-- A handler that erases does not get the erased events from its own batch.
CALL start_over();
CREATE FUNCTION erase(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  SELECT syncsub_delete_stream('b') WHERE e.type = 'Erase';
  SELECT follow(e);
$$;
SELECT syncsub_subscribe('p', 'erase', mode => 'async');
BEGIN;
CALL write('a', 'A1');
CALL write('a', 'Erase');
CALL write('b', 'B1');
CALL write('c', 'C1');
COMMIT;
SELECT settled();
TABLE outcome;

-- A deferred constraint that still fails in a catch-up stops no other stream either.
CALL start_over();
CREATE TABLE orphans (id integer PRIMARY KEY, parent integer REFERENCES orphans INITIALLY DEFERRED);
CREATE FUNCTION adopt(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  INSERT INTO orphans SELECT 1, 2 WHERE e.type = 'A2';
  SELECT follow(e);
$$;
SELECT syncsub_subscribe('p', 'adopt', mode => 'async'), syncsub_configure('p', '{"max_attempts": 1}');
INSERT INTO poison VALUES ('B1');
CALL write('a', 'A1', 'A2', 'A3');
CALL write('b', 'B1', 'B2');
SELECT settled();
TABLE outcome;
DELETE FROM poison;
CALL syncsub_catch_up('p');
TABLE outcome;
INSERT INTO orphans VALUES (2, NULL);
CALL syncsub_catch_up('p');
TABLE outcome;
DROP TABLE orphans;

-- A call that takes too long is an attempt. The limit is for each call, not for the batch.
CALL start_over();
CREATE FUNCTION dawdle(e syncsub_event) RETURNS void LANGUAGE sql AS 'SELECT pg_sleep(0.1), follow(e)';
SELECT syncsub_subscribe('p', 'dawdle', mode => 'async'), syncsub_configure('p', '{"max_attempts": 1, "timeout": "600ms"}');
INSERT INTO slow VALUES ('A1');
CALL write('a', 'A1', 'A2');
CALL write('b', 'B1', 'B2', 'B3', 'B4', 'B5', 'B6', 'B7');
SELECT settled();
TABLE outcome;
SELECT substring(problem FROM 'failed.*') FROM syncsub_status;

-- The limit holds in a catch-up too.
CALL syncsub_catch_up('p');

-- A hung handler that has written to a stream delays neither its deletion nor its own replacement.
CALL start_over();
CREATE FUNCTION write_and_hang(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  SELECT syncsub_execute('out', events('{Out}')), nextval('failures'), pg_sleep(3600)
$$;
SELECT syncsub_subscribe('p', 'write_and_hang', '{A1}', mode => 'async');
CALL write('a', 'A1');
SET statement_timeout = '30s';
SELECT pg_temp.eventually('SELECT last_value >= 1 FROM failures');
SELECT syncsub_delete_stream('out');
SELECT pg_temp.eventually('SELECT last_value >= 2 FROM failures');
SELECT syncsub_subscribe('p', 'follow', '{A1}', mode => 'async', replace => true);
RESET statement_timeout;
SELECT settled();
TABLE outcome;

DROP EXTENSION syncsub CASCADE;
:drop_trails;
