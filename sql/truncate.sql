-- syncsub_truncate removes all events and keeps the subscriptions.
CREATE EXTENSION syncsub;
CREATE FUNCTION announce(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'handled % at version %', e.type, e.stream_version; END $$;
SELECT syncsub_subscribe('running', 'announce'), syncsub_subscribe('paused', 'announce'), syncsub_pause('paused');
SELECT syncsub_execute('s', '{"type": "First", "id": "1", "tags": ["t"]}');

BEGIN;
SELECT syncsub_truncate();
ROLLBACK;
SELECT count(*) FROM syncsub_events;

SELECT syncsub_truncate();
SELECT count(*) FROM syncsub_events;
SELECT id, state, missed FROM syncsub_status ORDER BY id;

-- Boundaries, ids and versions start afresh. Positions go on, so a consumer's
-- checkpoint stays valid.
SELECT syncsub_dcb_execute('{"type": "Free"}', '[{"tags": ["t"]}]');
SELECT syncsub_execute('s', '{"type": "Second", "id": "1"}', 0);
SELECT type FROM syncsub_read_all(1);

-- It can follow writes of its own transaction.
BEGIN;
SELECT syncsub_execute('s', '{"type": "Brief"}');
SELECT syncsub_truncate();
SELECT syncsub_execute('s', '{"type": "Last"}', 0);
COMMIT;
SELECT type FROM syncsub_events;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
