-- Rebuilding a projection stream by stream, while its subscription runs.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
\i sql/fixtures/trail_reset.sql
CREATE VIEW status AS SELECT state, missed, done IS NOT NULL AS shows_progress, problem FROM syncsub_status;

-- With a given reset function, or the configured one. Events older than the subscription are included.
CALL write('a', 'A1');
SELECT syncsub_subscribe('p', 'follow', '{A1,A2,B1,C1,Tagged}', required => true);
CALL write('b', 'B1', 'Unwanted');
CALL write('a', 'A2');
CALL syncsub_rebuild('p');
CALL syncsub_rebuild('p', 'untrail');
TABLE outcome;
CALL set_reset();
CALL write('c', 'C1');
INSERT INTO trails VALUES ('not a stream', 'kept');
CALL syncsub_rebuild('p');
TABLE outcome;
TABLE status;

-- In a transaction block it is all or nothing.
BEGIN;
CALL write('d', 'Tagged');
CALL syncsub_rebuild('p');
SELECT trail FROM trails WHERE stream = 'd';
ROLLBACK;
SELECT count(*) FROM trails WHERE stream = 'd';

-- Refusals leave no trace.
\set VERBOSITY sqlstate
CREATE FUNCTION takes_number(integer) RETURNS void LANGUAGE sql AS '';
CALL syncsub_rebuild('p', 'takes_number');
SELECT syncsub_configure('p', '{"reset": "takes_number"}');
SELECT syncsub_configure('p', '{"reset": "wipe"}');
SELECT syncsub_configure('p', '{"reset": "nothing"}');
SELECT syncsub_configure('p', '{"reset": 1}');
SELECT syncsub_subscribe('q', NULL, mode => 'pull');
SELECT syncsub_configure('q', '{"reset": "untrail"}');
CALL syncsub_rebuild('q', 'untrail');
SELECT syncsub_cancel('q'), syncsub_pause('p');
CALL syncsub_rebuild('p');
SELECT syncsub_resume('p'), syncsub_stop();
CALL syncsub_rebuild('p');
SELECT syncsub_start(), syncsub_dcb_execute('{"type": "Unwanted", "tags": ["t"]}') > 0;
CALL syncsub_rebuild('p');
SELECT syncsub_dcb_execute('{"type": "Tagged", "tags": ["t"]}') > 0;
CALL syncsub_rebuild('p');
TABLE status;
\set VERBOSITY terse

-- It delivers the misses. All but imported and forgotten ones are first deliveries. Until then, "required" is refused.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow_all', on_error => 'skip');
CALL write('a', 'Live');
SELECT syncsub_pause('p');
CALL write('a', 'Forgotten');
SELECT syncsub_forget_missed('p');
CALL write('a', 'Paused');
SELECT syncsub_resume('p');
CALL import('b', 'Imported');
INSERT INTO poison VALUES ('Failed'), ('Hopeless');
CALL write('c', 'Failed');
CALL write('d', 'Fine', 'Hopeless');
DELETE FROM poison WHERE type = 'Failed';
SELECT syncsub_subscribe('p', 'follow_all', required => true, replace => true);
\echo :LAST_ERROR_SQLSTATE
CALL syncsub_rebuild('p', 'untrail');
TABLE outcome;
DELETE FROM poison;
CALL syncsub_rebuild('p', 'untrail');
TABLE outcome;
SELECT syncsub_subscribe('p', 'follow_all', required => true, replace => true);

-- After an error each stream has its old rows or its new ones, and a catch-up goes on from there.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow');
CALL write('a', 'A1');
CALL write('b', 'B1', 'B2', 'B3', 'B4', 'B5');
CALL write('c', 'C1');
INSERT INTO poison VALUES ('B2');
CALL syncsub_rebuild('p', 'untrail');
TABLE status;
CALL write('a', 'A2');
TABLE outcome;
UPDATE poison SET type = 'b';
CALL syncsub_catch_up('p');
DELETE FROM poison;

-- It does so after a pause too.
SELECT syncsub_pause('p');
CALL write('a', 'A3');
CALL write('c', 'C2');
CALL syncsub_catch_up('p');
TABLE outcome;
TABLE status;

-- It also delivers what was missed in the streams that were done.
INSERT INTO poison VALUES ('b');
CALL syncsub_rebuild('p', 'untrail');
DELETE FROM poison;
CALL import('a', 'A4');
CALL syncsub_catch_up('p');
SELECT * FROM outcome WHERE stream = 'a';

-- A whole rebuild takes the place of an interrupted one.
INSERT INTO poison VALUES ('b');
CALL syncsub_rebuild('p', 'untrail');
CALL syncsub_rebuild('p', 'wipe');
TABLE status;

-- An asynchronous subscription gets its dead letters and what they hold, with partitions or without.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async');
CALL set_reset('{"max_attempts": 1}');
INSERT INTO poison VALUES ('A2'), ('B2');
CALL write('a', 'A1', 'A2', 'A3');
CALL import('i', 'I1');
CALL write('i', 'I2');
SELECT settled();
DELETE FROM poison WHERE type = 'A2';
CALL syncsub_rebuild('p');
TABLE outcome;
CALL set_reset('{"partitions": 3}');
CALL write('b', 'B1', 'B2', 'B3');
SELECT settled();
DELETE FROM poison;
CALL syncsub_rebuild('p');
CALL write('b', 'B4');
SELECT settled();
TABLE outcome;
TABLE status;

-- A long stream is reset once and delivered in order, also if a first delivery appends to it.
CALL start_over();
CREATE TABLE counts (stream text PRIMARY KEY, version bigint, in_order boolean);
CREATE FUNCTION tally(events syncsub_event[]) RETURNS void LANGUAGE sql AS $$
  INSERT INTO counts AS old SELECT (events[1]).stream_id, cardinality(events), (events[1]).stream_version = 1
  ON CONFLICT (stream) DO UPDATE SET version = old.version + excluded.version,
                                     in_order = old.in_order AND (events[1]).stream_version = old.version + 1;
  SELECT syncsub_execute(stream_id, '{"type": "Answer"}') FROM unnest(events) WHERE type = 'Question' AND NOT syncsub_replaying();
$$;
CREATE FUNCTION untally(stream_id text) RETURNS void LANGUAGE sql AS 'DELETE FROM counts WHERE stream = stream_id';
SELECT syncsub_subscribe('p', 'tally'), syncsub_pause('p');
CALL write('long', 'Question');
CALL write('short', 'Question');
CALL write('short', 'Filler');
SELECT syncsub_resume('p');
SELECT max(syncsub_execute('long', events(array_fill('Filler'::text, '{3500}')))) FROM generate_series(1, 3);
CALL syncsub_rebuild('p', 'untally');
SELECT *, syncsub_stream_version(stream) FROM counts ORDER BY 1;
TABLE status;

DROP EXTENSION syncsub CASCADE;
DROP TABLE counts;
DROP FUNCTION takes_number, untally;
:drop_trails;
