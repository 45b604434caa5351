-- An asynchronous handler that fails gets all before the failing event, and the
-- status names that event.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/orders_projection.sql
\i sql/fixtures/eventually.sql

-- With nothing to do there is no lag.
SELECT syncsub_subscribe('p', 'project', mode => 'async');
SELECT write('ann', 'Joined ann');
SELECT syncsub_wait('p', timeout => '30s');
SELECT lag, lag_time = '0', problem IS NULL FROM syncsub_status;

-- The failure is at position 5, in the middle of a write.
INSERT INTO poison VALUES ('bob');
SELECT write('bob', 'Joined bob', 'Ordered bob', 'Paid ann', 'Paid bob', 'Ordered bob'), write('ann', 'Paid ann');
SELECT pg_temp.eventually($$SELECT problem LIKE '% attempts: %' FROM syncsub_status$$);
TABLE accounts;
SELECT state, missed, lag, regexp_replace(problem, '\d+ attempts', 'N attempts') FROM syncsub_status;

-- lag_time is the age of that event.
SELECT lag_time BETWEEN statement_timestamp() - recorded_at AND clock_timestamp() - recorded_at
FROM syncsub_events, (SELECT lag_time FROM syncsub_status OFFSET 0) status WHERE global_position = 5;

-- A wait succeeds up to the event, and no further.
SELECT syncsub_wait('p', 4, '0'), syncsub_wait('p', 5, '20ms'), syncsub_wait('p', timeout => '20ms');

-- Once the cause is gone, the rest arrives once.
DELETE FROM poison;
SELECT syncsub_wait('p', timeout => '30s');
TABLE accounts;
SELECT lag, lag_time = '0', problem IS NULL FROM syncsub_status;

-- If the events before need one behind the failure for a deferred key, they wait too.
-- The status still names the event on which the handler fails.
INSERT INTO poison VALUES ('ann');
SELECT write('bob', 'Paid bob'), write('cy', 'Ordered cy', 'Paid ann', 'Joined cy');
SELECT pg_temp.eventually('SELECT problem LIKE ''%attempt%'' FROM syncsub_status');
SELECT lag, substring(problem FROM '.*SQLSTATE \w+') FROM syncsub_status;
TABLE accounts;
DELETE FROM poison;
SELECT syncsub_wait('p', timeout => '30s');
TABLE accounts;

-- An array handler gets the writes before, and nothing of the failing one.
INSERT INTO poison VALUES ('ann');
SELECT syncsub_subscribe('p', 'project_all', mode => 'async', replace => true);
SELECT write('cy', 'Paid cy'), write('cy', 'Ordered cy', 'Paid ann');
SELECT pg_temp.eventually('SELECT problem LIKE ''%attempt%'' FROM syncsub_status');
SELECT lag, substring(problem FROM '.*SQLSTATE \w+') FROM syncsub_status;
TABLE accounts;

DROP EXTENSION syncsub CASCADE;
DROP TABLE customers, orders, poison CASCADE;
DROP FUNCTION write, wipe;
