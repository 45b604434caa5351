\echo Use "CREATE EXTENSION syncsub" to load this file. \quit

-- The schema is never spelled out here: not every name can be substituted. So it is
-- on the search path, and users may have put namesakes of built-in functions and
-- operators there. Each call must either be qualified or match its types exactly.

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

-- With pglz, compressing a large payload costs more than all the rest of a write.
DO $$
BEGIN
    IF (SELECT 'lz4' = ANY (enumvals) FROM pg_catalog.pg_settings WHERE name = 'default_toast_compression') THEN
        ALTER TABLE syncsub_events ALTER data SET COMPRESSION lz4, ALTER metadata SET COMPRESSION lz4;
    END IF;
END
$$;

CREATE UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_id text_pattern_ops, stream_version);
COMMENT ON INDEX syncsub_events_stream IS 'events in stream order';

CREATE FUNCTION syncsub_id_is_generated(id text, global_position bigint, recorded_at timestamptz) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION syncsub_id_is_generated(text, bigint, timestamptz)
    IS 'internal: does the id carry this position and time?';

CREATE UNIQUE INDEX syncsub_events_id ON syncsub_events (id text_pattern_ops, source text_pattern_ops)
    WHERE NOT syncsub_id_is_generated(id, global_position, recorded_at);
COMMENT ON INDEX syncsub_events_id IS 'the ids that writers gave; a generated id is found by its position';

CREATE TABLE syncsub_keys (
    key             text COLLATE "C",
    global_position bigint,
    CONSTRAINT syncsub_keys_by_key PRIMARY KEY (key, global_position)
);
COMMENT ON TABLE syncsub_keys IS 'internal: the types and tags of the events that take part in boundaries';
COMMENT ON INDEX syncsub_keys_by_key IS 'internal: the events of each type and tag, in position order';

CREATE TABLE syncsub_untagged (
    type            text COLLATE "C",
    global_position bigint,
    PRIMARY KEY (type, global_position)
);
COMMENT ON TABLE syncsub_untagged IS 'internal: the types that may have stream events without tags';
COMMENT ON INDEX syncsub_untagged_pkey IS 'internal: untagged types by name';

CREATE TABLE syncsub_commands (
    first_position bigint PRIMARY KEY,
    last_position  bigint NOT NULL,
    fingerprint    bytea NOT NULL
);
COMMENT ON TABLE syncsub_commands IS 'internal: a hash of each command that had a command_id, with its events';
COMMENT ON INDEX syncsub_commands_pkey IS 'internal: commands by their first event';

CREATE TABLE syncsub_types (
    type        text COLLATE "C" PRIMARY KEY,
    shape       jsonpath NOT NULL,
    upcast      text,
    search_path text
);
COMMENT ON TABLE syncsub_types IS 'the event types that have been defined with syncsub_define';
COMMENT ON INDEX syncsub_types_pkey IS 'definitions by type';
COMMENT ON COLUMN syncsub_types.search_path IS 'what the upcast runs under, from the session that defined it';

CREATE SEQUENCE syncsub_positions;
COMMENT ON SEQUENCE syncsub_positions IS 'internal: the source of global positions';

CREATE TABLE syncsub_writers (unused boolean PRIMARY KEY);
COMMENT ON TABLE syncsub_writers IS 'internal: always empty; writers share its lock, and subscribing takes it alone';
COMMENT ON INDEX syncsub_writers_pkey IS 'internal: always empty, like its table';

--
-- Subscriptions
--

CREATE SEQUENCE syncsub_subscription_numbers;
COMMENT ON SEQUENCE syncsub_subscription_numbers IS 'internal: the source of subscription numbers';

CREATE TABLE syncsub_subscriptions (
    id             text COLLATE "C" PRIMARY KEY,
    handler_schema text,
    handler_name   text,
    takes_array    boolean NOT NULL,
    search_path    text NOT NULL,
    types          text[],
    filter         text,
    predicate      text,
    on_error       text NOT NULL CHECK (on_error IN ('rollback', 'skip')),
    required       boolean NOT NULL,
    exclusive      boolean NOT NULL,
    model          text COLLATE "C" NOT NULL,
    state          text NOT NULL CHECK (state IN ('running', 'paused', 'stopped', 'rebuilding')),
    mode           text NOT NULL CHECK (mode IN ('sync', 'async', 'pull')),
    replay         boolean NOT NULL,
    number         bigint NOT NULL UNIQUE DEFAULT pg_catalog.nextval('syncsub_subscription_numbers'),
    settings       text[] NOT NULL DEFAULT ARRAY[
        'TimeZone=' || current_setting('TimeZone'),
        'DateStyle=' || current_setting('DateStyle'),
        'IntervalStyle=' || current_setting('IntervalStyle'),
        'extra_float_digits=' || current_setting('extra_float_digits'),
        'bytea_output=' || current_setting('bytea_output'),
        'default_text_search_config=' || current_setting('default_text_search_config')],
    options        jsonb NOT NULL DEFAULT '{}',
    reset_path     text,
    starts_after   bigint NOT NULL DEFAULT 0
);
COMMENT ON TABLE syncsub_subscriptions IS 'the definition and state of each subscription';
COMMENT ON INDEX syncsub_subscriptions_pkey IS 'subscriptions by id';
COMMENT ON INDEX syncsub_subscriptions_number_key IS 'subscriptions by number';
COMMENT ON COLUMN syncsub_subscriptions.predicate IS 'the filter, with its constants fixed';
COMMENT ON COLUMN syncsub_subscriptions.replay IS 'true while the background worker is feeding it all history';
COMMENT ON COLUMN syncsub_subscriptions.number IS 'unlike the id, never used again';
COMMENT ON COLUMN syncsub_subscriptions.settings IS 'what the handler runs under, from the session that subscribed';
COMMENT ON COLUMN syncsub_subscriptions.options IS 'what has been set with syncsub_configure';
COMMENT ON COLUMN syncsub_subscriptions.reset_path IS 'the search_path that the reset function runs under';
COMMENT ON COLUMN syncsub_subscriptions.starts_after IS 'it has had no event up to this position';

CREATE TABLE syncsub_model_states (
    model text COLLATE "C" PRIMARY KEY,
    state text NOT NULL CHECK (state IN ('running', 'stopped', 'shutdown'))
);
COMMENT ON TABLE syncsub_model_states IS 'internal: the rows of syncsub_models';
COMMENT ON INDEX syncsub_model_states_pkey IS 'internal: models by name';

CREATE TABLE syncsub_misses (
    subscription    bigint,
    global_position bigint,
    reason          text NOT NULL,
    error           text,
    repeated        boolean NOT NULL DEFAULT false,
    holds           text COLLATE "C",
    sqlstate        text,
    attempts        bigint,
    back_off        bigint,
    retry_at        timestamptz,
    PRIMARY KEY (subscription, global_position)
);
COMMENT ON TABLE syncsub_misses IS 'internal: the rows of syncsub_missed, by subscription number';
COMMENT ON INDEX syncsub_misses_pkey IS 'internal: the misses of each subscription, in position order';
COMMENT ON COLUMN syncsub_misses.repeated IS 'the handler has had the event before, and failed on it in a replay';
COMMENT ON COLUMN syncsub_misses.holds IS 'the stream whose later events wait for this one; empty for events without one';
COMMENT ON COLUMN syncsub_misses.back_off IS 'the last delay before a retry, in milliseconds';
COMMENT ON COLUMN syncsub_misses.retry_at IS 'when to look at the stream again';

CREATE UNIQUE INDEX syncsub_misses_stream ON syncsub_misses (subscription, holds, global_position) WHERE holds IS NOT NULL;
COMMENT ON INDEX syncsub_misses_stream IS 'internal: the misses that hold up each stream, in position order';

CREATE UNIQUE INDEX syncsub_misses_retry ON syncsub_misses (subscription, retry_at, global_position) WHERE retry_at IS NOT NULL;
COMMENT ON INDEX syncsub_misses_retry IS 'internal: the misses that are to be looked at again, in time order';

CREATE TABLE syncsub_progress (
    subscription bigint PRIMARY KEY,
    checkpoint   bigint NOT NULL,
    run          bigint NOT NULL DEFAULT 1,
    reset_schema text,
    reset_name   text,
    done         bigint,
    total        bigint,
    rate         bigint,
    problem      text,
    attempts     bigint NOT NULL DEFAULT 0,
    retry_at     timestamptz,
    seen_up_to   bigint,
    failed_at    bigint,
    back_off     bigint,
    last_stream  text,
    reset_role   text
);
COMMENT ON TABLE syncsub_progress IS 'internal: how far the worker, a rebuild or a catch-up has got';
COMMENT ON INDEX syncsub_progress_pkey IS 'internal: progress by subscription number';
COMMENT ON COLUMN syncsub_progress.seen_up_to IS 'how far an asynchronous subscription had got before its rebuild';
COMMENT ON COLUMN syncsub_progress.failed_at IS 'the position of the event whose attempts are being counted';
COMMENT ON COLUMN syncsub_progress.back_off IS 'the last delay before a retry, in milliseconds';
COMMENT ON COLUMN syncsub_progress.last_stream IS 'how far a rebuild stream by stream has got';
COMMENT ON COLUMN syncsub_progress.reset_role IS 'who has named the reset function, and is to run it';

CREATE TABLE syncsub_partitions (
    subscription  bigint,
    partition     bigint,
    checkpoint    bigint NOT NULL,
    generation    bigint DEFAULT 0,
    receipt       bigint,
    leased_from   bigint,
    leased_up_to  bigint,
    leased_alone  boolean,
    leased_stream text,
    leased_misses bigint[],
    lease_time    bigint,
    lease_until   timestamptz,
    suspect_up_to bigint,
    PRIMARY KEY (subscription, partition, generation)
);
COMMENT ON TABLE syncsub_partitions IS 'internal: how far each partition has got, if that is beyond syncsub_progress';
COMMENT ON INDEX syncsub_partitions_pkey IS 'internal: the partitions of each subscription';
COMMENT ON COLUMN syncsub_partitions.generation IS 'rises now and then, so that the row is found without passing all its old versions';
COMMENT ON COLUMN syncsub_partitions.receipt IS 'identifies the lease; negated if an erasure has revoked it';
COMMENT ON COLUMN syncsub_partitions.leased_stream IS 'the stream whose misses are leased, unless the events are from the feed';
COMMENT ON COLUMN syncsub_partitions.leased_misses IS 'the positions of those misses; any before leased_from are finished';
COMMENT ON COLUMN syncsub_partitions.lease_time IS 'the length of the lease, in microseconds';
COMMENT ON COLUMN syncsub_partitions.suspect_up_to IS 'a lease on the events up to here ran out, so they are given out singly';

CREATE TABLE syncsub_turns (
    subscription bigint PRIMARY KEY,
    taken        bigint NOT NULL
);
COMMENT ON TABLE syncsub_turns IS 'internal: writers of an exclusive subscription take turns to update its row';
COMMENT ON INDEX syncsub_turns_pkey IS 'internal: turns by subscription number';

CREATE TABLE syncsub_cancelled (subscription bigint PRIMARY KEY);
COMMENT ON TABLE syncsub_cancelled IS 'internal: cancelled subscriptions that may have left rows behind';
COMMENT ON INDEX syncsub_cancelled_pkey IS 'internal: cancelled subscriptions by number';

--
-- Reports
--

CREATE VIEW syncsub_models AS
SELECT model, state FROM syncsub_model_states
UNION ALL
SELECT 'default', 'running' WHERE NOT EXISTS (SELECT FROM syncsub_model_states WHERE model = 'default');
COMMENT ON VIEW syncsub_models IS 'the named groups of subscriptions';

CREATE VIEW syncsub_missed AS
SELECT s.id AS subscription_id, m.global_position, m.reason, m.error
FROM syncsub_misses m JOIN syncsub_subscriptions s ON s.number = m.subscription
WHERE m.reason <> 'forgotten';
COMMENT ON VIEW syncsub_missed IS 'each event that a subscription would have received and did not';

CREATE FUNCTION syncsub_check_handler(handler_schema text, handler_name text, takes_array boolean) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
COMMENT ON FUNCTION syncsub_check_handler(text, text, boolean) IS 'internal: why a handler cannot be called, if so';

CREATE FUNCTION syncsub_is_attended(subscription bigint) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_is_attended(bigint)
    IS 'internal: is a session rebuilding it, or for NULL, does this database get a worker?';

CREATE FUNCTION syncsub_head() RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_head() IS 'no event will ever appear at or below this position';

CREATE FUNCTION syncsub_is_origin() RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_is_origin()
    IS 'internal: false on a standby, and while there is a logical subscription to the events';

-- On a new timeline, positions jump to the start of a later block of 2^32. Each
-- row is the part of a block that has been used.
CREATE VIEW syncsub_position_ranges AS
WITH RECURSIVE drawn (last) AS (SELECT last_value - (NOT is_called)::integer FROM syncsub_positions),
blocks (after) AS (
    SELECT 0::bigint
    UNION ALL
    SELECT least(last, (SELECT min(global_position) FROM syncsub_events WHERE global_position >= after + 4294967296)) >> 32 << 32
    FROM blocks, drawn WHERE last - after >= 4294967296)
SELECT after,
       CASE WHEN last - after < 4294967296 THEN last
            ELSE greatest(after, (SELECT max(global_position) FROM syncsub_events WHERE global_position < after + 4294967296))
       END AS last
FROM blocks, drawn;
COMMENT ON VIEW syncsub_position_ranges IS 'internal: the positions that have been drawn, without the jumps';

-- The numbers are those of src/pg/lock.h.
CREATE VIEW syncsub_locks AS
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted),
ours AS (
    SELECT kind, classid::bigint << 32 | objid::bigint AS key, pid, virtualtransaction
    FROM locks JOIN (VALUES (21254, 'feed'), (21255, 'erasure'), (21256, 'replay'), (21258, 'restore'),
                            (21259, 'batch'), (21260, 'since')) AS kinds (number, kind) ON objsubid = number
    WHERE locktype = 'userlock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
SELECT kind, key,
       coalesce('process ' || pid::text,
                (SELECT 'prepared transaction "' || gid || '"' FROM locks l JOIN pg_prepared_xacts ON transaction = l.transactionid
                 WHERE l.pid IS NULL AND l.virtualtransaction = ours.virtualtransaction LIMIT 1),
                'a prepared transaction') AS holder,
       (SELECT timestamptz '2000-01-01Z' + min(key)::float8 * interval '1 microsecond' FROM ours since
        WHERE since.kind = 'since' AND since.virtualtransaction = ours.virtualtransaction) AS since
FROM ours WHERE kind <> 'since';
COMMENT ON VIEW syncsub_locks IS 'internal: who has the locks that can hold up delivery';

-- Roles that come from a dump have only its grants, so this can call no new function.
CREATE VIEW syncsub_status AS
WITH store AS MATERIALIZED (SELECT syncsub_is_origin() AS is_origin, clock_timestamp() - interval '2 seconds' AS long_ago,
                                   has_table_privilege('syncsub_events'::regclass::oid, 'SELECT'::text) AS may_read),
ranges AS MATERIALIZED (SELECT * FROM syncsub_position_ranges),
locks AS MATERIALIZED (SELECT * FROM syncsub_locks),
misses AS MATERIALIZED (SELECT subscription, count(*) AS missed, min(global_position) AS first,
                               min(global_position) FILTER (WHERE sqlstate IS NOT NULL AND holds IS NOT NULL) AS failing,
                               min(retry_at) AS retry_at
                        FROM syncsub_misses WHERE reason <> 'forgotten' GROUP BY subscription)
SELECT s.id, s.state, coalesce(m.missed, 0::bigint) AS missed,
       CASE WHEN is_origin THEN behind.lag END AS lag,
       coalesce(
           CASE WHEN s.mode <> 'pull' THEN syncsub_check_handler(s.handler_schema, s.handler_name, s.takes_array) END,
           (SELECT CASE kind WHEN 'restore' THEN 'a restore is still loading the database, in ' || holder
                             WHEN 'batch' THEN 'the handler has been running for over 2 seconds, in ' || holder
                             WHEN 'erasure' THEN 'delivery is held back by an uncommitted erasure, in ' || holder
                             ELSE 'delivery is held back by an uncommitted catch-up or rebuild, in ' || holder END
            FROM locks
            WHERE kind = 'restore'
               OR kind IN ('batch', 'replay') AND key = s.number AND since < long_ago
               OR kind = 'erasure' AND is_fed AND oldest.recorded_at IS NOT NULL AND since < long_ago
            ORDER BY kind LIMIT 1),
           -- A handler's message may quote an event, so it is for those who can read events.
           CASE WHEN may_read THEN p.problem
                WHEN p.problem IS NOT NULL THEN
                    coalesce(substring(p.problem, '^.*? failed with SQLSTATE ..... after [0-9]+ attempts?(?=:)'::text),
                             'the handler has failed') END,
           (SELECT 'delivery is held back by ' || holder || ', which has written events and not finished'
            FROM (SELECT * FROM locks WHERE kind = 'feed' ORDER BY key LIMIT 1) writer
            WHERE is_origin AND is_fed AND long_ago > (
                SELECT recorded_at FROM syncsub_events WHERE global_position > greatest(writer.key, got.position)
                ORDER BY global_position LIMIT 1)),
           CASE WHEN NOT is_origin THEN
                    CASE WHEN is_fed AND oldest.recorded_at < long_ago AND NOT pg_is_in_recovery()
                         THEN 'nothing is delivered here until the logical subscription to the events is dropped' END
                WHEN s.state = 'rebuilding' AND NOT s.replay THEN
                    CASE WHEN NOT syncsub_is_attended(s.number)
                         THEN 'the rebuild was interrupted; syncsub_catch_up() continues it' END
                WHEN s.state IN ('paused', 'stopped') AND p.total IS NOT NULL AND m.missed > 0 THEN
                    CASE WHEN NOT syncsub_is_attended(s.number)
                         THEN 'a catch-up was interrupted; syncsub_catch_up() continues it' END
                WHEN s.mode = 'pull' THEN NULL
                WHEN s.replay OR s.state = 'running' AND (oldest.recorded_at IS NOT NULL OR m.retry_at < clock_timestamp()) THEN
                    CASE WHEN NOT syncsub_is_attended(NULL::bigint)
                         THEN 'no background worker is free; see syncsub.max_workers and max_worker_processes' END
           END,
           (SELECT 'event "' || e.type || '" at position ' || e.global_position::text
                   || coalesce(' (stream "' || e.stream_id || '", version ' || e.stream_version::text || ')', '')
                   || ' failed with SQLSTATE ' || f.sqlstate || ' after ' || f.attempts::text
                   || CASE f.attempts WHEN 1 THEN ' attempt' ELSE ' attempts' END
                   || CASE f.reason WHEN 'failed' THEN ', and is a dead letter' ELSE '' END
                   || CASE WHEN may_read AND f.error IS NOT NULL THEN ': ' || f.error ELSE '' END
            FROM syncsub_misses f JOIN syncsub_events e USING (global_position)
            WHERE f.subscription = s.number AND f.global_position = m.failing),
           (SELECT 'imported events hold up their streams until syncsub_catch_up() delivers them'
            FROM syncsub_misses
            WHERE s.mode <> 'sync' AND s.state = 'running' AND subscription = s.number AND reason = 'imported' LIMIT 1),
           CASE WHEN is_origin AND p.last_stream IS NOT NULL AND NOT syncsub_is_attended(s.number)
                THEN 'the rebuild was interrupted; syncsub_catch_up() continues it' END) AS problem,
       CASE WHEN shows_progress THEN p.done END AS done,
       CASE WHEN shows_progress THEN p.total END AS total,
       CASE WHEN shows_progress THEN p.rate END AS rate,
       greatest(clock_timestamp() - oldest.recorded_at, interval '0') AS lag_time
FROM store, syncsub_subscriptions s
LEFT JOIN syncsub_progress p ON p.subscription = s.number
LEFT JOIN misses m ON m.subscription = s.number,
LATERAL (SELECT CASE WHEN s.mode <> 'sync' OR s.state = 'rebuilding' THEN p.checkpoint
                     WHEN s.state <> 'running' THEN m.first - 1
                END AS position,
                s.state = 'rebuilding' OR s.mode <> 'sync' AND s.state = 'running' OR syncsub_is_attended(s.number) AS is_fed,
                s.state <> 'running' OR p.last_stream IS NOT NULL
                    OR s.mode = 'async' AND syncsub_is_attended(s.number) AS shows_progress
         OFFSET 0) got,
LATERAL (SELECT coalesce(sum(last - greatest(after, got.position)), 0)::bigint AS lag FROM ranges WHERE last > got.position) behind
LEFT JOIN LATERAL (SELECT recorded_at FROM syncsub_events WHERE global_position > got.position
                   ORDER BY global_position LIMIT 1) oldest ON true
-- This is always true. It has a look at the status start the workers, even if there are no rows.
WHERE (SELECT is_origin IS NOT NULL FROM store);
COMMENT ON VIEW syncsub_status IS 'the health of each subscription';

--
-- Writing
--

CREATE FUNCTION syncsub_execute(
    stream_id text, events jsonb, expected_version bigint = NULL, side_effect regproc = NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_execute(text, jsonb, bigint, regproc)
    IS 'appends events to a stream and runs their subscriptions';

CREATE PROCEDURE syncsub_execute_best_effort(
    stream_id text, events jsonb, expected_version bigint = NULL, side_effect regproc = NULL, INOUT version bigint = NULL)
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE syncsub_execute_best_effort(text, jsonb, bigint, regproc, bigint)
    IS 'appends events, commits, and then runs their subscriptions';

CREATE FUNCTION syncsub_import(stream_id text, events jsonb, expected_version bigint = NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_import(text, jsonb, bigint) IS 'appends events and calls no handler';

CREATE FUNCTION syncsub_define(type text, shape jsonpath, upcast regproc = NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_define(text, jsonpath, regproc)
    IS 'says what the data of an event type looks like today, and how older data gets there';

CREATE FUNCTION syncsub_skip_positions(up_to bigint) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_skip_positions(bigint)
    IS 'internal: makes new positions begin above those of a store that is being migrated';

CREATE FUNCTION syncsub_last_position() RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_last_position()
    IS 'the position of the last event given to this transaction''s latest call';

--
-- Reading
--

CREATE FUNCTION syncsub_read(stream_id text, after_version bigint = 0, max_count bigint = NULL) RETURNS SETOF syncsub_event
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE ROWS 100;
COMMENT ON FUNCTION syncsub_read(text, bigint, bigint) IS 'the events of a stream, in order';

CREATE FUNCTION syncsub_stream_version(stream_id text) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION syncsub_stream_version(text) IS 'the version of a stream; 0 if it does not exist';

CREATE FUNCTION syncsub_read_all(
    after_position bigint = 0, max_count bigint = 1000, types text[] = NULL, timeout interval = '0') RETURNS SETOF syncsub_event
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_read_all(bigint, bigint, text[], interval)
    IS 'the feed: all events in position order, never skipping one';

CREATE FUNCTION syncsub_to_cloudevent(event syncsub_event) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION syncsub_to_cloudevent(syncsub_event) IS 'an event in the JSON format of CloudEvents 1.0';

--
-- Deciding, and consistency across streams
--

CREATE FUNCTION syncsub_decide(
    stream_id text, decider regproc, command jsonb, command_id text = NULL, after_version bigint = 0,
    side_effect regproc = NULL) RETURNS SETOF syncsub_event
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION syncsub_decide(text, regproc, jsonb, text, bigint, regproc)
    IS 'reads a stream, has a decider turn a command into events, and executes them';

CREATE FUNCTION syncsub_dcb_decide(
    query jsonb, decider regproc, command jsonb, command_id text = NULL, side_effect regproc = NULL) RETURNS SETOF syncsub_event
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 1;
COMMENT ON FUNCTION syncsub_dcb_decide(jsonb, regproc, jsonb, text, regproc)
    IS 'reads a boundary, has a decider turn a command into events, and executes them';

CREATE FUNCTION syncsub_dcb_read(query jsonb, after_position bigint = 0, max_count bigint = NULL) RETURNS SETOF syncsub_event
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 100;
COMMENT ON FUNCTION syncsub_dcb_read(jsonb, bigint, bigint) IS 'the events that match a query, in position order';

CREATE FUNCTION syncsub_dcb_execute(
    events jsonb, fail_if_match jsonb = NULL, after_position bigint = 0, side_effect regproc = NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_dcb_execute(jsonb, jsonb, bigint, regproc)
    IS 'appends events without a stream, unless a later event matches a query';

CREATE PROCEDURE syncsub_dcb_execute_best_effort(
    events jsonb, fail_if_match jsonb = NULL, after_position bigint = 0, side_effect regproc = NULL,
    INOUT global_position bigint = NULL)
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE syncsub_dcb_execute_best_effort(jsonb, jsonb, bigint, regproc, bigint)
    IS 'appends as syncsub_dcb_execute does, commits, and then runs the subscriptions';

--
-- Subscribing
--

CREATE FUNCTION syncsub_subscribe(
    id text, handler regproc, types text[] = NULL, filter text = NULL, mode text = 'sync',
    on_error text = 'rollback', required boolean = false, exclusive boolean = false,
    replay boolean = false, model text = 'default', replace boolean = false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_subscribe(text, regproc, text[], text, text, text, boolean, boolean, boolean, text, boolean)
    IS 'declares a handler for matching events';

CREATE FUNCTION syncsub_configure(id text, options jsonb) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_configure(text, jsonb) IS 'sets or resets options of a subscription, and returns all that are set';

--
-- Consuming
--

CREATE TYPE syncsub_delivery AS (
    receipt         text,
    attempt         integer,
    replaying       boolean,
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
COMMENT ON TYPE syncsub_delivery IS 'an event, as a consumer receives it';

CREATE FUNCTION syncsub_delivered_event(delivery syncsub_delivery) RETURNS syncsub_event
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION syncsub_delivered_event(syncsub_delivery) IS 'internal: the cast from a delivery to its event';

CREATE CAST (syncsub_delivery AS syncsub_event) WITH FUNCTION syncsub_delivered_event(syncsub_delivery) AS IMPLICIT;
COMMENT ON CAST (syncsub_delivery AS syncsub_event) IS 'the event of a delivery';

CREATE FUNCTION syncsub_receive(
    subscription text, max_count bigint = 100, lease interval = '30s', timeout interval = '0') RETURNS SETOF syncsub_delivery
    AS 'MODULE_PATHNAME' LANGUAGE c ROWS 100;
COMMENT ON FUNCTION syncsub_receive(text, bigint, interval, interval) IS 'leases the next events of a pull subscription';

CREATE FUNCTION syncsub_ack(receipt text, up_to bigint = NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_ack(text, bigint) IS 'finishes received events, and renews the lease on any that are left';

CREATE FUNCTION syncsub_nack(receipt text, global_position bigint, error text, retry_after interval = NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_nack(text, bigint, text, interval)
    IS 'finishes the received events before one that has failed, and gives the rest back';

--
-- Life cycle
--

CREATE FUNCTION syncsub_pause(id text) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_pause(text) IS 'pauses a subscription';

CREATE FUNCTION syncsub_resume(id text) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_resume(text) IS 'runs a paused or stopped subscription, and replays nothing';

CREATE FUNCTION syncsub_cancel(id text) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_cancel(text) IS 'removes a subscription';

CREATE FUNCTION syncsub_stop(model text = 'default') RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_stop(text) IS 'stops the running subscriptions of a model';

CREATE FUNCTION syncsub_start(model text = 'default') RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_start(text) IS 'runs the stopped subscriptions of a model';

CREATE FUNCTION syncsub_shutdown(model text = 'default') RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_shutdown(text) IS 'cancels the subscriptions of a model, and closes it';

CREATE FUNCTION syncsub_create_model(model text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_create_model(text) IS 'makes an empty model';

CREATE FUNCTION syncsub_forget_missed(id text, positions bigint[] = NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_forget_missed(text, bigint[]) IS 'drops the record of missed events';

CREATE PROCEDURE syncsub_catch_up(id text, out_of_order boolean = false)
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE syncsub_catch_up(text, boolean)
    IS 'delivers the events that a subscription missed, and leaves it running';

CREATE PROCEDURE syncsub_rebuild(id text, reset regproc = NULL)
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE syncsub_rebuild(text, regproc)
    IS 'resets a projection and replays all history into it, while writers go on';

CREATE FUNCTION syncsub_replaying() RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
COMMENT ON FUNCTION syncsub_replaying() IS 'is this delivery not the first of its event, or is the event imported?';

CREATE FUNCTION syncsub_wait(id text, global_position bigint = NULL, timeout interval = '5s') RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_wait(text, bigint, interval)
    IS 'waits until a subscription is running and has got to a position';

--
-- Erasure
--

CREATE FUNCTION syncsub_redact(global_position bigint, changes jsonb) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_redact(bigint, jsonb)
    IS 'replaces or removes the data, metadata, subject or tags of an event';

CREATE FUNCTION syncsub_delete_stream(stream_id text) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_delete_stream(text) IS 'removes all events of a stream';

CREATE FUNCTION syncsub_truncate() RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_truncate() IS 'for test suites: removes all events, and keeps the subscriptions';

--
-- Timers and causes
--

CREATE TABLE syncsub_timer_rows (
    stream_id text COLLATE "C",
    key       text COLLATE "C",
    due       timestamptz NOT NULL,
    events    jsonb NOT NULL,
    inherited jsonb,
    role      text NOT NULL,
    fire_at   timestamptz NOT NULL,
    attempts  bigint NOT NULL,
    back_off  bigint,
    sqlstate  text,
    error     text,
    PRIMARY KEY (stream_id, key)
);
COMMENT ON TABLE syncsub_timer_rows IS 'internal: the rows of syncsub_timers';
COMMENT ON INDEX syncsub_timer_rows_pkey IS 'internal: timers by stream and key';
COMMENT ON COLUMN syncsub_timer_rows.inherited IS 'the metadata that the events get from their cause';
COMMENT ON COLUMN syncsub_timer_rows.role IS 'who has scheduled it, and so is the writer';
COMMENT ON COLUMN syncsub_timer_rows.fire_at IS 'when to try it next';
COMMENT ON COLUMN syncsub_timer_rows.back_off IS 'the last delay before a retry, in milliseconds';

CREATE UNIQUE INDEX syncsub_timer_rows_due ON syncsub_timer_rows (stream_id, due, key);
COMMENT ON INDEX syncsub_timer_rows_due IS 'internal: the timers of each stream, in order';
CREATE UNIQUE INDEX syncsub_timer_rows_time ON syncsub_timer_rows (fire_at, stream_id, key);
COMMENT ON INDEX syncsub_timer_rows_time IS 'internal: timers by when to try them';

-- The events, and a message that may quote them, are for those who can read events.
-- The condition is always true. It has a look at the timers start the workers.
CREATE VIEW syncsub_timers AS
SELECT stream_id, key, due, CASE WHEN may_read THEN events END AS events, attempts,
       coalesce(CASE WHEN may_read THEN error END, 'failed with SQLSTATE ' || sqlstate) AS error
FROM syncsub_timer_rows, has_table_privilege('syncsub_events'::regclass::oid, 'SELECT'::text) AS may_read
WHERE (SELECT syncsub_is_origin() IS NOT NULL);
COMMENT ON VIEW syncsub_timers IS 'each timer that has yet to fire';

CREATE FUNCTION syncsub_schedule(stream_id text, key text, due timestamptz, events jsonb) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_schedule(text, text, timestamptz, jsonb) IS 'has events written to a stream when they are due';

CREATE FUNCTION syncsub_unschedule(stream_id text, key text = NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_unschedule(text, text) IS 'removes one timer of a stream, or all, and returns their number';

CREATE FUNCTION syncsub_fast_forward(until timestamptz = pg_catalog.now()) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_fast_forward(timestamptz)
    IS 'for tests: fires the transaction''s timers and runs its asynchronous handlers; it must then roll back';

CREATE FUNCTION syncsub_lookup(id text, source text = NULL) RETURNS SETOF syncsub_event
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE ROWS 1;
COMMENT ON FUNCTION syncsub_lookup(text, text) IS 'the events with an id, from one source or from any';

--
-- Changes to the tables that are made through SQL
--

CREATE FUNCTION syncsub_mirror() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_mirror() IS 'internal: keeps syncsub_keys in step with a row of syncsub_events';

CREATE FUNCTION syncsub_mirror_truncate() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_mirror_truncate() IS 'internal: empties syncsub_keys when the events are truncated';

CREATE FUNCTION syncsub_skip() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_skip() IS 'internal: ignores a change to a row that is derived from events';

CREATE FUNCTION syncsub_advance() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_advance()
    IS 'internal: moves a sequence on to a row, and holds readers back until it is loaded';

CREATE FUNCTION syncsub_invalidate() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_invalidate() IS 'internal: makes every session read the table again';

CREATE FUNCTION syncsub_protect() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_protect() IS 'internal: refuses to change or remove rows, except for the extension';

CREATE FUNCTION syncsub_protect_definition() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_protect_definition() IS 'internal: refuses to change a subscription, except for the extension';

-- Each trigger is named for its function, and fires for logical replication too.
DO $$
DECLARE
    t record;
BEGIN
    FOR t IN SELECT name, 'syncsub_' || on_table AS on_table, fired, for_each FROM (VALUES
        ('syncsub_advance', 'BEFORE INSERT OR UPDATE', 'ROW', '{events, subscriptions, progress, partitions, timer_rows}'::text[]),
        ('syncsub_invalidate', 'BEFORE INSERT OR UPDATE OR DELETE', 'ROW', '{subscriptions, types}'),
        ('syncsub_mirror', 'BEFORE INSERT OR UPDATE OR DELETE', 'ROW', '{events}'),
        ('syncsub_mirror_truncate', 'AFTER TRUNCATE', 'STATEMENT', '{events}'),
        ('syncsub_skip', 'BEFORE INSERT OR UPDATE OR DELETE', 'ROW', '{keys, untagged}'),
        ('syncsub_protect_definition', 'BEFORE UPDATE', 'ROW', '{subscriptions}'),
        ('syncsub_protect', 'BEFORE DELETE OR TRUNCATE', 'STATEMENT', '{subscriptions}'),
        ('syncsub_protect', 'BEFORE UPDATE OR DELETE OR TRUNCATE', 'STATEMENT',
         '{events, keys, untagged, commands, types, writers, model_states, misses, progress, partitions, turns, cancelled,
           timer_rows}')
    ) AS triggers (name, fired, for_each, tables), pg_catalog.unnest(tables) AS on_table LOOP
        EXECUTE pg_catalog.format(
            'CREATE TRIGGER %1$I %3$s ON %2$I FOR EACH %4$s EXECUTE FUNCTION %1$I();
             ALTER TABLE %2$I ENABLE ALWAYS TRIGGER %1$I;
             COMMENT ON TRIGGER %1$I ON %2$I IS ''internal: watches changes that are made through SQL''',
            VARIADIC ARRAY[t.name, t.on_table, t.fired, t.for_each]);
    END LOOP;
END
$$;

CREATE FUNCTION syncsub_check_ddl(event text, command pg_ddl_command, classid oid, objid oid) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION syncsub_check_ddl(text, pg_ddl_command, oid, oid)
    IS 'internal: refuses DDL that has damaged one of the extension''s objects';

CREATE FUNCTION syncsub_guard() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    extension pg_extension := (SELECT e FROM pg_extension e WHERE extname = 'syncsub');
    call CONSTANT text := format('SELECT %s.syncsub_check_ddl($1, ', extension.extnamespace::regnamespace);
    concerns_us boolean;
    touched record;
BEGIN
    IF TG_EVENT = 'ddl_command_start' THEN
        -- Only the text is known yet.
        concerns_us := strpos(lower(left(current_query(), 100000)), 'syncsub_') > 0;
    ELSIF TG_EVENT = 'sql_drop' THEN
        concerns_us := EXISTS (
            SELECT FROM pg_event_trigger_dropped_objects() JOIN pg_namespace ON nspname = address_names[1]
            WHERE oid = extension.extnamespace AND starts_with(address_names[2], 'syncsub_'));
    ELSE
        -- An object touches what it is a part of, and its parents and children.
        FOR touched IN
            SELECT c.command, whole.* FROM pg_event_trigger_ddl_commands() c, LATERAL (
                SELECT c.classid, c.objid
                UNION SELECT refclassid, refobjid FROM pg_depend
                      WHERE classid = c.classid AND objid = c.objid AND deptype IN ('a', 'i')
                UNION SELECT c.classid, indrelid FROM pg_index WHERE indexrelid = c.objid
                UNION SELECT c.classid, inhparent FROM pg_inherits WHERE inhrelid = c.objid
                UNION SELECT c.classid, inhrelid FROM pg_inherits WHERE inhparent = c.objid) AS whole
            WHERE (whole.classid, whole.objid) = ('pg_extension'::regclass, extension.oid) OR EXISTS (
                SELECT FROM pg_depend WHERE classid = whole.classid AND objid = whole.objid AND deptype = 'e'
                                        AND refobjid = extension.oid)
        LOOP
            EXECUTE call || '$2, $3, $4)' USING TG_EVENT, touched.command, touched.classid, touched.objid;
        END LOOP;
    END IF;
    IF concerns_us THEN
        EXECUTE call || 'NULL::pg_ddl_command, NULL::oid, NULL::oid)' USING TG_EVENT;
    END IF;
END
$$;
COMMENT ON FUNCTION syncsub_guard() IS 'internal: has DDL checked if it concerns the extension, and else loads no library';

CREATE EVENT TRIGGER syncsub_guard ON ddl_command_end EXECUTE FUNCTION syncsub_guard();
ALTER EVENT TRIGGER syncsub_guard ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER syncsub_guard IS 'refuses changes that damage the extension''s objects';

CREATE EVENT TRIGGER syncsub_guard_drops ON sql_drop EXECUTE FUNCTION syncsub_guard();
ALTER EVENT TRIGGER syncsub_guard_drops ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER syncsub_guard_drops IS 'refuses to drop parts of the extension''s tables';

CREATE EVENT TRIGGER syncsub_guard_start ON ddl_command_start
    WHEN tag IN ('ALTER INDEX', 'ALTER SEQUENCE', 'ALTER TABLE', 'ALTER TRIGGER', 'ALTER TYPE', 'CREATE INDEX',
                 'CREATE TRIGGER', 'DROP INDEX', 'DROP POLICY', 'DROP RULE', 'DROP TABLE', 'DROP TRIGGER')
    EXECUTE FUNCTION syncsub_guard();
ALTER EVENT TRIGGER syncsub_guard_start ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER syncsub_guard_start IS 'notes what is damaged already, so that it can be repaired';

--
-- Rights
--

CREATE FUNCTION syncsub_revoke(role regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    extension pg_extension := (SELECT e FROM pg_extension e WHERE extname = 'syncsub');
    object text;
BEGIN
    IF NOT pg_has_role(extension.extowner, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be owner of extension syncsub';
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE oid = role) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'role must be an existing role';
    ELSIF role = extension.extowner THEN
        RAISE invalid_parameter_value USING MESSAGE = format('role %s owns the extension, and keeps all rights', role);
    END IF;

    FOR object IN
        SELECT CASE d.classid WHEN 'pg_proc'::regclass THEN 'ROUTINE ' ELSE '' END || o.identity
        FROM pg_depend d, pg_identify_object(d.classid, d.objid, 0) o
        WHERE d.refclassid = 'pg_extension'::regclass AND d.refobjid = extension.oid AND d.deptype = 'e'
          AND o.type IN ('table', 'view', 'sequence', 'function', 'procedure')
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', object, role);
    END LOOP;
    EXECUTE format('REVOKE ALL ON TYPE %1$s.syncsub_event, %1$s.syncsub_delivery FROM %2$s', extension.extnamespace::regnamespace, role);

    -- If the schema holds anything else, the role may need it for that.
    IF NOT EXISTS (
        SELECT classid, objid FROM pg_depend
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = extension.extnamespace
          AND classid <> 'pg_extension'::regclass
        EXCEPT
        SELECT classid, objid FROM pg_depend
        WHERE refclassid = 'pg_extension'::regclass AND refobjid = extension.oid AND deptype = 'e')
    THEN
        EXECUTE format('REVOKE USAGE ON SCHEMA %s FROM %s', extension.extnamespace::regnamespace, role);
    END IF;
END
$$;
COMMENT ON FUNCTION syncsub_revoke(regrole) IS 'takes away what syncsub_grant gave';

CREATE FUNCTION syncsub_grant(role regrole, level text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    monitor CONSTANT text[] := '{check_handler, is_attended, is_origin}';
    reader CONSTANT text[] := monitor || '{read, stream_version, read_all, head, dcb_read, wait, replaying, to_cloudevent,
                                           id_is_generated, delivered_event, lookup}';
    writer CONSTANT text[] := reader || '{execute, execute_best_effort, last_position, receive, ack, nack, schedule, unschedule,
                                          decide, dcb_decide, dcb_execute, dcb_execute_best_effort}';
    admin CONSTANT text[] := writer || '{import, skip_positions, subscribe, configure, pause, resume, cancel, stop, start,
                                         shutdown, create_model, forget_missed, catch_up, rebuild, redact, delete_stream,
                                         define, fast_forward}';
    callable text[] := CASE lower(level) WHEN 'monitor' THEN monitor WHEN 'reader' THEN reader
                                         WHEN 'writer' THEN writer WHEN 'admin' THEN admin END;
    extension pg_extension := (SELECT e FROM pg_extension e WHERE extname = 'syncsub');
    schema regnamespace := extension.extnamespace;
    object text;
BEGIN
    IF callable IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'level must be "monitor", "reader", "writer" or "admin"';
    END IF;
    EXECUTE format('SELECT %s.syncsub_revoke($1)', schema) USING role;

    IF NOT has_schema_privilege(role, schema, 'USAGE') THEN
        EXECUTE format('GRANT USAGE ON SCHEMA %s TO %s', schema, role);
    END IF;
    EXECUTE format('GRANT SELECT ON %1$s.syncsub_status, %1$s.syncsub_timers TO %2$s', schema, role);
    FOR object IN
        SELECT p.oid::regprocedure FROM pg_proc p JOIN pg_depend d ON d.classid = p.tableoid AND d.objid = p.oid
        WHERE d.refclassid = 'pg_extension'::regclass AND d.refobjid = extension.oid AND d.deptype = 'e'
          AND substr(p.proname, length('syncsub_') + 1) = ANY (callable)
    LOOP
        EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO %s', object, role);
    END LOOP;

    -- A reader may select from all that is dumped.
    IF callable <> monitor THEN
        EXECUTE format('GRANT USAGE ON TYPE %1$s.syncsub_event, %1$s.syncsub_delivery TO %2$s', schema, role);
        EXECUTE format('GRANT SELECT ON %1$s.syncsub_models, %1$s.syncsub_missed, %3$s TO %2$s',
                       schema, role, array_to_string(extension.extconfig::regclass[], ', '));
    END IF;
END
$$;
COMMENT ON FUNCTION syncsub_grant(regrole, text)
    IS 'makes a role a monitor, reader, writer or admin, in place of any level that it had';

--
-- Dumps and rights: all of the above is dumped, and only its owner has any right
-- to it, whatever the default privileges.
--

-- A restore derives these rows again.
SELECT pg_catalog.pg_extension_config_dump('syncsub_keys', 'WHERE false');
SELECT pg_catalog.pg_extension_config_dump('syncsub_untagged', 'WHERE false');

-- From here on, no name can mean something that a user has put in the schema.
SET LOCAL search_path = pg_catalog, pg_temp;

DO $$
DECLARE
    member record;
    grantee text;
BEGIN
    FOR member IN
        SELECT d.classid, d.objid, o.type, o.identity, e.extconfig,
               CASE d.classid WHEN 'pg_class'::regclass THEN 'TABLE' WHEN 'pg_proc'::regclass THEN 'ROUTINE' ELSE 'TYPE' END AS kind
        FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid, pg_identify_object(d.classid, d.objid, 0) o
        WHERE d.refclassid = 'pg_extension'::regclass AND d.deptype = 'e' AND e.extname = 'syncsub'
          AND (o.type IN ('table', 'view', 'sequence', 'function', 'procedure') OR o.name IN ('syncsub_event', 'syncsub_delivery'))
    LOOP
        IF member.type IN ('table', 'sequence') AND member.objid <> ALL (member.extconfig) THEN
            PERFORM pg_extension_config_dump(member.objid, '');
        END IF;
        FOR grantee IN
            SELECT 'PUBLIC'
            UNION
            SELECT acl.grantee::regrole::text
            FROM (SELECT tableoid, oid, relowner, relacl FROM pg_class
                  UNION ALL SELECT tableoid, oid, proowner, proacl FROM pg_proc
                  UNION ALL SELECT tableoid, oid, typowner, typacl FROM pg_type) AS object (classid, objid, owner, privileges),
                 aclexplode(privileges) AS acl
            WHERE (classid, objid) = (member.classid, member.objid) AND acl.grantee NOT IN (0, owner)
        LOOP
            EXECUTE format('REVOKE ALL ON %s %s FROM %s', member.kind, member.identity, grantee);
        END LOOP;
    END LOOP;
END
$$;
