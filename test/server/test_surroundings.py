"""The database changes under warm backends, or has unusual locale settings."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import wait_until
from support.helpers import append, column, outcome

EVENT = {"type": "T", "tags": ["t"]}
PROJECTION = """
    CREATE TABLE seen (note text);
    CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO seen VALUES (current_user); END $$;
    SELECT syncsub_subscribe('notes', 'note', filter => $$type = 'T'$$)"""


@pytest.fixture
def role(db, conn):
    """A role of this test's own, which may write."""
    name = f"{db.name}_writer"
    conn.execute(f"CREATE ROLE {name} LOGIN")
    conn.execute("SELECT syncsub_grant(%s, 'writer')", [name])
    return name


@pytest.fixture
def warm(db, conn, role):
    """A writer's backend that has cached all it can: the stream is at 10."""
    conn.execute(PROJECTION)
    with db.connect(user=role) as connection:
        for version in range(1, 11):
            assert append(connection, "s", EVENT) == version
        conn.execute("DELETE FROM seen")
        yield connection


@pytest.mark.parametrize("change, sqlstate, repair", [
    ("ALTER FUNCTION note RENAME TO other", "55000",
     "ALTER FUNCTION other RENAME TO note"),
    ("CREATE SCHEMA away; ALTER FUNCTION note SET SCHEMA away", "55000",
     "ALTER FUNCTION away.note SET SCHEMA public"),
    ("DROP FUNCTION note", "55000",
     """CREATE FUNCTION note(syncsub_event) RETURNS void LANGUAGE sql
            AS 'INSERT INTO seen VALUES (current_user)'"""),
    ("ALTER TABLE seen RENAME TO other", "42P01",
     "ALTER TABLE other RENAME TO seen"),
    ("DROP TABLE seen", "42P01",
     "CREATE TABLE seen (note varchar(20), added int)"),
])
def test_handler_broken_and_repaired(conn, warm, change, sqlstate, repair):
    conn.execute(change)
    assert append(warm, "s", EVENT) == sqlstate
    conn.execute(repair)
    assert append(warm, "s", EVENT) == 11
    assert column(conn, "SELECT note FROM seen") == ["postgres"]


def test_handler_replaced(conn, warm):
    conn.execute("""
        CREATE OR REPLACE FUNCTION note(e syncsub_event) RETURNS void
            LANGUAGE sql AS $$ INSERT INTO seen VALUES ('new body') $$""")
    assert append(warm, "s", EVENT) == 11
    assert column(conn, "SELECT note FROM seen") == ["new body"]


def test_handler_and_table_given_a_new_owner(conn, warm, role):
    conn.execute(f"ALTER FUNCTION note OWNER TO {role}")
    assert append(warm, "s", EVENT) == "42501"
    conn.execute(f"ALTER TABLE seen OWNER TO {role}")
    assert append(warm, "s", EVENT) == 11
    assert column(conn, "SELECT note FROM seen") == [role]


def exercise(conn):
    """Use each kind of cache on a store whose stream "new" is unwritten."""
    assert append(conn, "new", [{**EVENT, "id": "1"}, EVENT], 0) == 2
    for source in ("syncsub_read('new')", "syncsub_read_all()",
                   """syncsub_dcb_read('[{"tags": ["t"]}]')"""):
        assert column(conn, f"""
            SELECT stream_version FROM {source} WHERE stream_id = 'new'
        """) == [1, 2]


@pytest.mark.parametrize("schema", ["public", "elsewhere"])
def test_extension_dropped_and_created_again(conn, warm, role, schema):
    for session in (conn, warm):
        session.execute("SET search_path = public, elsewhere")
    conn.execute("CREATE SCHEMA elsewhere")
    for session in (warm, conn, warm):
        exercise(session)
        assert column(conn, "SELECT count(*) FROM seen") == [2]
        assert column(conn, "SELECT syncsub_delete_stream('new')") == [2]
        assert column(conn, "SELECT syncsub_pause('notes')") == [True]

        conn.execute("DROP EXTENSION syncsub CASCADE; DROP TABLE seen")
        assert append(warm, "s", EVENT) == "42883"
        conn.execute(f"CREATE EXTENSION syncsub SCHEMA {schema}")
        conn.execute("SELECT syncsub_grant(%s, 'writer')", [role])
        assert column(warm, "SELECT syncsub_head()") == [0]
        conn.execute(PROJECTION)


def test_dropping_the_extension_rolled_back(conn, warm):
    with conn.transaction(force_rollback=True):
        conn.execute("DROP EXTENSION syncsub CASCADE")
        conn.execute("CREATE EXTENSION syncsub")
        assert append(conn, "s", EVENT) == 1
    assert [append(conn, "s", EVENT), append(warm, "s", EVENT)] == [11, 12]
    assert column(conn, "SELECT count(*) FROM seen") == [2]


def test_schema_renamed(conn, warm):
    switch = "SELECT syncsub_pause('notes') AND syncsub_resume('notes')"
    conn.execute(switch)
    conn.execute("ALTER SCHEMA public RENAME TO store")
    for session in (conn, warm):
        session.execute("SET search_path = store")

    # The handler has moved with the schema, so it is declared again.
    assert append(warm, "s", EVENT) == "55000"
    conn.execute("SELECT syncsub_subscribe('notes', 'note', replace => true)")
    assert column(conn, switch) == [True]
    exercise(warm)
    assert column(conn, "SELECT count(*) FROM seen") == [2]


def test_writing_during_reindex_concurrently(db, conn, warm):
    conn.execute("CREATE INDEX ON syncsub_events (lower(type))")
    conn.execute("CREATE EXTENSION amcheck")
    events = []

    def write():
        events.append({**EVENT, "id": str(len(events))})
        assert append(warm, "busy", events[-1]) == len(events)
        assert append(warm, "other", events[-1]) == "SY002"

    def reindex():
        with db.connect() as session:
            for table in ("syncsub_events", "syncsub_keys"):
                session.execute(f"REINDEX TABLE CONCURRENTLY {table}")

    # Each phase waits for the table's lockers. Two readers take turns to hold
    # it up, so that there is a write in every phase.
    def blocks(reader):
        return conn.execute("""
            SELECT EXISTS (SELECT FROM pg_stat_activity
                           WHERE %s = ANY (pg_blocking_pids(pid)))
        """, [reader.info.backend_pid]).fetchone()[0]

    hold = "BEGIN; LOCK syncsub_events, syncsub_keys IN ROW EXCLUSIVE MODE"
    with (ThreadPoolExecutor(1) as pool,
          db.connect() as holder, db.connect() as successor):
        holder.execute(hold)
        done = pool.submit(reindex)
        while not done.done():
            wait_until(lambda: done.done() or blocks(holder))
            write()
            successor.execute(hold)
            holder.execute("COMMIT")
            holder, successor = successor, holder
        done.result()

    assert len(events) >= 8
    assert len(conn.execute("""
        SELECT bt_index_parent_check(indexrelid, heapallindexed => true)
        FROM pg_index
        WHERE indrelid = ANY ('{syncsub_events, syncsub_keys}'::regclass[])
    """).fetchall()) == 5


@pytest.mark.parametrize("options, bytes_per_letter", [
    ("ENCODING LATIN1", 1),
    ("ENCODING SQL_ASCII", 2),
    ("LOCALE_PROVIDER icu ICU_LOCALE 'und-u-kn-ks-level1'", 2),
], ids=["latin1", "sql_ascii", "icu"])
def test_encodings_and_collations(cluster, request, options, bytes_per_letter):
    name = request.node.callspec.id
    with cluster.connect() as conn:
        conn.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
    names = ["B", "a10", "a9", "b", "e", "É", "é"]  # in byte order
    write = """
        SELECT syncsub_execute(%(name)s, jsonb_build_object(
            'type', %(name)s::text, 'id', %(name)s::text,
            'tags', ARRAY[%(name)s::text]), 0)"""

    with cluster.connect(name, client_encoding="UTF8") as conn:
        conn.execute("""
            CREATE EXTENSION syncsub;
            CREATE TABLE seen (n serial, handler text, type text)""")
        for name in reversed(names):
            conn.execute(f"""
                CREATE FUNCTION "{name}"(e syncsub_event) RETURNS void
                    LANGUAGE sql AS $$
                    INSERT INTO seen VALUES (DEFAULT, '{name}', e.type) $$;
                SELECT syncsub_subscribe('{name}', '"{name}"', '{{é, b}}',
                                         $$stream_id = 'é'$$)""")

        # Names that differ only in case or accent are different names.
        for name in names:
            assert conn.execute(write, {"name": name}).fetchone() == (1,)
        for name in names:
            for source in (
                    f"syncsub_read('{name}')",
                    f"syncsub_read_all(types => '{{{name}}}')",
                    f"""syncsub_dcb_read('[{{"tags": ["{name}"]}}]')"""):
                assert column(conn, f"SELECT id FROM {source}") == [name]
        assert conn.execute(
            "SELECT handler, type FROM seen ORDER BY n"
        ).fetchall() == [(name, "é") for name in names]

        assert column(conn, "SELECT syncsub_delete_stream('é')") == [1]
        assert column(
            conn, "SELECT id FROM syncsub_dcb_read('[]')") == names[:-1]

        # The limit on names counts bytes in the database's encoding.
        longest = "é" * (1000 // bytes_per_letter)
        assert conn.execute(write, {"name": longest}).fetchone() == (1,)
        assert outcome(conn.execute, write, {"name": longest + "é"}) == "54000"
