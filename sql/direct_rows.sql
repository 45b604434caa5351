-- Rows that the owner loads through SQL, as a restore does, count in full.
CREATE EXTENSION syncsub;
PREPARE load AS
INSERT INTO syncsub_events VALUES (7, 's', 1, 'T', NULL, NULL, '{a}', 'id', 'source', NULL, now(), now())
ON CONFLICT DO NOTHING;
EXECUTE load;
EXECUTE load;
SELECT global_position FROM syncsub_dcb_read('[{"tags": ["a"]}]');
SELECT syncsub_dcb_execute('{"type": "T"}') AS next_position;

-- The triggers that see to this fire always, however they are switched.
ALTER TABLE syncsub_events DISABLE TRIGGER ALL;
ALTER TABLE syncsub_events SET (fillfactor = 100), ENABLE TRIGGER syncsub_mirror;
SELECT tgname, tgenabled FROM pg_trigger WHERE tgrelid = 'syncsub_events'::regclass ORDER BY 1;

DROP EXTENSION syncsub;
