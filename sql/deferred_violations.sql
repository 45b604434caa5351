-- An event that no later one reconciles with a deferred key is a failure of that event.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/orders_projection.sql
\i sql/fixtures/eventually.sql

-- The order in the middle of the third write has no customer.
CREATE PROCEDURE write_history() LANGUAGE sql AS $$
  SELECT write('ann', 'Ordered ann');
  SELECT write('ann', 'Joined ann');
  SELECT write('bob', 'Ordered bob', 'Joined bob', 'Ordered nobody', 'Paid bob');
  SELECT write('ann', 'Ordered ann', 'Paid ann');
  SELECT write('cy', 'Ordered cy');
  SELECT write('cy', 'Joined cy');
$$;

-- A catch-up and a rebuild fail, and go on once the key can be satisfied.
SELECT syncsub_subscribe('p', 'project'), syncsub_pause('p');
CALL write_history();
CALL syncsub_catch_up('p');
SELECT state, 'nobody' IN (SELECT subject FROM lost) FROM syncsub_status;
CALL syncsub_rebuild('p', 'wipe');
SELECT state FROM syncsub_status;
INSERT INTO customers VALUES ('nobody', 0);
CALL syncsub_catch_up('p');
TABLE accounts;

-- The worker delivers what comes before the event, and names it.
SELECT syncsub_cancel('p'), wipe(), syncsub_truncate();
SELECT syncsub_subscribe('p', 'project', mode => 'async');
CALL write_history();
SELECT pg_temp.eventually('SELECT problem LIKE ''%23503%'' FROM syncsub_status');
SELECT substring(problem FROM '\(stream.*SQLSTATE \w+') FROM syncsub_status;
TABLE accounts;

-- With skip it loses only that event.
SELECT syncsub_cancel('p');
SELECT wipe(), syncsub_subscribe('p', 'project', mode => 'async', on_error => 'skip');
CALL write_history();
SELECT syncsub_wait('p', timeout => '30s');
TABLE accounts;
TABLE lost;

-- An array handler loses only that write.
SELECT syncsub_cancel('p'), wipe(), syncsub_subscribe('p', 'project_all', mode => 'async', on_error => 'skip');
CALL write_history();
SELECT syncsub_wait('p', timeout => '30s');
TABLE accounts;
TABLE lost;

DROP PROCEDURE write_history;
DROP EXTENSION syncsub CASCADE;
DROP TABLE customers, orders, poison CASCADE;
DROP FUNCTION write, wipe;
