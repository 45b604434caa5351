-- syncsub_delete_stream removes a stream as if it had never been written.
CREATE EXTENSION syncsub;
SELECT syncsub_execute('a', '[{"type": "A1", "id": "1", "tags": ["t"]}, {"type": "A2"}]');
SELECT syncsub_execute('ab', '{"type": "B1", "tags": ["t"]}');
CREATE FUNCTION announce(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE 'handled % at version %', e.type, e.stream_version; END $$;
SELECT syncsub_subscribe('announce', 'announce', required => true);
CREATE VIEW store AS SELECT
  syncsub_stream_version('a') AS version,
  ARRAY(SELECT type FROM syncsub_read_all()) AS feed,
  ARRAY(SELECT type FROM syncsub_dcb_read('[{"tags": ["t"]}]')) AS boundary;

-- A rollback brings it back.
BEGIN;
SELECT syncsub_delete_stream('a');
ROLLBACK;
TABLE store;

-- It counts the events, calls no handler and leaves other streams alone.
SELECT syncsub_delete_stream('a');
TABLE store;
SELECT syncsub_delete_stream('a'), syncsub_delete_stream('a%');

-- The stream starts again at version 1, with its ids free, at new positions.
\set VERBOSITY sqlstate
SELECT syncsub_execute('a', '{"type": "Stale"}', 2);
\set VERBOSITY default
SELECT syncsub_execute('a', '{"type": "Again", "id": "1"}', 0);
TABLE store;

-- One transaction may write, delete and write, also under a fixed snapshot.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT syncsub_execute('a', '{"type": "Brief"}');
SELECT syncsub_delete_stream('a');
SELECT syncsub_execute('a', '{"type": "Last", "id": "1"}', 0);
COMMIT;
TABLE store;

\set VERBOSITY sqlstate
SELECT syncsub_delete_stream(NULL);
SELECT syncsub_delete_stream('');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
