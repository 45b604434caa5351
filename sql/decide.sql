-- syncsub_decide reads a stream, calls a decider and writes its events.
CREATE EXTENSION syncsub;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\pset null NULL
\i sql/fixtures/deciders.sql

-- The history is empty for a new stream, and otherwise that stream's events in order.
SELECT stream_version, data FROM syncsub_decide('s', 'recall', '{"type": "C"}');
SELECT stream_id, stream_version, type FROM syncsub_decide('s', 'obey', '[{"type": "A"}, {"type": "B"}]');
SELECT syncsub_execute('other', '{"type": "X"}');
SELECT stream_version, data FROM syncsub_decide('s', 'recall', '{"type": "D"}');

-- after_version shortens the history; NULL is 0.
SELECT stream_version, data FROM syncsub_decide('s', 'recall', '{"type": "E"}', after_version => 2);
SELECT stream_version, data FROM syncsub_decide('s', 'recall', '{"type": "F"}', after_version => 5);
SELECT stream_version, data FROM syncsub_decide('s', 'recall', '{"type": "G"}', after_version => NULL);

-- NULL, an empty array, a refusal and a bad event all store nothing.
CREATE FUNCTION abstain(syncsub_event[], jsonb) RETURNS jsonb LANGUAGE sql AS 'SELECT NULL::jsonb';
SELECT count(*) FROM syncsub_decide('s', 'abstain', '{}');
SELECT count(*) FROM syncsub_decide('s', 'obey', '[]');
SELECT count(*) FROM syncsub_decide('s', 'refuse', '{}');
SELECT count(*) FROM syncsub_decide('s', 'obey', '[{"type": "A"}, {"data": 1}]');
SELECT syncsub_stream_version('s');

-- The events come back as stored.
SELECT e AS returned FROM syncsub_decide('t', 'obey', '{"type": "A", "tags": ["x"], "data": 1}') e \gset
SELECT :'returned' = e::text FROM syncsub_read('t') e;

-- A repeated command_id returns the stored events, and does not decide.
SELECT stream_version, type FROM syncsub_decide('c', 'obey', '[{"type": "A"}, {"type": "B"}]', 'c1');
SELECT stream_version, type FROM syncsub_decide('c', 'obey', '{"type": "C"}', 'c2');
SELECT stream_version, type FROM syncsub_decide('c', 'refuse', '[{"type": "A"}, {"type": "B"}]', 'c1');

-- It cannot be used on another stream, or with ids from the decider.
SELECT type FROM syncsub_decide('d', 'obey', '[{"type": "A"}, {"type": "B"}]', 'c1');
SELECT type FROM syncsub_decide('d', 'obey', '{"type": "A", "id": "mine"}', 'c3');
SELECT id FROM syncsub_decide('d', 'obey', '{"type": "A", "id": "mine"}');

-- A command that stored nothing is decided again.
SELECT count(*) FROM syncsub_decide('d', 'abstain', '{}', 'c4');
SELECT count(*) FROM syncsub_decide('d', 'obey', '{"type": "B"}', 'c4');

-- A decider may append elsewhere, but not to the stream that it decides on.
CREATE FUNCTION meddle(syncsub_event[], jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT syncsub_execute('m', '{"type": "Meddled"}'); SELECT $2
$$;
SELECT type FROM syncsub_decide('m', 'meddle', '{"type": "A"}');
SELECT type FROM syncsub_decide('n', 'meddle', '{"type": "A"}');
SELECT syncsub_stream_version('m');

-- Wrong signatures and missing arguments are refused.
CREATE FUNCTION no_command(syncsub_event[]) RETURNS jsonb LANGUAGE sql AS 'SELECT NULL::jsonb';
CREATE FUNCTION one_event(syncsub_event, jsonb) RETURNS jsonb LANGUAGE sql AS 'SELECT $2';
CREATE FUNCTION gives_text(syncsub_event[], jsonb) RETURNS text LANGUAGE sql AS 'SELECT $2::text';
CREATE FUNCTION gives_set(syncsub_event[], jsonb) RETURNS SETOF jsonb LANGUAGE sql AS 'SELECT $2';
SELECT type FROM syncsub_decide('s', 'no_command', '{"type": "A"}');
SELECT type FROM syncsub_decide('s', 'one_event', '{"type": "A"}');
SELECT type FROM syncsub_decide('s', 'gives_text', '{"type": "A"}');
SELECT type FROM syncsub_decide('s', 'gives_set', '{"type": "A"}');
SELECT type FROM syncsub_decide('s', NULL, '{"type": "A"}');
SELECT type FROM syncsub_decide(NULL, 'obey', '{"type": "A"}');
SELECT type FROM syncsub_decide('s', 'obey', '{"type": "A"}', '');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
