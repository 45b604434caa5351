-- Copy the Message DB store of this database into syncsub, in global order.
-- Each run goes on from where the last one stopped.
--
--   psql -X [-v batch_size=10000] [-v renumber=on] -f tools/migrate-message-db.sql DATABASE

\set ON_ERROR_STOP on
\set QUIET on
\set SHOW_CONTEXT never
\if :{?batch_size}
\else
    \set batch_size 10000
\endif
\if :{?renumber}
\else
    \set renumber off
\endif

SET migration.batch_size = :'batch_size';
SET migration.renumber = :'renumber';
SET TimeZone = 'UTC';
SET default_transaction_isolation = 'read committed';
SET client_min_messages = warning;
-- With poor statistics, each batch would sort all the messages that are left.
SET enable_sort = off;

DO $$
DECLARE
    batch_size CONSTANT integer := current_setting('migration.batch_size');
    renumber CONSTANT boolean := current_setting('migration.renumber');
    message message_store.messages;
    reached bigint;
    goal bigint;
    drawn bigint;
    copied bigint := 0;
    detail text;
    hint text;
BEGIN
    IF batch_size < 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'batch_size must be at least 1';
    END IF;

    CREATE TABLE IF NOT EXISTS message_store.syncsub_migration (
        only_row        boolean PRIMARY KEY DEFAULT true CHECK (only_row),
        global_position bigint NOT NULL DEFAULT 0
    );
    INSERT INTO message_store.syncsub_migration DEFAULT VALUES ON CONFLICT DO NOTHING;
    COMMIT;

    -- Message DB's positions commit out of order. Once the open writers have
    -- ended, no message can still appear below the highest one.
    LOCK message_store.messages IN SHARE MODE;
    SELECT coalesce(max(global_position), 0) INTO goal FROM message_store.messages;
    drawn := pg_sequence_last_value(pg_get_serial_sequence('message_store.messages', 'global_position'));
    COMMIT;

    LOOP
        SELECT global_position INTO STRICT reached FROM message_store.syncsub_migration FOR UPDATE;
        BEGIN
            FOR message IN
                SELECT * FROM message_store.messages
                WHERE global_position > reached AND global_position <= goal
                ORDER BY global_position LIMIT batch_size
            LOOP
                -- Messages quote each other's global positions, so none may get a lower one.
                PERFORM syncsub_skip_positions(message.global_position - 1);
                -- Message DB counts from 0, so a position is the version before the message.
                PERFORM syncsub_import(
                    message.stream_name,
                    jsonb_build_object('id', message.id, 'source', 'message-db', 'type', message.type,
                                       'time', message.time AT TIME ZONE 'UTC', 'metadata', message.metadata)
                        || CASE WHEN message.data IS NULL THEN '{}' ELSE jsonb_build_object('data', message.data) END,
                    CASE WHEN NOT renumber THEN message.position END);
                copied := copied + 1;
            END LOOP;
            EXIT WHEN NOT FOUND;
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
            RAISE 'message at global position %: %', message.global_position, SQLERRM USING
                ERRCODE = SQLSTATE,
                DETAIL = concat_ws(' ', nullif(detail, ''), format('The migration stands at position %s.', reached)),
                HINT = CASE WHEN SQLSTATE = 'SY001'
                            THEN 'The stream has a gap in Message DB, or other events in syncsub. To accept that, use -v renumber=on.'
                            ELSE coalesce(nullif(hint, ''), 'Remove the cause and run the script again.') END;
        END;
        UPDATE message_store.syncsub_migration SET global_position = message.global_position;
        COMMIT;
        RAISE INFO 'at position % of %', message.global_position, goal;
    END LOOP;
    PERFORM syncsub_skip_positions(greatest(goal, drawn));
    RAISE INFO 'done; messages copied by this run: %', copied;
END
$$;
