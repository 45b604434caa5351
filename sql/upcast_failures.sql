-- An upcast that fails, or has changed, says for which event. It runs as its owner.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/payments.sql
\i sql/fixtures/deciders.sql
\i sql/fixtures/roles.sql
CREATE PROCEDURE write_history() LANGUAGE sql AS $$
  SELECT syncsub_execute('a', jsonb_build_array(paid('{"euros": 1}'), paid('{"euros": "many"}', 'bad'), paid('{"euros": 3}')));
  SELECT syncsub_execute('b', paid('{"euros": 4}'));
  CALL define();
$$;
CREATE PROCEDURE repair() LANGUAGE sql AS $$
  SELECT syncsub_redact(global_position, '{"data": {"euros": 2}}') FROM syncsub_events WHERE id = 'bad'
$$;
CREATE VIEW missed AS SELECT stream_id, stream_version, reason FROM syncsub_missed JOIN syncsub_events USING (global_position) ORDER BY 1, 2;
CALL write_history();

-- The error keeps its SQLSTATE. The event can still be erased, and its stream written.
SELECT data FROM syncsub_read('a');
\echo :LAST_ERROR_SQLSTATE
SELECT syncsub_execute('b', paid('{"euros": "few"}'));
\set VERBOSITY sqlstate
SELECT FROM syncsub_decide('a', 'obey', '[]');
\set VERBOSITY terse
SELECT syncsub_execute('a', paid('{"cents": 1}'));
CALL repair();
SELECT array_agg(data) FROM syncsub_read('a');

-- A function that was dropped, or is no longer fit, fails only the calls that need it.
ALTER FUNCTION to_cents RENAME TO renamed;
SELECT data FROM syncsub_read('b');
\echo :LAST_ERROR_SQLSTATE
SELECT syncsub_execute('c', paid('{"cents": 1}'));
SELECT data FROM syncsub_read('c');
CREATE FUNCTION to_cents(jsonb) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT $1::text';
SELECT data FROM syncsub_read('b');
DROP FUNCTION to_cents;
CREATE FUNCTION to_cents(jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$ SELECT '{"cents": 7}'::jsonb $$;
SELECT data FROM syncsub_read('b');
CREATE OR REPLACE FUNCTION to_cents(jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$ SELECT '{"cents": 8}'::jsonb $$;
SELECT data FROM syncsub_read('b');
ALTER FUNCTION to_cents VOLATILE;
SELECT data FROM syncsub_read('b');
DROP FUNCTION to_cents;
ALTER FUNCTION renamed RENAME TO to_cents;
SELECT data FROM syncsub_read('b');

-- With partitions, only the event's own stream is held up: in the worker, and for a consumer.
CALL start_over();
BEGIN;
SELECT syncsub_subscribe('p', 'book', mode => 'async'), syncsub_configure('p', '{"partitions": 1, "max_attempts": 1}');
CALL write_history();
COMMIT;
SELECT syncsub_wait('p', timeout => '30s');
TABLE booked;
TABLE missed;
CALL repair();
CALL syncsub_catch_up('p');
TABLE booked;

CALL start_over();
SELECT syncsub_subscribe('p', NULL, mode => 'pull'), syncsub_configure('p', '{"partitions": 1, "max_attempts": 1}');
CALL write_history();
CREATE FUNCTION consume() RETURNS void LANGUAGE sql AS $$
  WITH got AS (SELECT receipt, book(d) FROM syncsub_receive('p') d)
  SELECT count(syncsub_ack(receipt)) FROM (SELECT DISTINCT receipt FROM got) receipts
$$;
SELECT consume(), consume(), consume();
TABLE booked;
TABLE missed;
CALL repair();
CALL syncsub_catch_up('p');
SELECT consume(), consume();
TABLE booked;

-- Importing such an event works whatever the filters, and "skip" gets a rebuild past it.
CALL start_over();
CALL define();
SELECT syncsub_subscribe('p', 'book', filter => $$ data ? 'cents' $$, on_error => 'skip');
SELECT syncsub_import('a', jsonb_build_array(paid('{"euros": "many"}'), paid('{"euros": 2}')));
TABLE missed;
CALL syncsub_rebuild('p', 'unbook');
TABLE booked;
TABLE missed;

-- Defining is for an admin, with a function of their own.
CALL start_over();
CALL write_history();
CREATE SCHEMA own AUTHORIZATION regress_admin;
\set VERBOSITY sqlstate
SET ROLE regress_writer;
CALL define(NULL);
SET ROLE regress_admin;
CALL define();
CREATE FUNCTION own.who(jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN RETURN jsonb_build_object('cents', 1, 'user', current_user, 'path', current_setting('search_path')); END $$;
REVOKE ALL ON FUNCTION own.who FROM PUBLIC;
SET search_path = own, public;
CALL define('who');
RESET search_path;

-- It runs as its owner and under the definer's search_path, whoever reads, and leaves both as they were.
SET ROLE regress_reader;
SELECT data, current_user, current_setting('search_path') FROM syncsub_read('b');
SELECT type, upcast FROM syncsub_types;
RESET ROLE;
SELECT data FROM syncsub_read('b');
SET ROLE regress_monitor;
TABLE syncsub_types;
RESET ROLE;

DROP EXTENSION syncsub CASCADE;
DROP SCHEMA own CASCADE;
DROP ROUTINE write_history, repair, consume;
:drop_payments;
DROP ROLE regress_none, regress_monitor, regress_reader, regress_writer, regress_admin;
