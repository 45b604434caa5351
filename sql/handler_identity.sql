-- A handler runs as its owner, under the subscriber's search_path.
CREATE EXTENSION syncsub;
CREATE ROLE regress_owner;
CREATE ROLE regress_heir;
CREATE ROLE regress_writer;
GRANT SELECT ON syncsub_events TO regress_owner, regress_heir;
GRANT EXECUTE ON FUNCTION syncsub_execute TO regress_writer;
GRANT USAGE ON TYPE syncsub_event TO regress_owner, regress_heir, regress_writer;
CREATE SCHEMA app AUTHORIZATION regress_owner;
CREATE SCHEMA decoy AUTHORIZATION regress_writer;

SET ROLE regress_owner;
CREATE TABLE app.log (who name, path text, label text);
CREATE FUNCTION app.label() RETURNS text LANGUAGE sql RETURN 'genuine';
CREATE FUNCTION app.handle(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO log VALUES (current_user, current_setting('search_path'), label());
  IF e.type = 'Fail' THEN RAISE 'failed'; END IF;
  IF e.type = 'Escape' THEN RESET ROLE; END IF;
END $$;
RESET ROLE;
SET search_path = app, public;
SELECT syncsub_subscribe('log', 'handle', filter => $$type <> 'Ignored'$$);
\c

-- The writer has no rights on the projection, and puts namesakes of what the
-- handler, the filter and the extension use first in its path.
SET ROLE regress_writer;
CREATE TEMP TABLE log (who name, path text, label text);
CREATE TEMP TABLE syncsub_events (LIKE log);
CREATE TEMP TABLE syncsub_subscriptions (LIKE log);
CREATE FUNCTION decoy.label() RETURNS text LANGUAGE sql RETURN 'decoy';
CREATE FUNCTION decoy.handle(syncsub_event) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION decoy.never(text, text) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN false;
CREATE OPERATOR decoy.<> (function = decoy.never, leftarg = text, rightarg = text);
CREATE OPERATOR decoy.= (function = decoy.never, leftarg = text, rightarg = text);
SET search_path = pg_temp, decoy, pg_catalog, public;

-- The writer is itself again after the call, whether or not it failed.
\set VERBOSITY sqlstate
BEGIN;
SELECT syncsub_execute('s', '{"type": "T"}');
SELECT current_user, current_setting('search_path');
SAVEPOINT s;
SELECT syncsub_execute('s', '{"type": "Fail"}');
ROLLBACK TO s;
SELECT current_user, current_setting('search_path');
COMMIT;

-- A handler cannot drop back to the session's user.
SELECT syncsub_execute('s', '{"type": "Escape"}');

-- None of the namesakes was used, nor is one by a read.
RESET ROLE;
TABLE app.log;
SELECT count(*) FROM pg_temp.log;
SELECT type, syncsub_stream_version('s') FROM syncsub_read('s');
RESET search_path;
DISCARD TEMP;

-- A change of owner applies to the next write.
GRANT USAGE ON SCHEMA app TO regress_heir;
GRANT INSERT ON app.log TO regress_heir;
ALTER FUNCTION app.handle OWNER TO regress_heir;
SELECT syncsub_execute('s', '{"type": "T"}');
SELECT who FROM app.log ORDER BY who;

-- The subscriber needs the owner's privileges.
GRANT EXECUTE ON FUNCTION syncsub_subscribe TO regress_owner;
SET ROLE regress_owner;
SELECT syncsub_subscribe('second', 'app.handle');
RESET ROLE;
GRANT regress_heir TO regress_owner;
SET ROLE regress_owner;
SELECT syncsub_subscribe('second', 'app.handle');
RESET ROLE;

-- The owner must be able to read events.
SELECT syncsub_subscribe('third', 'decoy.handle');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP OWNED BY regress_owner, regress_heir, regress_writer CASCADE;
DROP ROLE regress_owner, regress_heir, regress_writer;
