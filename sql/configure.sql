-- syncsub_configure sets, resets and checks a subscription's options.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/trail_projection.sql
\i sql/fixtures/eventually.sql

SELECT syncsub_subscribe('p', 'follow', mode => 'async'), syncsub_subscribe('s', 'follow'),
       syncsub_subscribe('x', 'follow', mode => 'async', exclusive => true);

-- It sets the keys given, null resets one, and it returns all that are set.
SELECT syncsub_configure('p', '{}');
SELECT syncsub_configure('p', '{"partitions": 256, "timeout": "1 minute"}');
SELECT syncsub_configure('p', '{"max_attempts": 3, "timeout": null}');
SELECT syncsub_configure('s', '{}');

-- It is transactional, and "replace" leaves the options alone.
BEGIN;
SELECT syncsub_configure('p', '{"partitions": null}');
ROLLBACK;
SELECT syncsub_subscribe('p', 'follow_all', mode => 'async', replace => true);
SELECT id, options FROM syncsub_subscriptions ORDER BY id;

-- What is accepted, and what is refused.
CREATE FUNCTION pg_temp.try(id text, options jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM syncsub_configure(id, options);
  RAISE 'ok';
EXCEPTION WHEN OTHERS THEN
  RETURN CASE SQLERRM WHEN 'ok' THEN SQLERRM ELSE SQLSTATE || ' ' || SQLERRM END;
END $$;
SELECT o, pg_temp.try('p', o) FROM jsonb_array_elements('[
  {"partitions": 1}, {"partitions": "4"}, {"partitions": 4.0}, {"partitions": 0}, {"partitions": 257}, {"partitions": 1.5},
  {"partitions": -1}, {"partitions": true}, {"partitions": [4]}, {"partitions": 1e30},
  {"max_attempts": 2147483647}, {"max_attempts": 2147483648}, {"max_attempts": 0},
  {"timeout": "500ms"}, {"timeout": "PT5S"}, {"timeout": "00:01:00"}, {"timeout": 0}, {"timeout": "0s"},
  {"timeout": 5}, {"timeout": "5"}, {"timeout": "soon"}, {"timeout": ""}, {"timeout": "-1s"}, {"timeout": "10us"},
  {"timeout": "25 days"}, {"timeout": {}},
  {"Partitions": 4}, {"partition": null}, [], "partitions", null]') o;
SELECT pg_temp.try('s', '{"max_attempts": 3}');
SELECT pg_temp.try('x', '{"partitions": 2}');
SELECT pg_temp.try('nobody', '{}');
SELECT pg_temp.try('p', NULL);
SELECT syncsub_subscribe('p', 'follow', mode => 'async', exclusive => true, replace => true);
BEGIN READ ONLY;
SELECT pg_temp.try('p', '{}');
ROLLBACK;
SELECT id, options FROM syncsub_subscriptions ORDER BY id;

DROP EXTENSION syncsub CASCADE;
:drop_trails;
