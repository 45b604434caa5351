-- syncsub_dcb_decide decides on the events that match a query.
CREATE EXTENSION syncsub;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\pset null NULL
\i sql/fixtures/deciders.sql

-- The history is the matching events in order, and the new ones have no stream.
SELECT stream_id, stream_version, data FROM syncsub_dcb_decide('[{"tags": ["x"]}]', 'recall', '{"type": "C", "tags": ["x"]}');
SELECT syncsub_execute('s', '[{"type": "B", "tags": ["x"]}, {"type": "Untagged"}, {"type": "A", "tags": ["y"]}]');
SELECT data FROM syncsub_dcb_decide('[{"tags": ["x"]}]', 'recall', '{"type": "D"}');
SELECT data FROM syncsub_dcb_decide('[{"types": ["A"]}, {"tags": ["x"]}]', 'recall', '{"type": "E"}');
SELECT data FROM syncsub_dcb_decide('[]', 'recall', '{"type": "F"}');

-- No events, a refusal and a bad query store nothing.
SELECT count(*) FROM syncsub_dcb_decide('[]', 'obey', '[]');
SELECT count(*) FROM syncsub_dcb_decide('[]', 'refuse', '{}');
SELECT count(*) FROM syncsub_dcb_decide('{"tags": ["x"]}', 'obey', '{"type": "A"}');
SELECT count(*) FROM syncsub_dcb_decide(NULL, 'obey', '{"type": "A"}');
SELECT count(*) FROM syncsub_events;

-- A command_id decides once, is not for a stream as well, and excludes ids from the decider.
SELECT type FROM syncsub_dcb_decide('[]', 'obey', '[{"type": "G"}, {"type": "H"}]', 'c1');
SELECT type FROM syncsub_dcb_decide('[]', 'refuse', '[{"type": "G"}, {"type": "H"}]', 'c1');
SELECT type FROM syncsub_decide('s', 'obey', '[{"type": "G"}, {"type": "H"}]', 'c1');
SELECT type FROM syncsub_dcb_decide('[]', 'obey', '{"type": "G", "id": "mine"}', 'c2');

-- A decider may append outside its boundary, but not inside it.
CREATE FUNCTION meddle(syncsub_event[], jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT syncsub_dcb_execute('{"type": "Meddled"}'); SELECT $2
$$;
SELECT type FROM syncsub_dcb_decide('[{"types": ["Meddled"]}]', 'meddle', '{"type": "A"}');
SELECT type FROM syncsub_dcb_decide('[{"tags": ["x"]}]', 'meddle', '{"type": "A"}');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
