-- An import runs no asynchronous handler. Its stream waits until it is caught up on or forgotten.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
\i sql/fixtures/eventually.sql

SELECT syncsub_subscribe('p', 'follow', mode => 'async', filter => $$type <> 'Other'$$);
CALL write('a', 'A1');
CALL import('a', 'A2', 'Other');
CALL write('a', 'Other', 'A3');
CALL import('b', 'B1');
CALL write('b', 'B2');
CALL write('c', 'C1');
SELECT settled();
TABLE outcome;
SELECT missed, lag, problem FROM syncsub_status;

SELECT syncsub_forget_missed('p', ARRAY[position_of('B1')]);
SELECT settled();
CALL syncsub_catch_up('p');
TABLE outcome;
SELECT state, missed, problem IS NULL FROM syncsub_status;

-- The checkpoint need not have got that far. Each event still comes once, and in order.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_configure('p', '{"partitions": 4}');
SELECT syncsub_pause('p');
CALL write('a', 'A1');
CALL import('a', 'A2');
CALL write('a', 'A3');
CALL import('b', 'B1');
CALL write('b', 'B2');
CALL import('c', 'C1');
CALL write('c', 'C2');
SELECT syncsub_forget_missed('p', ARRAY[position_of('B1')]);
CALL syncsub_catch_up('p');
SELECT settled();
TABLE outcome;

-- So it does when the import and the catch-up share a transaction.
BEGIN;
CALL write('d', 'D1');
CALL import('d', 'D2');
CALL syncsub_catch_up('p');
SELECT * FROM outcome WHERE stream = 'd';
COMMIT;
CALL write('d', 'D3');
SELECT settled();
SELECT * FROM outcome WHERE stream = 'd';

-- An imported event that fails in the catch-up stops no other stream, and is still a replay later.
INSERT INTO poison VALUES ('E1');
CALL import('e', 'E1', 'E2');
CALL import('f', 'F1');
CALL syncsub_catch_up('p');
SELECT * FROM outcome WHERE stream >= 'e';
DELETE FROM poison;
CALL syncsub_catch_up('p');
SELECT * FROM outcome WHERE stream >= 'e';

-- A rebuild includes imported events, and ends their misses.
CALL import('f', 'F2');
CALL write('f', 'F3');
SELECT settled();
CALL syncsub_rebuild('p', 'wipe');
SELECT * FROM outcome WHERE stream = 'f';

-- There they are replayed, even if the checkpoint had not got to them.
SELECT syncsub_pause('p');
CALL import('g', 'G1');
CALL write('g', 'G2');
CALL syncsub_rebuild('p', 'wipe');
SELECT * FROM outcome WHERE stream = 'g';

-- For an exclusive subscription, all streams wait, until it is no longer exclusive.
CALL start_over();
SELECT syncsub_subscribe('p', 'follow', mode => 'async', exclusive => true);
CALL import('a', 'A1');
CALL write('b', 'B1');
SELECT settled();
TABLE outcome;
CALL syncsub_catch_up('p');
CALL import('a', 'A2');
CALL write('b', 'B2');
SELECT settled();
TABLE outcome;
SELECT syncsub_subscribe('p', 'follow', mode => 'async', replace => true);
SELECT settled();
TABLE outcome;

DROP EXTENSION syncsub CASCADE;
:drop_trails;
