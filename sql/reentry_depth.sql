-- A chain of events ends at syncsub.max_depth. A direct call's have depth 0.
CREATE EXTENSION syncsub;
CREATE FUNCTION count_down(e syncsub_event) RETURNS bigint LANGUAGE sql
RETURN syncsub_execute(e.stream_id, jsonb_build_object('type', 'Count', 'data', e.data::int - 1));
SELECT syncsub_subscribe('count_down', 'count_down', '{Count}', 'data::int > 0');
SHOW syncsub.max_depth;

-- Depth 32 is allowed, and 33 is not.
\set VERBOSITY sqlstate
SELECT syncsub_execute('32', '{"type": "Count", "data": 32}');
SELECT syncsub_execute('33', '{"type": "Count", "data": 33}');

-- The limit is a setting. It bounds each chain, not their number.
SET syncsub.max_depth = 1;
SELECT syncsub_execute('wide', jsonb_agg('{"type": "Count", "data": 1}'::jsonb)) FROM generate_series(1, 50);
SELECT syncsub_execute('deep', '{"type": "Count", "data": 2}');
RESET syncsub.max_depth;

-- The error names the subscriptions in the loop, and no bystander.
CREATE FUNCTION answer(e syncsub_event) RETURNS bigint LANGUAGE sql
RETURN syncsub_execute(e.stream_id, jsonb_build_object('type', translate(e.type, 'io', 'oi')));
CREATE FUNCTION ignore(syncsub_event) RETURNS void LANGUAGE sql AS '';
SELECT syncsub_subscribe('on_ping', 'answer', '{Ping}'), syncsub_subscribe('on_pong', 'answer', '{Pong}'),
       syncsub_subscribe('bystander', 'ignore');
\set VERBOSITY default
\set SHOW_CONTEXT never
SELECT syncsub_execute('endless', '{"type": "Ping"}');
\echo :SQLSTATE

SELECT stream_id, count(*) FROM syncsub_events GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
