-- Rows that the owner loads through SQL, as a restore does, count in full.
CREATE EXTENSION syncsub;
PREPARE load AS
INSERT INTO syncsub_events VALUES (7, 's', 1, 'T', NULL, NULL, '{a}', 'id', 'source', NULL, now(), now())
ON CONFLICT DO NOTHING;
EXECUTE load;
EXECUTE load;
SELECT global_position FROM syncsub_dcb_read('[{"tags": ["a"]}]');
SELECT syncsub_dcb_execute('{"type": "T"}') AS next_position;

-- A row is refused where readers may have passed, and else counts as imported.
CREATE FUNCTION ignore(syncsub_event) RETURNS integer RETURN 1;
SELECT syncsub_subscribe('plain', 'ignore', types => '{T}'),
       syncsub_subscribe('guard', 'ignore', types => '{Guarded}', required => true);
PREPARE load_at (bigint, text) AS
INSERT INTO syncsub_events VALUES ($1, 's' || $1, 1, $2, NULL, NULL, '{}', $1, 'source', NULL, now(), now());
EXECUTE load_at(6, 'T');
EXECUTE load_at(9, 'T');
EXECUTE load_at(10, 'Guarded');
SELECT subscription_id, global_position, reason FROM syncsub_missed;

-- No checkpoint follows a sequence that is set to its end, so that can be undone.
SELECT syncsub_subscribe('later', 'ignore', mode => 'async');
SELECT setval('syncsub_positions', 9223372036854775807) > 0 AS moved;
SELECT syncsub_execute('s', '{"type": "T"}');
SELECT syncsub_head();
SELECT setval('syncsub_positions', 1);
SELECT syncsub_dcb_execute('{"type": "T"}') AS next_position;

ALTER TABLE syncsub_events ALTER data SET STORAGE PLAIN;

-- The triggers that see to this fire always, however they are switched.
ALTER TABLE syncsub_events DISABLE TRIGGER ALL;
ALTER TABLE syncsub_events SET (fillfactor = 100), ENABLE TRIGGER syncsub_mirror;
SELECT tgname, tgenabled FROM pg_trigger WHERE tgrelid = 'syncsub_events'::regclass ORDER BY 1;

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
