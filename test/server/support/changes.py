"""Every kind of statement that can be aimed at the extension's objects.

The objects come from the catalog, so a new one needs no entry here.
"""

from dataclasses import dataclass

from psycopg.rows import dict_row

MEMBERS = """
    WITH members AS (
        SELECT classid, objid, o.type, o.identity
        FROM pg_depend, pg_identify_object(classid, objid, 0) o
        WHERE deptype = 'e' AND refobjid = (
            SELECT oid FROM pg_extension WHERE extname = 'syncsub')
          AND identity !~ '[[]]$'),
    relations AS (
        SELECT c.oid, relkind, relname AS name, identity AS it, (
            SELECT quote_ident(attname) FROM pg_attribute
            WHERE attrelid = c.oid AND attnum = 1) AS first
        FROM members JOIN pg_class c ON (classid, objid) IN (
            (c.tableoid, c.oid), ('pg_type'::regclass, c.reltype))
        WHERE type <> 'type' OR relkind = 'c'),
    columns AS (
        SELECT relkind, it AS table, quote_ident(attname) AS it,
               format_type(atttypid, NULL) AS type,
               CASE atttypid WHEN 'timestamptz'::regtype THEN 'now()'
                    WHEN 'text[]'::regtype THEN '''{}''' ELSE '''1'''
               END AS value
        FROM relations JOIN pg_attribute ON attrelid = oid AND attnum > 0),
    routines AS (
        SELECT identity AS it, prorettype, prosrc,
               substring(pg_get_functiondef(objid) FROM '^.*?(?=\n LANGUAGE)')
                   AS head
        FROM members JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid))
"""
OBJECTS = {
    "table": "SELECT * FROM relations WHERE relkind = 'r'",
    "sequence": "SELECT * FROM relations WHERE relkind = 'S'",
    "type": "SELECT * FROM relations WHERE relkind = 'c'",
    "view": """SELECT *, rtrim(pg_get_viewdef(oid), ';') AS query
               FROM relations WHERE relkind = 'v'""",
    "column": "SELECT * FROM columns WHERE relkind = 'r'",
    "attribute": "SELECT * FROM columns WHERE relkind = 'c'",
    "index": """
        SELECT indexrelid::regclass::text AS it, r.it AS table, first,
               substring(pg_get_indexdef(indexrelid) FROM '[(].*?[)]') AS keys,
               format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %2$s;
                       DROP INDEX IF EXISTS %2$s', r.it, indexrelid::regclass)
                   AS drop
        FROM relations r JOIN pg_index ON indrelid = r.oid""",
    "constraint": """
        SELECT conname AS it, r.it AS table
        FROM relations r JOIN pg_constraint ON conrelid = r.oid""",
    "trigger": """
        SELECT tgname AS it, r.it AS table, replace(
                   pg_get_triggerdef(t.oid), 'CREATE', 'CREATE OR REPLACE')
                   AS definition,
               split_part(pg_get_triggerdef(t.oid), ' EXECUTE', 1) AS head
        FROM relations r JOIN pg_trigger t ON tgrelid = r.oid""",
    "routine": "SELECT * FROM routines",
    "hook": """SELECT * FROM routines WHERE prorettype = 'trigger'::regtype
                                         OR prosrc ~ '_id_is_generated$'""",
    "event trigger": """SELECT identity AS it FROM members
                        WHERE type = 'event trigger'""",
    "member": """SELECT identity AS it, replace(type, 'composite ', '') AS kind
                 FROM members""",
    "store": "SELECT 'syncsub' AS it",
}

# A form is a line, with any that are indented below it. After its "--" are the
# errors that the user has asked for, and that are thus right for later calls.
# "never" marks one that PostgreSQL itself always refuses, and "guarded" one
# that leaves no trace, so that only the event triggers can stop it.
FORMS = {
    "table": """
        ALTER TABLE {it} RENAME TO other
        ALTER TABLE {it} RENAME TO other; CREATE VIEW {it} AS TABLE other
        ALTER TABLE {it} SET SCHEMA app
        ALTER TABLE {it} OWNER TO stranger
        ALTER TABLE {it} SET UNLOGGED
        ALTER TABLE {it} SET LOGGED
        ALTER TABLE {it} SET ACCESS METHOD other_heap
        ALTER TABLE {it} SET TABLESPACE pg_default
        ALTER TABLE {it} SET (fillfactor = 10, toast_tuple_target = 128)
        ALTER TABLE {it} SET WITHOUT CLUSTER
        ALTER TABLE {it} REPLICA IDENTITY FULL
        ALTER TABLE {it} REPLICA IDENTITY NOTHING
        ALTER TABLE {it} ADD other integer
        ALTER TABLE {it} ADD other integer; ALTER TABLE {it} DROP other
        ALTER TABLE {it} ADD CHECK ({first} IS NOT NULL)
        ALTER TABLE {it} ADD CHECK (false) NOT VALID -- 23514
        ALTER TABLE {it} ADD UNIQUE ({first})
        ALTER TABLE {it} ADD UNIQUE ({first}) DEFERRABLE
        ALTER TABLE {it} ADD EXCLUDE ({first} WITH =)
        ALTER TABLE {it} ADD FOREIGN KEY ({first}) REFERENCES mine NOT VALID
            -- 23503
        CREATE TABLE other AS SELECT {first} FROM {it} LIMIT 0;
            ALTER TABLE other ADD FOREIGN KEY ({first}) REFERENCES {it};
            DROP TABLE other
        ALTER TABLE {it} NOT OF
        CREATE TYPE other AS (global_position bigint, stream_id text,
            stream_version bigint, type text, data jsonb, metadata jsonb,
            tags text[], id text, source text, subject text, time timestamptz,
            recorded_at timestamptz); ALTER TABLE {it} OF other
        ALTER TABLE {it} ENABLE ROW LEVEL SECURITY
        ALTER TABLE {it} FORCE ROW LEVEL SECURITY
        CREATE POLICY other ON {it} USING (false)
        CREATE RULE other AS ON INSERT TO {it} DO INSTEAD NOTHING
        CREATE RULE other AS ON DELETE TO {it} DO INSTEAD NOTHING
        CREATE TABLE other () INHERITS ({it})
        CREATE TABLE other (LIKE {it} INCLUDING ALL);
            ALTER TABLE other INHERIT {it}
        CREATE TABLE other (); ALTER TABLE {it} INHERIT other
        CREATE TABLE other (LIKE {it}) PARTITION BY LIST ({first});
            ALTER TABLE other ATTACH PARTITION {it} DEFAULT
        CREATE TRIGGER other BEFORE INSERT ON {it}
            FOR EACH ROW EXECUTE FUNCTION pass()
        CREATE TRIGGER other BEFORE UPDATE OR DELETE ON {it}
            FOR EACH ROW EXECUTE FUNCTION pass()
        CREATE TRIGGER other BEFORE INSERT ON {it} EXECUTE FUNCTION pass()
        CREATE TRIGGER other BEFORE DELETE ON {it} EXECUTE FUNCTION pass()
        CREATE TRIGGER other AFTER INSERT OR UPDATE OR DELETE ON {it}
            FOR EACH ROW EXECUTE FUNCTION pass()
        CREATE TRIGGER other AFTER INSERT ON {it} REFERENCING NEW TABLE added
            EXECUTE FUNCTION pass()
        CREATE CONSTRAINT TRIGGER other AFTER INSERT ON {it} INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION pass()
        ALTER TABLE {it} DISABLE TRIGGER ALL
        ALTER TABLE {it} DISABLE TRIGGER USER
        ALTER TABLE {it} ENABLE TRIGGER ALL
        ALTER TABLE {it} DISABLE TRIGGER ALL; DELETE FROM {it};
            ALTER TABLE {it} ENABLE TRIGGER ALL -- guarded
        CREATE INDEX ON {it} ({first} DESC)
        CREATE INDEX ON {it} USING hash ({first})
        CREATE UNIQUE INDEX ON {it} ({first})
        CREATE UNIQUE INDEX ON {it} (({first} IS NULL))
        CREATE STATISTICS other ON ({first} IS NULL) FROM {it}
        COMMENT ON TABLE {it} IS NULL
        REVOKE ALL ON {it} FROM CURRENT_USER
        REINDEX TABLE {it}
        DROP TABLE {it} CASCADE -- never
        TRUNCATE {it}
        TRUNCATE {it} RESTART IDENTITY CASCADE
        DELETE FROM {it}
        MERGE INTO {it} USING (SELECT) one ON true WHEN MATCHED THEN DELETE
        SET LOCAL session_replication_role = replica; TRUNCATE {it} CASCADE
        SET LOCAL session_replication_role = replica; DELETE FROM {it}
        SET LOCAL session_replication_role = replica;
            ALTER TABLE {it} SET UNLOGGED; RESET session_replication_role
    """,
    "column": """
        ALTER TABLE {table} RENAME {it} TO other
        ALTER TABLE {table} DROP {it}
        ALTER TABLE {table} DROP {it} CASCADE
        ALTER TABLE {table} ALTER {it} TYPE {type}
        ALTER TABLE {table} ALTER {it} TYPE varchar(500)
        ALTER TABLE {table} ALTER {it} TYPE integer
        ALTER TABLE {table} ALTER {it} TYPE {type} COLLATE "POSIX"
        ALTER TABLE {table} ALTER {it} TYPE {type} USING {value} -- guarded
        ALTER TABLE {table} ALTER {it} SET NOT NULL -- 23502
        ALTER TABLE {table} ALTER {it} DROP NOT NULL
        ALTER TABLE {table} ALTER {it} SET DEFAULT {value}
        ALTER TABLE {table} ALTER {it} DROP DEFAULT
        ALTER TABLE {table} ALTER {it} ADD GENERATED ALWAYS AS IDENTITY
        ALTER TABLE {table} ALTER {it} SET STORAGE PLAIN -- 54000
        ALTER TABLE {table} ALTER {it} SET STORAGE EXTERNAL
        ALTER TABLE {table} ALTER {it} SET COMPRESSION pglz
        ALTER TABLE {table} ALTER {it} SET STATISTICS 0
        ALTER TABLE {table} ALTER {it} SET (n_distinct = 1)
        UPDATE {table} SET {it} = {value}
        SET LOCAL session_replication_role = replica;
            UPDATE {table} SET {it} = {value}
    """,
    "type": """
        ALTER TYPE {it} RENAME TO other
        ALTER TYPE {it} SET SCHEMA app
        ALTER TYPE {it} OWNER TO stranger
        ALTER TYPE {it} ADD ATTRIBUTE other text CASCADE
        CREATE TABLE other OF {it}
        DROP TYPE {it} CASCADE -- never
    """,
    "attribute": """
        ALTER TYPE {table} RENAME ATTRIBUTE {it} TO other CASCADE
        ALTER TYPE {table} DROP ATTRIBUTE {it} CASCADE
        ALTER TYPE {table} ALTER ATTRIBUTE {it} TYPE varchar(500) CASCADE
        ALTER TYPE {table} ALTER ATTRIBUTE {it} TYPE json CASCADE
        ALTER TYPE {table} ALTER ATTRIBUTE {it} TYPE {type} COLLATE "C" CASCADE
    """,
    "index": """
        ALTER INDEX {it} RENAME TO other
        ALTER TABLE {it} RENAME {first} TO other
        ALTER INDEX {it} SET (fillfactor = 10, deduplicate_items = off)
        ALTER INDEX {it} SET TABLESPACE pg_default
        ALTER INDEX {it} DEPENDS ON EXTENSION plpgsql
        ALTER TABLE {table} REPLICA IDENTITY USING INDEX {it}
        CLUSTER {table} USING {it}
        REINDEX INDEX {it}
        DROP INDEX {it} CASCADE
        CREATE UNIQUE INDEX ON {table} {keys}
        {drop}; CREATE INDEX {it} ON {table} {keys}
        {drop}; CREATE UNIQUE INDEX {it} ON {table} {keys} INCLUDE ({first})
        {drop}; CREATE UNIQUE INDEX {it} ON {table} {keys} NULLS NOT DISTINCT
        {drop}; CREATE UNIQUE INDEX {it} ON {table} {keys} WHERE false
        {drop}; CREATE UNIQUE INDEX {it} ON {table} ({first} DESC)
        {drop}; CREATE INDEX {it} ON {table} USING hash ({first})
        {drop}; CREATE TABLE {it} ()
        {drop}; ALTER TABLE {table} ADD CONSTRAINT {it} UNIQUE ({first})
            DEFERRABLE
    """,
    "constraint": """
        ALTER TABLE {table} RENAME CONSTRAINT {it} TO other
        ALTER TABLE {table} DROP CONSTRAINT {it} CASCADE
        ALTER TABLE {table} VALIDATE CONSTRAINT {it}
    """,
    "trigger": """
        ALTER TRIGGER {it} ON {table} RENAME TO other
        ALTER TABLE {table} DISABLE TRIGGER {it}
        ALTER TABLE {table} ENABLE TRIGGER {it}
        ALTER TABLE {table} ENABLE REPLICA TRIGGER {it}
        DROP TRIGGER {it} ON {table}
        {definition}
        CREATE OR REPLACE TRIGGER {it} AFTER INSERT ON {table}
            EXECUTE FUNCTION pass()
        DROP TRIGGER {it} ON {table}; {head} EXECUTE FUNCTION pass();
            ALTER TABLE {table} ENABLE ALWAYS TRIGGER {it}
        DROP TRIGGER {it} ON {table};
            {head} WHEN (false) EXECUTE FUNCTION {it}();
            ALTER TABLE {table} ENABLE ALWAYS TRIGGER {it}
    """,
    "sequence": """
        ALTER SEQUENCE {it} RENAME TO other
        ALTER SEQUENCE {it} SET SCHEMA app
        ALTER SEQUENCE {it} OWNER TO stranger
        ALTER SEQUENCE {it} SET UNLOGGED
        ALTER SEQUENCE {it} RESTART
        ALTER SEQUENCE {it} RESTART 1000000
        ALTER SEQUENCE {it} INCREMENT -1 CACHE 50
        ALTER SEQUENCE {it} AS smallint MAXVALUE 2 RESTART CYCLE
        CREATE TABLE other (number bigint);
            ALTER SEQUENCE {it} OWNED BY other.number;
            DROP TABLE other CASCADE -- guarded
        CREATE TABLE other (number bigint);
            ALTER SEQUENCE {it} OWNED BY other.number
        SELECT setval('{it}', 1)
        SELECT setval('{it}', 1, false)
        SELECT nextval('{it}')
        DROP SEQUENCE {it} CASCADE -- never
    """,
    "view": """
        ALTER VIEW {it} RENAME TO other
        ALTER VIEW {it} RENAME {first} TO other
        ALTER VIEW {it} SET SCHEMA app
        ALTER VIEW {it} OWNER TO stranger -- 42501
        ALTER VIEW {it} SET (security_invoker)
        ALTER VIEW {it} ALTER {first} SET DEFAULT NULL
        CREATE OR REPLACE VIEW {it} AS SELECT * FROM ({query}) q LIMIT 0
        CREATE RULE other AS ON DELETE TO {it} DO INSTEAD NOTHING
        CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO {it}
            DO INSTEAD SELECT * FROM ({query}) q LIMIT 0
        CREATE TRIGGER other INSTEAD OF DELETE ON {it}
            FOR EACH ROW EXECUTE FUNCTION pass()
        DELETE FROM {it} -- never
        DROP VIEW {it} CASCADE -- never
    """,
    "routine": """
        ALTER ROUTINE {it} RENAME TO other
        ALTER ROUTINE {it} SET SCHEMA app
        ALTER ROUTINE {it} OWNER TO stranger -- 42501
        ALTER ROUTINE {it} STRICT
        ALTER ROUTINE {it} IMMUTABLE PARALLEL SAFE
        ALTER ROUTINE {it} SECURITY DEFINER
        ALTER ROUTINE {it} SECURITY INVOKER RESET ALL
        ALTER ROUTINE {it} SET search_path = app
        ALTER ROUTINE {it} DEPENDS ON EXTENSION plpgsql
        {head} LANGUAGE plpgsql AS 'BEGIN END'
        COMMENT ON ROUTINE {it} IS NULL
        DROP ROUTINE {it} CASCADE -- never
    """,
    "hook": """
        ALTER FUNCTION {it} RENAME TO other
        ALTER FUNCTION {it} SET SCHEMA app
        {head} LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN NULL; END'
    """,
    "event trigger": """
        ALTER EVENT TRIGGER {it} DISABLE
        ALTER EVENT TRIGGER {it} RENAME TO other
        DROP EVENT TRIGGER {it} -- never
    """,
    "member": """
        ALTER EXTENSION syncsub DROP {kind} {it}
    """,
    "store": """
        ALTER EXTENSION {it} ADD TABLE claims
        ALTER EXTENSION {it} UPDATE
        ALTER EXTENSION {it} SET SCHEMA app -- never
        DROP EXTENSION {it} -- never
        ALTER SCHEMA "Event Store" OWNER TO stranger
        ALTER SCHEMA "Event Store" RENAME TO other;
            ALTER SCHEMA other RENAME TO "Event Store"
    """,
}

# The library cannot tell that one of these has changed. Only the event
# triggers protect them.
UNSEEN = {"view", "routine", "event trigger", "member", "store"}


@dataclass
class Form:
    kind: str
    template: str
    notes: list[str]

    def statements(self, conn):
        cursor = conn.cursor(row_factory=dict_row).execute(
            f"{MEMBERS} SELECT * FROM ({OBJECTS[self.kind]}) o ORDER BY o")
        found = [self.template.format(**row) for row in cursor]
        assert found, f"the extension has no {self.kind}"
        return found


def forms(kind):
    text = FORMS[kind].replace("\n" + " " * 12, " ").strip()
    lines = (line.partition("--") for line in text.splitlines())
    return [Form(kind, template.strip(), notes.split())
            for template, _, notes in lines]
