-- syncsub_last_position() belongs to the transaction's latest call.
CREATE EXTENSION syncsub;
\pset null (null)
CREATE VIEW last AS
SELECT p IS NOT NULL AS known, type
FROM syncsub_last_position() p LEFT JOIN syncsub_events ON global_position = p;

-- It is the position of the call's last event, until the transaction ends.
TABLE last;
BEGIN;
SELECT syncsub_execute('a', '[{"type": "First"}, {"type": "Second"}]');
TABLE last;
SELECT syncsub_execute('b', '{"type": "Third"}');
TABLE last;
COMMIT;
TABLE last;

-- A call that was rolled back does not count; a released one does.
BEGIN;
SELECT syncsub_execute('a', '{"type": "Kept"}');
SAVEPOINT outer_point;
SAVEPOINT inner_point;
SELECT syncsub_execute('a', '{"type": "Released"}');
RELEASE inner_point;
TABLE last;
ROLLBACK TO outer_point;
TABLE last;

-- A call without events has no last event.
SELECT syncsub_execute('a', '[]');
TABLE last;
ROLLBACK;
TABLE last;

-- A handler sees its own nested call, and the caller still sees the outer one.
CREATE FUNCTION follow(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM syncsub_execute(e.stream_id, '{"type": "Nested"}');
  RAISE NOTICE 'in the handler: %', (SELECT type FROM last);
END $$;
SELECT syncsub_subscribe('follow', 'follow', '{Outer}');
BEGIN;
SELECT syncsub_execute('c', '{"type": "Outer"}');
TABLE last;
COMMIT;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
