-- A command_id is repeated only by an equal command, with an equal query.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/deciders.sql

-- "repeat_command" has the decider "refuse", so it returns events only if they were stored before.
CREATE FUNCTION repeat_command(id text, command jsonb, query jsonb = NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE WHEN query IS NULL THEN ARRAY(SELECT type FROM syncsub_decide('s', 'refuse', command, id))
              ELSE ARRAY(SELECT type FROM syncsub_dcb_decide(query, 'refuse', command, id)) END;
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;

-- The order of keys and the spelling of a number make no difference. All else does.
SELECT type FROM syncsub_decide('s', 'obey', '{"type": "A", "data": [10, "x", null]}', 'one');
SELECT command, repeat_command('one', command::jsonb) FROM (VALUES
  ('{"data": [10.0, "\u0078", null], "type": "A"}'),
  ('{"type": "A", "data": [1e1, "x", null]}'),
  ('{"type": "A", "data": [1, "x", null]}'),
  ('{"type": "A", "data": ["10", "x", null]}'),
  ('{"type": "A", "data": ["x", 10, null]}'),
  ('{"type": "A", "data": [[10], "x", null]}'),
  ('{"type": "A", "data": [10, "x"]}'),
  ('[{"type": "A", "data": [10, "x", null]}]')) AS commands (command);

-- The error says that the first command was stored.
\set VERBOSITY default
SELECT type FROM syncsub_decide('s', 'obey', '{"type": "B"}', 'one');
\set VERBOSITY sqlstate

-- A query is a set of items, and an item has sets of types and tags.
SELECT type FROM syncsub_dcb_decide('[{"types": ["P", "Q"], "tags": ["x", "y"]}, {"tags": ["z"]}]', 'obey', '{"type": "P"}', 'two');
SELECT query, repeat_command('two', '{"type": "P"}', query::jsonb) FROM (VALUES
  ('[{"tags": ["z"]}, {"tags": ["y", "x", "x"], "types": ["Q", "P"]}, {"tags": ["z"]}]'),
  ('[{"types": ["P", "Q"], "tags": ["x", "y"]}]'),
  ('[{"types": ["P", "Q"], "tags": ["x", "y"]}, {"types": ["z"]}]'),
  ('[{"types": ["P", "Q"], "tags": ["x", "z"]}, {"tags": ["y"]}]'),
  ('[{"types": ["P", "Q"], "tags": ["xy"]}, {"tags": ["z"]}]'),
  ('[]')) AS queries (query);
SELECT repeat_command('two', '{"type": "Q"}', '[{"types": ["P", "Q"], "tags": ["x", "y"]}, {"tags": ["z"]}]');

-- Redacting any of a command's events erases its fingerprint, and no other. Any command
-- on the same stream is then taken for a repeat.
SELECT max(global_position) AS second FROM syncsub_decide('s', 'obey', '[{"type": "B"}, {"type": "C", "data": "secret"}]', 'three') \gset
SELECT type FROM syncsub_decide('s', 'obey', '{"type": "D"}', 'four');
SELECT syncsub_execute('s', '{"type": "Plain"}'), syncsub_redact(syncsub_last_position(), '{"data": null}');
SELECT repeat_command('three', '{}');
SELECT syncsub_redact(:second, '{"data": null}');
SELECT repeat_command('one', '{}'), repeat_command('three', '{}'), repeat_command('four', '{}');
SELECT type FROM syncsub_decide('other', 'refuse', '{}', 'three');

-- Deleting the stream frees the id, and leaves only the fingerprint of the command without a stream.
CREATE TABLE exported AS
SELECT jsonb_agg(jsonb_build_object('type', type, 'id', id, 'source', source) ORDER BY stream_version) AS events
FROM syncsub_read('s', 1) WHERE type <> 'Plain';
SELECT syncsub_delete_stream('s');
SELECT count(*) FROM syncsub_commands;
SELECT type FROM syncsub_decide('s', 'obey', '{"type": "E"}', 'one');
SELECT repeat_command('one', '{"type": "E"}'), repeat_command('one', '{"type": "A", "data": [10, "x", null]}');

-- An imported command has no fingerprint.
SELECT syncsub_import('s', events) FROM exported;
SELECT repeat_command('three', '{}'), repeat_command('four', '{}');

DROP EXTENSION syncsub CASCADE;
DROP TABLE exported;
DROP FUNCTION repeat_command;
