-- What a handler does to its surroundings does not harm the write.
CREATE EXTENSION syncsub;
\set VERBOSITY terse

-- A handler's own SET works as in any function, and leaks no one else's path.
CREATE SCHEMA other;
CREATE FUNCTION sets_path(syncsub_event) RETURNS void LANGUAGE sql AS 'SET search_path = public';
CREATE FUNCTION shows_path(syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE NOTICE '%', current_setting('search_path'); END $$;
SELECT syncsub_subscribe('a', 'sets_path', '{Path}');
SET search_path = other, public;
SELECT syncsub_subscribe('b', 'shows_path', '{Path}');
RESET search_path;
SELECT syncsub_execute('s', '{"type": "Path"}');
SHOW search_path;

-- The events cannot be truncated from under the call.
CREATE FUNCTION truncates(syncsub_event) RETURNS void LANGUAGE sql AS 'TRUNCATE syncsub_events';
SELECT syncsub_subscribe('c', 'truncates', '{Truncate}');
SELECT syncsub_execute('s', '{"type": "Truncate"}');

-- A handler that its owner could not call is refused at once.
CREATE ROLE regress_owner;
GRANT SELECT ON syncsub_events TO regress_owner;
ALTER FUNCTION truncates SET SCHEMA other;
ALTER FUNCTION other.truncates OWNER TO regress_owner;
SELECT syncsub_subscribe('d', 'other.truncates');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP SCHEMA other;
DROP ROLE regress_owner;
