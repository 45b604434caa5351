\echo Use "CREATE EXTENSION syncsub" to load this file. \quit

-- The schema is never spelled out here: not every name can be substituted.

--
-- Events
--

-- The columns keep the default collation, so that a handler's comparison with
-- one of them can use the indexes on the user's own tables.
CREATE TYPE syncsub_event AS (
    global_position bigint,
    stream_id       text,
    stream_version  bigint,
    type            text,
    data            jsonb,
    metadata        jsonb,
    tags            text[],
    id              text,
    source          text,
    subject         text,
    "time"          timestamptz,
    recorded_at     timestamptz
);
COMMENT ON TYPE syncsub_event IS 'an event, as handlers receive it and reads return it';

CREATE TABLE syncsub_events OF syncsub_event (
    type        NOT NULL,
    tags        NOT NULL,
    id          NOT NULL,
    source      NOT NULL,
    "time"      NOT NULL,
    recorded_at NOT NULL,
    PRIMARY KEY (global_position) WITH (fillfactor = 100)
);
COMMENT ON TABLE syncsub_events IS 'all events';
COMMENT ON INDEX syncsub_events_pkey IS 'events in global order';

CREATE UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_id text_pattern_ops, stream_version);
COMMENT ON INDEX syncsub_events_stream IS 'events in stream order';

CREATE FUNCTION syncsub_id_is_generated(id text, global_position bigint, recorded_at timestamptz) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION syncsub_id_is_generated IS 'internal: does the id carry this position and time?';

CREATE UNIQUE INDEX syncsub_events_id ON syncsub_events (id text_pattern_ops, source text_pattern_ops)
    WHERE NOT syncsub_id_is_generated(id, global_position, recorded_at);
COMMENT ON INDEX syncsub_events_id IS 'the ids that writers gave; a generated id is found by its position';

CREATE SEQUENCE syncsub_positions;
COMMENT ON SEQUENCE syncsub_positions IS 'internal: the source of global positions';

CREATE TABLE syncsub_writers (unused boolean PRIMARY KEY);
COMMENT ON TABLE syncsub_writers IS 'internal: always empty; writers share its lock, and subscribing takes it alone';

--
-- Subscriptions
--

CREATE SEQUENCE syncsub_subscription_numbers;
COMMENT ON SEQUENCE syncsub_subscription_numbers IS 'internal: the source of subscription numbers';

CREATE TABLE syncsub_subscriptions (
    id             text COLLATE "C" PRIMARY KEY,
    handler_schema text NOT NULL,
    handler_name   text NOT NULL,
    takes_array    boolean NOT NULL,
    search_path    text NOT NULL,
    types          text[],
    filter         text,
    predicate      text,
    number         bigint NOT NULL DEFAULT nextval('syncsub_subscription_numbers')
);
COMMENT ON TABLE syncsub_subscriptions IS 'the definition of each subscription';
COMMENT ON COLUMN syncsub_subscriptions.predicate IS 'the filter, with its constants fixed';
COMMENT ON COLUMN syncsub_subscriptions.number IS 'unlike the id, never used again';

CREATE FUNCTION syncsub_subscriptions_changed() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_subscriptions_changed IS 'internal: tells every backend to load the subscriptions again';

CREATE TRIGGER syncsub_changed AFTER INSERT OR UPDATE OR DELETE ON syncsub_subscriptions
    FOR EACH ROW EXECUTE FUNCTION syncsub_subscriptions_changed();
ALTER TABLE syncsub_subscriptions ENABLE ALWAYS TRIGGER syncsub_changed;
COMMENT ON TRIGGER syncsub_changed ON syncsub_subscriptions IS 'keeps the backends'' caches current';

--
-- Writing
--

CREATE FUNCTION syncsub_execute(stream_id text, events jsonb, expected_version bigint = NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_execute IS 'appends events to a stream and runs their subscriptions';

CREATE FUNCTION syncsub_last_position() RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_last_position IS 'the position of the last event given to this transaction''s latest call';

--
-- Reading
--

CREATE FUNCTION syncsub_read(stream_id text, after_version bigint = 0, max_count bigint = NULL) RETURNS SETOF syncsub_event
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE ROWS 100;
COMMENT ON FUNCTION syncsub_read IS 'the events of a stream, in order';

CREATE FUNCTION syncsub_stream_version(stream_id text) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION syncsub_stream_version IS 'the version of a stream; 0 if it does not exist';

--
-- Subscribing
--

CREATE FUNCTION syncsub_subscribe(
    id text, handler regproc, types text[] = NULL, filter text = NULL, replace boolean = false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_subscribe IS 'declares a handler for matching events';

--
-- Dumps and rights: all of the above is dumped, and PUBLIC gets none of it.
--

DO $$
DECLARE
    member record;
BEGIN
    FOR member IN
        SELECT d.objid, o.type, o.identity
        FROM pg_catalog.pg_depend d
        JOIN pg_catalog.pg_extension e ON e.oid = d.refobjid
        CROSS JOIN pg_catalog.pg_identify_object(d.classid, d.objid, 0) o
        WHERE d.deptype = 'e' AND e.extname = 'syncsub' AND d.refclassid = 'pg_catalog.pg_extension'::regclass::oid
    LOOP
        IF member.type IN ('table', 'sequence') THEN
            PERFORM pg_catalog.pg_extension_config_dump(member.objid, '');
        END IF;
        IF member.type IN ('table', 'sequence', 'view') THEN
            EXECUTE 'REVOKE ALL ON ' || member.identity || ' FROM PUBLIC';
        ELSIF member.type IN ('function', 'procedure') THEN
            EXECUTE 'REVOKE ALL ON ROUTINE ' || member.identity || ' FROM PUBLIC';
        END IF;
    END LOOP;
END
$$;
REVOKE ALL ON TYPE syncsub_event FROM PUBLIC;
