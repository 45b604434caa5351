-- A relation is used only while it is exactly as the install script made it.
\pset tuples_only on
\pset format unaligned
CREATE EXTENSION syncsub;
SELECT syncsub_execute('a', '{"type": "T", "tags": ["t"], "id": "given"}');

-- Makes a change that the guard might refuse, reports what a call then says and how to repair it,
-- and undoes both.
CREATE FUNCTION after(change text, call text = $$SELECT syncsub_execute('a', '{"type": "T", "tags": ["t"], "id": "new"}')$$)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
    changed boolean := false;
BEGIN
    ALTER EVENT TRIGGER syncsub_guard DISABLE;
    ALTER EVENT TRIGGER syncsub_guard_drops DISABLE;
    ALTER EVENT TRIGGER syncsub_guard_start DISABLE;
    EXECUTE change;
    changed := true;
    EXECUTE call;
    RAISE 'works';
EXCEPTION WHEN OTHERS THEN
    ASSERT changed, SQLERRM;
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    hint := regexp_replace(hint, 'renamed_\d+', 'renamed_OID');
    RETURN CASE SQLSTATE WHEN 'P0001' THEN SQLERRM ELSE format(E'%s %s: %s\n  %s', SQLSTATE, SQLERRM, detail, hint) END;
END $$;

-- An index that is made again works only if it is the same.
SELECT after('DROP INDEX syncsub_events_stream; CREATE ' || definition) FROM (VALUES
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_id text_pattern_ops, stream_version) WITH (fillfactor = 70)'),
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_id text_pattern_ops, stream_version) INCLUDE (global_position)'),
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_id text_pattern_ops, stream_version DESC)'),
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_id, stream_version)'),
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_version, stream_id text_pattern_ops)'),
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_events (lower(stream_id) text_pattern_ops, stream_version)'),
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_id text_pattern_ops)'),
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_id text_pattern_ops, stream_version) NULLS NOT DISTINCT'),
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_events (stream_id text_pattern_ops, stream_version) WHERE stream_version > 1'),
    ('INDEX syncsub_events_stream ON syncsub_events (stream_id text_pattern_ops, stream_version)'),
    ('UNIQUE INDEX syncsub_events_stream ON syncsub_keys (key, global_position)'),
    ('TABLE syncsub_events_stream ()')) AS definitions (definition);

SELECT after('DROP INDEX syncsub_events_id;
              CREATE UNIQUE INDEX syncsub_events_id ON syncsub_events (id text_pattern_ops, source text_pattern_ops)' || predicate)
FROM (VALUES (' WHERE NOT syncsub_id_is_generated(id, global_position, recorded_at)'),
             (' WHERE NOT syncsub_id_is_generated(id, global_position, "time")'),
             ('')) AS predicates (predicate);

-- An index that a failed CREATE INDEX CONCURRENTLY left is incomplete.
SELECT after($$UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'syncsub_events_stream'::regclass$$);

-- The same holds for tables and sequences.
CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
SELECT after('ALTER TABLE syncsub_keys SET ACCESS METHOD other');
SELECT after('ALTER TABLE syncsub_keys ALTER key TYPE text COLLATE "POSIX"');
SELECT after('ALTER TABLE syncsub_events ALTER type DROP NOT NULL');
SELECT after('ALTER TABLE syncsub_events ENABLE ROW LEVEL SECURITY');
SELECT after('ALTER TABLE syncsub_subscriptions RENAME required TO needed');
SELECT after('ALTER TABLE syncsub_subscriptions ADD note text');
SELECT after('ALTER SEQUENCE syncsub_positions SET UNLOGGED');

-- No event is taken apart by a type that has other columns.
SELECT after('ALTER TYPE syncsub_event ADD ATTRIBUTE note text CASCADE', call)
FROM (VALUES ('SELECT syncsub_to_cloudevent(e) FROM syncsub_events e'), ($$SELECT syncsub_read('a')$$)) AS calls (call);

-- Nor is one returned as a type that has parted from the table.
SELECT after('ALTER TABLE syncsub_events NOT OF; ALTER TYPE syncsub_event ALTER ATTRIBUTE data TYPE bigint', 'SELECT * FROM ' || call)
FROM (VALUES ($$syncsub_read('a')$$), ('syncsub_read_all()'), ($$syncsub_dcb_read('[]')$$)) AS calls (call);

-- Only a superuser may turn the short cuts through B-trees off.
CREATE ROLE regress_shapes;
SET ROLE regress_shapes;
SET syncsub.btree_shortcuts = off;
RESET ROLE;

DROP ROLE regress_shapes;
DROP ACCESS METHOD other;
DROP FUNCTION after;
DROP EXTENSION syncsub;
