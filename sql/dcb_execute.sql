-- syncsub_dcb_execute appends without a stream, unless a later event matches.
CREATE EXTENSION syncsub;
\set VERBOSITY sqlstate
\pset format unaligned
\pset tuples_only on
\pset null NULL

SELECT syncsub_dcb_execute('[{"type": "A", "tags": ["x"]}, {"type": "B", "tags": ["y"]}]', '[]');
SELECT global_position, stream_id, stream_version, type FROM syncsub_events ORDER BY 1;

-- Only a match after after_position fails the call; NULL is 0.
SELECT syncsub_dcb_execute('{"type": "C"}', '[{"tags": ["x"]}]');
SELECT syncsub_dcb_execute('{"type": "C"}', '[{"tags": ["x"]}]', NULL);
SELECT syncsub_dcb_execute('{"type": "C"}', '[{"types": ["B"]}]', 1);
SELECT syncsub_dcb_execute('{"type": "C"}', '[]', 1);
SELECT syncsub_dcb_execute('{"type": "D"}', '[{"tags": ["x"]}]', 1) > 2;
SELECT syncsub_dcb_execute('{"type": "E"}', '[{"tags": ["x", "y"]}, {"types": ["A"], "tags": ["y"]}]') > 2;
SELECT array_agg(type ORDER BY global_position) FROM syncsub_events;

-- A stream event counts only if it has a tag. A condition on its type alone is
-- refused otherwise.
SELECT max(global_position) AS before FROM syncsub_events \gset
SELECT syncsub_execute('s', '{"type": "Plain"}');
SELECT syncsub_dcb_execute('{"type": "F"}', '[]', :before) > :before;
SELECT syncsub_dcb_execute('{"type": "F"}', '[{"types": ["Plain"]}]');
SELECT syncsub_execute('s', '{"type": "Tagged", "tags": ["z"]}');
SELECT syncsub_dcb_execute('{"type": "F"}', '[{"types": ["Tagged"]}]');

-- So do the transaction's own events, until they are rolled back.
BEGIN;
SELECT syncsub_dcb_execute('{"type": "Own"}') = syncsub_last_position();
SELECT type FROM syncsub_dcb_read('[{"types": ["Own"]}]');
SELECT syncsub_dcb_execute('{"type": "G"}', '[{"types": ["Own"]}]');
ROLLBACK;
SELECT syncsub_dcb_execute('{"type": "G"}', '[{"types": ["Own"]}]') > 2;

-- A retry returns the first result, whatever its condition says. Other reuse of an id fails.
SELECT syncsub_dcb_execute('{"type": "R", "id": "r"}', '[{"types": ["R"]}]') AS first \gset
SELECT syncsub_dcb_execute('{"type": "R", "id": "r"}', '[{"types": ["R"]}]') = :first;
SELECT syncsub_dcb_execute('{"type": "S", "id": "r"}');
SELECT syncsub_execute('s', '{"type": "R", "id": "r"}');

-- It needs at least one event.
SELECT syncsub_dcb_execute('[]');
SELECT syncsub_dcb_execute(NULL);

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
