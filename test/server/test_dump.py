"""A dump restored into a new cluster is the same store, and carries on."""

import psycopg
import pytest
from psycopg import sql

from support import restore

MEMBERS = """
    SELECT c.oid, c.relname, c.relkind, c.oid = ANY (e.extconfig)
    FROM pg_extension e
    JOIN pg_depend d ON d.refobjid = e.oid AND d.deptype = 'e'
        AND d.classid = 'pg_class'::regclass
    JOIN pg_class c ON c.relkind IN ('r', 'S') AND (c.oid = d.objid OR c.oid IN
        (SELECT objid FROM pg_depend WHERE refobjid = d.objid
         AND classid = 'pg_class'::regclass))
    WHERE e.extname = 'syncsub'
"""


@pytest.fixture
def source(db, conn):
    """A store in a schema that needs quoting, with a gap in its positions."""
    conn.execute("""
        DROP EXTENSION syncsub;
        CREATE SCHEMA "Event Store";
        CREATE EXTENSION syncsub SCHEMA "Event Store";
        CREATE SCHEMA app;
        SET search_path = app, "Event Store";
        CREATE TABLE seen (stream_id text, stream_version bigint);
        CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
            AS $$ INSERT INTO seen VALUES (e.stream_id, e.stream_version) $$;
        SELECT syncsub_subscribe('notes', 'note', '{T}', $$data > '0'$$);
        SELECT syncsub_execute('a', '[{"type": "T", "data": 1}, {"type": "U",
            "id": "given", "source": "shop", "subject": "s", "tags": ["x"],
            "data": null, "metadata": {"k": 1},
            "time": "2020-01-02T03:04:05.678901+02:00"}]');
    """)
    with conn.transaction(force_rollback=True):
        conn.execute("""SELECT syncsub_execute('a', '{"type": "Undone"}')""")
    conn.execute("""SELECT syncsub_execute('b', '{"type": "T", "data": 1}')""")
    return db


def contents(conn):
    """The rows of each of the extension's tables and sequences."""
    found = {}
    for _, name, kind, _ in conn.execute(MEMBERS).fetchall():
        query = ("SELECT last_value, is_called FROM {}" if kind == "S"
                 else "SELECT t::text FROM {} t ORDER BY 1")
        found[name] = conn.execute(
            sql.SQL(query).format(sql.Identifier(name))).fetchall()
    return found


def test_every_table_and_sequence_is_marked_for_dumping(conn):
    marked = {name: dumped for _, name, _, dumped in conn.execute(MEMBERS)}

    assert "syncsub_events" in marked
    assert [name for name in marked if not marked[name]] == []


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_restore_into_a_new_cluster(source, conn, new_cluster, form):
    seen = "SELECT * FROM seen ORDER BY 1, 2"
    with restore(source, new_cluster(), form) as restored:
        assert contents(restored) == contents(conn)
        assert restored.execute(seen).fetchall() == [("a", 1), ("b", 1)]

        # Ids stay taken, whether they were given or generated.
        for id, origin in restored.execute(
                "SELECT id, source FROM syncsub_events").fetchall():
            with pytest.raises(psycopg.Error) as failure:
                restored.execute("""
                    SELECT syncsub_execute('c', jsonb_build_object(
                        'type', 'T', 'id', %s::text, 'source', %s::text))
                """, [id, origin])
            assert failure.value.sqlstate == "SY002"

        # The old subscription keeps its types and filter; a new one joins it.
        restored.execute("""
            SELECT syncsub_subscribe('more', 'note', '{V}');
            SELECT syncsub_execute('a', '[{"type": "T", "data": 1},
                {"type": "T", "data": 0}, {"type": "V", "data": 1}]', 2);
        """)
        assert restored.execute(seen).fetchall() == [
            ("a", 1), ("a", 3), ("a", 5), ("b", 1)]
        assert restored.execute("""
            SELECT stream_id, stream_version FROM syncsub_events
            ORDER BY global_position
        """).fetchall() == [
            ("a", 1), ("a", 2), ("b", 1), ("a", 3), ("a", 4), ("a", 5)]


def test_schema_only_dump_holds_no_subscriptions(source, new_cluster):
    with restore(source, new_cluster(), "plain", "--schema-only") as restored:
        assert restored.execute("""
            SELECT syncsub_execute('a', '{"type": "T", "data": 1}'), count(*)
            FROM syncsub_subscriptions
        """).fetchone() == (1, 0)
