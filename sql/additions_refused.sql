-- What would open the data after a restore, or break appends, cannot be added
-- to the extension's tables.
CREATE EXTENSION syncsub;
\set SHOW_CONTEXT never
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';

CREATE POLICY tenant ON syncsub_events USING (stream_id LIKE current_user || '/%');
\echo :SQLSTATE
\set VERBOSITY sqlstate
CREATE POLICY tenant ON syncsub_subscriptions USING (true);
ALTER TABLE syncsub_events ENABLE ROW LEVEL SECURITY;
ALTER TABLE syncsub_events FORCE ROW LEVEL SECURITY;
ALTER TABLE syncsub_events ADD CHECK (true), ENABLE ROW LEVEL SECURITY;

CREATE UNIQUE INDEX ON syncsub_events (subject);
CREATE UNIQUE INDEX CONCURRENTLY ON syncsub_events (subject);
ALTER TABLE syncsub_events ADD UNIQUE (subject);
ALTER TABLE syncsub_events ADD EXCLUDE (subject WITH =);

CREATE TRIGGER early BEFORE INSERT ON syncsub_events FOR EACH ROW EXECUTE FUNCTION pass();
CREATE TRIGGER early BEFORE UPDATE ON syncsub_events FOR EACH ROW EXECUTE FUNCTION pass();
CREATE TRIGGER early BEFORE INSERT ON syncsub_events FOR EACH STATEMENT EXECUTE FUNCTION pass();
CREATE RULE keep AS ON DELETE TO syncsub_events DO INSTEAD NOTHING;

ALTER TABLE syncsub_subscriptions ADD COLUMN note text;
ALTER TABLE syncsub_events SET UNLOGGED;

-- Migration tools often run with triggers switched off.
SET session_replication_role = replica;
ALTER TABLE syncsub_events ENABLE ROW LEVEL SECURITY;
RESET session_replication_role;

-- Nothing was left behind, not even an invalid index.
SELECT relrowsecurity, relforcerowsecurity, relhasrules, relchecks,
       (SELECT count(*) FROM pg_index WHERE indrelid = c.oid) AS indexes
FROM pg_class c WHERE oid = 'syncsub_events'::regclass;
SELECT syncsub_execute('s', '{"type": "T"}');

-- A user's table is not the extension's business, whatever its name.
CREATE SCHEMA mine;
CREATE TABLE mine.syncsub_events OF syncsub_event;
CREATE UNIQUE INDEX ON mine.syncsub_events (subject);
ALTER TABLE mine.syncsub_events ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant ON mine.syncsub_events USING (true);
CREATE TRIGGER early BEFORE INSERT ON mine.syncsub_events FOR EACH ROW EXECUTE FUNCTION pass();
SET client_min_messages = warning;
ALTER TABLE IF EXISTS mine.absent ENABLE ROW LEVEL SECURITY;

DROP SCHEMA mine CASCADE;
DROP EXTENSION syncsub;
DROP FUNCTION pass;
