\echo Use "ALTER EXTENSION syncsub UPDATE" to load this file. \quit

-- This must leave the same objects as syncsub.sql creates. Users' views and
-- functions may depend on any released object, so those are only ever altered.

-- Wait for batches and writers, in the order in which those take their locks.
LOCK syncsub_progress, syncsub_writers, syncsub_subscriptions, syncsub_events;

-- The library would run these triggers on a schema that is half updated.
DROP TRIGGER syncsub_mirror ON syncsub_events;
DROP TRIGGER syncsub_mirror ON syncsub_keys;
DROP TRIGGER syncsub_mirror ON syncsub_subscriptions;
DROP TRIGGER syncsub_mirror ON syncsub_progress;
DROP TRIGGER syncsub_mirror_truncate ON syncsub_events;

--
-- Tables
--

-- The old library checks no version. It looks for this index by name, so it can
-- neither write nor erase once the name has changed.
ALTER INDEX syncsub_keys_pkey RENAME TO syncsub_keys_by_key;

ALTER TABLE syncsub_progress
    ADD attempts bigint NOT NULL DEFAULT 0,
    ADD retry_at timestamptz;

--
-- Changes to the tables that are made through SQL
--

COMMENT ON FUNCTION syncsub_mirror IS 'internal: keeps syncsub_keys in step with a row of syncsub_events';

-- The first new function shows whether this session has the new library.
DO $$
BEGIN
    CREATE FUNCTION syncsub_mirror_truncate() RETURNS trigger
        AS 'MODULE_PATHNAME' LANGUAGE c;
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this session has the old library of syncsub loaded',
        HINT = 'Run the update in a new session. If syncsub is in shared_preload_libraries, restart the server first.';
END
$$;
COMMENT ON FUNCTION syncsub_mirror_truncate IS 'internal: empties syncsub_keys when the events are truncated';

CREATE FUNCTION syncsub_skip() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_skip IS 'internal: ignores a change to a row that is derived from events';

CREATE FUNCTION syncsub_advance() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_advance IS 'internal: moves a sequence on to the position or number in a row';

CREATE FUNCTION syncsub_invalidate() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_invalidate IS 'internal: makes every session read the table again';

-- Each trigger is named for its function, and fires for logical replication too.
DO $$
DECLARE
    t record;
BEGIN
    FOR t IN SELECT * FROM (VALUES
        ('syncsub_advance',         'syncsub_events',        'BEFORE INSERT OR UPDATE',           'ROW'),
        ('syncsub_advance',         'syncsub_subscriptions', 'BEFORE INSERT OR UPDATE',           'ROW'),
        ('syncsub_advance',         'syncsub_progress',      'BEFORE INSERT OR UPDATE',           'ROW'),
        ('syncsub_invalidate',      'syncsub_subscriptions', 'BEFORE INSERT OR UPDATE OR DELETE', 'ROW'),
        ('syncsub_mirror',          'syncsub_events',        'BEFORE INSERT OR UPDATE OR DELETE', 'ROW'),
        ('syncsub_mirror_truncate', 'syncsub_events',        'AFTER TRUNCATE',                    'STATEMENT'),
        ('syncsub_skip',            'syncsub_keys',          'BEFORE INSERT OR UPDATE OR DELETE', 'ROW')
    ) AS triggers (name, on_table, fired, for_each) LOOP
        EXECUTE pg_catalog.format(
            'CREATE TRIGGER %1$I %3$s ON %2$I FOR EACH %4$s EXECUTE FUNCTION %1$I();
             ALTER TABLE %2$I ENABLE ALWAYS TRIGGER %1$I;
             COMMENT ON TRIGGER %1$I ON %2$I IS ''internal: follows changes that are made through SQL''',
            VARIADIC ARRAY[t.name, t.on_table, t.fired, t.for_each]);
    END LOOP;
END
$$;

--
-- Dumps and rights
--

-- Only new objects may be named here. PostgreSQL takes the privileges that an
-- object has after a GRANT or REVOKE in this script for its initial ones, and
-- leaves those out of dumps.
REVOKE ALL ON FUNCTION syncsub_mirror_truncate, syncsub_skip, syncsub_advance, syncsub_invalidate FROM PUBLIC;
