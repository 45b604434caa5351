"""tools/migrate-message-db.sql, on the real Message DB from npm."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.types.json import Jsonb

from support.cluster import Database, wait_until
from support.helpers import column
from support.psql_tools import run_tool

pytestmark = pytest.mark.slow

WAITING = """SELECT pid FROM pg_stat_activity
             WHERE datname = current_database() AND wait_event_type = 'Lock'"""


@pytest.fixture(scope="module")
def template(session_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("message-db")
    subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder,
                    "@eventide/message-db@1.3.1"], check=True, timeout=120)
    db = session_cluster.create_database("message_db")
    subprocess.run(
        ["bash", "node_modules/@eventide/message-db/database/install.sh"],
        cwd=folder, check=True, timeout=120,
        env={**os.environ, "DATABASE_NAME": db.name, "CREATE_DATABASE": "off",
             "PGHOST": str(db.cluster.home), "PGUSER": "postgres",
             "PATH": f"{db.cluster.bindir}:{os.environ['PATH']}"})
    return db


@pytest.fixture
def db(cluster, template):
    """A store of 25 messages in five streams, on a server that is not UTC."""
    cluster.run("createdb", "--template", template.name, "migrating")
    db = Database(cluster, "migrating")
    with db.connect() as conn:
        conn.execute("""
            ALTER DATABASE migrating SET TimeZone = 'Asia/Kolkata';
            ALTER DATABASE migrating SET search_path = public, message_store
        """)
    with db.connect() as conn:
        for n in range(25):
            write(conn, f"kind{n % 5}-1",
                  [None, "null", '{"a": "\\\\"}'][n % 3],
                  [None, '{"correlationStreamName": "c-1"}'][n % 2])
    yield db
    cluster.run("dropdb", "--force", db.name)


def write(conn, stream, data=None, metadata=None, type="Happened"):
    conn.execute("SELECT write_message(gen_random_uuid()::text,"
                 " %s, %s, %s, %s)", [stream, type, data, metadata])


def migrate(db, *arguments, **options):
    return run_tool(db, "migrate-message-db", "-v", "batch_size=10",
                    *arguments, **options)


def messages(conn):
    return conn.execute("""
        SELECT stream_name, position + 1, id::text, type, data::text,
               metadata::text, time
        FROM messages ORDER BY global_position""").fetchall()


def events(conn):
    return conn.execute("""
        SELECT stream_id, stream_version, id, type, data::text,
               metadata::text, time AT TIME ZONE 'UTC'
        FROM syncsub_events ORDER BY global_position""").fetchall()


def test_copies_everything_and_then_what_is_new(db, conn):
    progress = migrate(db).stderr
    for position in 10, 20, 25:
        assert f"at position {position} of 25" in progress
    assert events(conn) == messages(conn)
    assert "this run: 0" in migrate(db).stderr

    write(conn, "kind0-1")
    write(conn, "new-1")
    assert "this run: 2" in migrate(db).stderr
    assert events(conn) == messages(conn)

    conn.execute("DROP TABLE syncsub_migration")
    assert "this run: 27" in migrate(db).stderr
    assert events(conn) == messages(conn)


def test_goes_on_after_its_session_is_killed(db, conn):
    write(conn, "held-1")
    with ThreadPoolExecutor() as pool, db.connect(autocommit=False) as holder:
        holder.execute("""SELECT syncsub_execute('held-1', '{"type": "T"}')""")
        run = pool.submit(migrate, db, check=False)
        wait_until(lambda: conn.execute(WAITING).fetchall())
        conn.execute(f"SELECT pg_terminate_backend(pid) FROM ({WAITING}) w")
        assert run.result().returncode != 0
        holder.rollback()
    assert events(conn) == messages(conn)[:20]
    assert "this run: 6" in migrate(db).stderr
    assert events(conn) == messages(conn)


def test_a_lower_position_that_commits_later_is_not_skipped(db, conn):
    with ThreadPoolExecutor() as pool, db.connect(autocommit=False) as late:
        write(late, "late-1")
        write(conn, "early-1")
        run = pool.submit(migrate, db)
        wait_until(lambda: run.done() or conn.execute(WAITING).fetchall())
        late.commit()
        run.result()
    migrate(db)
    assert events(conn) == messages(conn)


@pytest.mark.parametrize("message, cause", [
    ({"stream": "bad-1", "metadata": "[1]"}, '"metadata"'),
    ({"stream": "bad-1", "type": ""}, "empty"),
    ({"stream": "bad-" + "x" * 1000}, "bytes"),
])
def test_refuses_by_position_and_cause(db, conn, message, cause):
    write(conn, **message)
    result = migrate(db, check=False)
    assert result.returncode != 0
    assert "global position 26" in result.stderr and cause in result.stderr
    assert events(conn) == messages(conn)[:20]

    conn.execute("DELETE FROM messages WHERE global_position = 26")
    migrate(db)
    assert events(conn) == messages(conn)


def test_a_gap_in_a_stream_needs_renumber(db, conn):
    conn.execute("DELETE FROM messages WHERE global_position = 1")
    refusal = migrate(db, check=False).stderr
    assert "global position 6" in refusal and "renumber=on" in refusal
    migrate(db, "-v", "renumber=on")
    assert events(conn) == [
        (stream, version - (stream == "kind0-1"), *rest)
        for stream, version, *rest in messages(conn)]


@pytest.fixture
def admin(cluster, db):
    """psql's arguments to run as an admin that owns Message DB's objects."""
    with db.connect() as conn:
        conn.execute("""
            CREATE ROLE migrator LOGIN;
            SELECT syncsub_grant('migrator', 'admin');
            ALTER SCHEMA message_store OWNER TO migrator;
            ALTER TABLE messages OWNER TO migrator;
        """)
        yield ["--username=migrator"]
        conn.execute("""
            REASSIGN OWNED BY migrator TO postgres;
            DROP OWNED BY migrator;
            DROP ROLE migrator;
        """)


def leave_a_gap(conn, size):
    with conn.transaction(force_rollback=True):
        for _ in range(size):
            write(conn, "undone-1")


def positions(conn, table):
    return column(conn, f"SELECT global_position FROM {table} ORDER BY 1")


def write_in_syncsub(conn, count=1):
    """The last of the new events' positions."""
    conn.execute("SELECT syncsub_execute('native-1', %s)",
                 [Jsonb([{"type": "T"}] * count)])
    return positions(conn, "syncsub_events")[-1]


def test_positions_are_kept_and_new_ones_are_higher(db, conn, admin):
    for gap in 1, 40:
        leave_a_gap(conn, gap)
        write(conn, "kind0-1")
    migrate(db, *admin)
    assert positions(conn, "syncsub_events") == [*range(1, 26), 27, 68]

    # A consumer may have saved the position of a message since deleted.
    leave_a_gap(conn, 3)
    write(conn, "kept-1")
    write(conn, "deleted-1")
    conn.execute("DELETE FROM messages WHERE stream_name = 'deleted-1'")
    migrate(db, *admin)
    assert events(conn) == messages(conn)
    assert positions(conn, "syncsub_events") == positions(conn, "messages")
    assert write_in_syncsub(conn) == 74
    assert positions(conn, "syncsub_read_all(27)") == [68, 72, 74]


def test_positions_that_the_store_has_passed_move_up(db, conn, admin):
    leave_a_gap(conn, 10)
    write(conn, "kind0-1")
    assert write_in_syncsub(conn, 3) == 3
    migrate(db, *admin)
    assert events(conn)[3:] == messages(conn)
    assert positions(conn, "syncsub_events") == [*range(1, 29), 36]
    assert write_in_syncsub(conn) == 37
