-- Every way out gives today's shape.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/payments.sql
CREATE PROCEDURE write_history() LANGUAGE sql AS $$
  SELECT syncsub_execute('s', jsonb_build_array(paid('{"euros": 1}'), paid('{"cents": 2}'), paid(NULL),
                                                paid('{"pounds": 4}'), paid('{"euros": 0}')))
$$;
CALL write_history();
CALL define();

-- Data stays as stored if it fits, is absent, is left by the upcast, or still does not fit.
SELECT array_agg(data) FROM syncsub_read('s');
SELECT array_agg(data) FROM syncsub_read_all();
SELECT array_agg(data) FROM syncsub_read_all(types => '{Paid}');
SELECT array_agg(data) FROM syncsub_dcb_read('[{"tags": ["t"]}]');
SELECT array_agg(data) FROM syncsub_dcb_read('[]');
SELECT syncsub_to_cloudevent(e)->'data' FROM syncsub_read('s', 0, 1) e;
SELECT data FROM syncsub_events WHERE stream_version = 1;

-- Deciders' histories and results, and side effects.
CREATE FUNCTION review(history syncsub_event[], command jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN RAISE WARNING 'history begins with %', (history[1]).data; RETURN command; END $$;
CREATE FUNCTION tell(events syncsub_event[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE WARNING 'side effect of %', (events[1]).data; END $$;
SELECT data FROM syncsub_decide('s', 'review', paid('{"euros": 5}'), side_effect => 'tell');
SELECT data FROM syncsub_dcb_decide('[{"tags": ["t"]}]', 'review', paid('{"euros": 6}'), 'c', side_effect => 'tell');
SELECT data FROM syncsub_dcb_decide('[{"tags": ["t"]}]', 'review', paid('{"euros": 6}'), 'c');
SELECT syncsub_execute('s', paid('{"euros": 7}'), side_effect => 'tell');
CALL syncsub_execute_best_effort('s', paid('{"euros": 8}'), side_effect => 'tell');

-- Handlers and filters: live, best effort, caught up, rebuilt either way, and after an erasure.
CALL start_over();
CALL define();
SELECT syncsub_subscribe('p', 'book', filter => $$ (data->'cents')::integer > 100 $$), syncsub_configure('p', '{"reset": "unbook"}');
SELECT syncsub_execute('live', jsonb_build_array(paid('{"euros": 1}'), paid('{"euros": 2}', 'redacted')));
CALL syncsub_execute_best_effort('best effort', jsonb_build_array(paid('{"euros": 1}'), paid('{"euros": 3}')));
SELECT syncsub_import('imported', jsonb_build_array(paid('{"euros": 1}'), paid('{"euros": 4}')));
SELECT syncsub_pause('p'), syncsub_execute('paused', jsonb_build_array(paid('{"euros": 1}'), paid('{"euros": 5}')));
CALL syncsub_catch_up('p');
TABLE booked;
CALL syncsub_rebuild('p', 'unbook_all');
TABLE booked;
CALL syncsub_rebuild('p');
SELECT syncsub_redact(global_position, '{"data": {"euros": 6}}') FROM syncsub_events WHERE id = 'redacted';
TABLE booked;

-- A filter also sees today's shape when it is asked about events without a stream.
SELECT syncsub_dcb_execute(paid('{"euros": 7}', 'streamless')) > 0;
\set VERBOSITY sqlstate
CALL syncsub_rebuild('p');
SELECT syncsub_redact(global_position, '{"data": null}') FROM syncsub_events WHERE id = 'streamless';
\set VERBOSITY terse

-- An array handler in the worker, and a consumer.
CALL start_over();
CALL write_history();
CALL define();
SELECT syncsub_subscribe('p', 'book_all', mode => 'async', replay => true),
       syncsub_subscribe('q', NULL, mode => 'pull', replay => true, filter => $$ data ? 'cents' $$);
SELECT syncsub_wait('p', timeout => '30s');
TABLE booked;
SELECT array_agg(data) FROM syncsub_receive('q');

-- The upcast is called once for each misfit that is read, and for nothing else.
SELECT syncsub_cancel('p'), syncsub_cancel('q');
CREATE FUNCTION loud(data jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN RAISE WARNING 'upcast of %', data; RETURN '{"cents": 9}'; END $$;
CALL define('loud');
SELECT array_agg(data) FROM syncsub_read('s');
SELECT syncsub_execute('s', '[{"type": "Other", "data": 1}, {"type": "Paid", "data": {"cents": 1}}]');
SELECT count(*) FROM syncsub_read_all(types => '{Other}');
SELECT syncsub_stream_version('s');

-- An upcast need not be safe in a parallel query, as one that catches errors is not.
CREATE FUNCTION careful(data jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN RETURN to_cents(data); EXCEPTION WHEN data_exception THEN RETURN NULL; END $$;
CALL define('careful');
BEGIN;
SELECT count(set_config(name, 'on', true)) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SELECT data FROM syncsub_read('s', 0, 1);
SELECT data FROM syncsub_read_all(0, 1);
SELECT data FROM syncsub_dcb_read('[]', 0, 1);
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT data FROM syncsub_read('s', 0, 1) WHERE (SELECT count(*) FROM ledgers) > 0;
COMMIT;

DROP EXTENSION syncsub CASCADE;
DROP ROUTINE write_history, loud, careful;
:drop_payments;
