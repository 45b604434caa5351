-- A stream write without tags has nothing to do with boundaries.
CREATE EXTENSION syncsub;
CREATE VIEW key_locks AS
SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation = 'syncsub_keys'::regclass;
BEGIN;
SELECT syncsub_execute('s', '[{"type": "T"}, {"type": "T", "tags": []}]');
TABLE key_locks;
SELECT syncsub_execute('s', '{"type": "T", "tags": ["a"]}');
TABLE key_locks;
COMMIT;

DROP VIEW key_locks;
DROP EXTENSION syncsub;
