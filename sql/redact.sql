-- syncsub_redact rewrites parts of one event in place.
CREATE EXTENSION syncsub;
SELECT syncsub_execute('user-1', '[
  {"type": "Joined", "id": "j", "data": {"name": "N"}, "metadata": {"ip": "I"}, "subject": "S", "tags": ["old", "kept"]},
  {"type": "Left", "data": 2}]');
CREATE FUNCTION announce(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'handled %', e.type; END $$;
SELECT syncsub_subscribe('announce', 'announce', required => true);
CREATE TABLE original AS TABLE syncsub_events;
CREATE VIEW parts AS SELECT type, data, metadata, subject, tags FROM syncsub_read('user-1');
\pset null NULL

-- A given key is replaced whole, the others stay, and no handler is called.
SELECT syncsub_redact(1, '{"data": {"erased": true}, "subject": "anonymous"}');
TABLE parts;

-- Boundaries follow the new tags.
CREATE VIEW matches AS
SELECT tag, ARRAY(SELECT type FROM syncsub_dcb_read(format('[{"tags": ["%s"]}]', tag)::jsonb)) AS types
FROM unnest('{old, kept, new}'::text[]) tag;
SELECT syncsub_redact(1, '{"tags": ["kept", "new"]}'), syncsub_redact(2, '{"tags": ["new"]}');
TABLE matches;
\set VERBOSITY sqlstate
SELECT syncsub_dcb_execute('{"type": "Refused"}', '[{"tags": ["new"]}]', 1);
\set VERBOSITY default
SELECT syncsub_dcb_execute('{"type": "Free", "tags": ["old"]}', '[{"tags": ["old"]}]');

-- A rollback brings everything back.
BEGIN;
SELECT syncsub_redact(1, '{"tags": ["old"]}');
ROLLBACK;
TABLE matches;

-- Null removes. With its last tag, a stream's event leaves all boundaries; one
-- without a stream still takes part.
SELECT syncsub_redact(1, '{"data": null, "metadata": null, "subject": null, "tags": null}');
SELECT syncsub_redact(3, '{"tags": []}');
TABLE parts;
SELECT type FROM syncsub_dcb_read('[]');

-- No other column has changed, and the stream goes on.
SELECT count(*) FROM original JOIN syncsub_events
USING (global_position, stream_id, stream_version, type, id, source, time, recorded_at);
SELECT syncsub_execute('user-1', '{"type": "Returned"}', 2);

-- An unknown position is no error.
SELECT syncsub_redact(99, '{"data": null}');

-- The id stays taken, so a late retry cannot bring the data back.
\set VERBOSITY sqlstate
SELECT syncsub_execute('user-1', '{"type": "Joined", "id": "j", "data": {"name": "N"}, "tags": ["old", "kept"]}');

-- The changes are checked as an event's keys are.
SELECT syncsub_redact(NULL, '{"data": null}');
SELECT syncsub_redact(2, NULL);
SELECT syncsub_redact(2, '{}');
SELECT syncsub_redact(2, '["data"]');
SELECT syncsub_redact(2, '{"type": "Other"}');
SELECT syncsub_redact(2, '{"metadata": 1}');
SELECT syncsub_redact(2, '{"subject": ""}');
SELECT syncsub_redact(2, '{"tags": [null]}');
SELECT syncsub_redact(2, jsonb_build_object('tags', ARRAY[repeat('x', 1001)]));

SET client_min_messages = warning;
DROP TABLE original;
DROP EXTENSION syncsub CASCADE;
