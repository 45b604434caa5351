-- Events that satisfy a deferred key only together are committed together, however
-- they are delivered.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/orders_projection.sql

-- An order precedes its customer in one write, in the next call, and many calls before.
CREATE PROCEDURE write_history() LANGUAGE plpgsql AS $$
BEGIN
  PERFORM write('ann', 'Ordered ann', 'Ordered ann', 'Joined ann', 'Paid ann');
  COMMIT;
  PERFORM write('bob', 'Ordered bob');
  PERFORM write('bob', 'Joined bob', 'Paid bob');
  COMMIT;
  PERFORM write('cy', 'Ordered cy') FROM generate_series(1, 200);
  PERFORM write('cy', 'Joined cy');
  COMMIT;
  PERFORM write('ann', 'Paid ann');
END $$;

-- Live delivery gives the rows that all other ways must give.
SELECT syncsub_subscribe('p', 'project');
CALL write_history();
TABLE accounts;
CREATE TABLE live AS TABLE accounts;
CREATE VIEW as_live AS SELECT ARRAY(SELECT a::text FROM accounts a) = ARRAY(SELECT l::text FROM live l ORDER BY name);

-- A rebuild gives them, on its own and in a transaction block.
CALL syncsub_rebuild('p', 'wipe');
TABLE as_live;
BEGIN;
CALL syncsub_rebuild('p', 'wipe');
COMMIT;
TABLE as_live;

-- So does a catch-up.
SELECT wipe(), syncsub_truncate(), syncsub_pause('p');
CALL write_history();
CALL syncsub_catch_up('p');
TABLE as_live;

-- So does a replay, also to an array handler and with skip.
SELECT syncsub_cancel('p'), wipe(), syncsub_subscribe('p', 'project', replay => true);
SELECT syncsub_wait('p', timeout => '30s');
TABLE as_live;
SELECT syncsub_cancel('p'), wipe(), syncsub_subscribe('p', 'project_all', replay => true, on_error => 'skip');
SELECT syncsub_wait('p', timeout => '30s');
TABLE as_live;

-- So does the worker, whether it follows the writes or finds a backlog.
SELECT syncsub_cancel('p'), wipe(), syncsub_subscribe('p', 'project', mode => 'async');
CALL write_history();
SELECT syncsub_wait('p', timeout => '30s');
TABLE as_live;
SELECT syncsub_cancel('p'), wipe(), syncsub_subscribe('p', 'project', mode => 'async', on_error => 'skip'), syncsub_pause('p');
CALL write_history();
SELECT syncsub_resume('p');
SELECT syncsub_wait('p', timeout => '30s');
TABLE as_live;
TABLE lost;

-- A catch-up follows the feed past its last miss for them.
SELECT syncsub_cancel('p');
CREATE TABLE links (key int PRIMARY KEY, parent int REFERENCES links DEFERRABLE INITIALLY DEFERRED);
CREATE FUNCTION link(e syncsub_event) RETURNS void LANGUAGE sql AS 'INSERT INTO links VALUES ((e.data->>0)::int, (e.data->>1)::int)';
SELECT syncsub_subscribe('p', 'link', mode => 'async'), syncsub_pause('p');
SELECT syncsub_execute('a', '{"type": "L", "data": [0, 300]}'), syncsub_import('i', '{"type": "L", "data": [-1]}');
SELECT count(syncsub_execute('a', jsonb_build_object('type', 'L', 'data', ARRAY[n]))) FROM generate_series(1, 300) n;
CALL syncsub_catch_up('p');
SELECT count(*) FROM links;
DROP TABLE links;

DROP TABLE live CASCADE;
DROP PROCEDURE write_history;
DROP EXTENSION syncsub CASCADE;
DROP TABLE customers, orders, poison CASCADE;
DROP FUNCTION write, wipe;
