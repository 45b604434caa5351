"""Nothing lives in a session: PgBouncer, and prepared transactions."""

import subprocess
from contextlib import ExitStack

import pytest

from support.cluster import AS_USER, wait_until
from support.helpers import append, assert_handled_once, column, outcome

EVENT = {"type": "T"}
SETTINGS = """
    SELECT name, setting FROM pg_settings
    WHERE name NOT LIKE '%.%' OR source = 'session'
    UNION ALL VALUES ('user', current_user), ('pid', pg_backend_pid()::text),
        ('replaying', syncsub_replaying()::text),
        ('last position', syncsub_last_position()::text)
"""


@pytest.fixture(autouse=True)
def projection(conn):
    """Its handler has another owner and search path than the writers."""
    conn.execute("""
        CREATE TABLE seen (global_position bigint);
        CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE plpgsql
        AS $$ BEGIN
            ASSERT e.type <> 'Bad';
            INSERT INTO seen VALUES (e.global_position);
        END $$;
        CREATE FUNCTION start_over() RETURNS void LANGUAGE sql
            AS 'DELETE FROM seen';
        CREATE FUNCTION fail() RETURNS void LANGUAGE plpgsql
            AS 'BEGIN ASSERT false; END';
        CREATE FUNCTION obey(syncsub_event[], jsonb) RETURNS jsonb RETURN $2;
        SELECT syncsub_grant('pg_database_owner', 'reader');
        GRANT INSERT ON seen TO pg_database_owner;
        ALTER FUNCTION note OWNER TO pg_database_owner;
        SET search_path = public;
        SELECT syncsub_subscribe('notes', 'note');
    """)


@pytest.fixture
def pooled(db):
    """Connect through PgBouncer to "one" or "two", each a single backend."""
    home = db.cluster.home
    server = f"host={db.cluster.home} dbname={db.name} user=postgres"
    (home / "pgbouncer.ini").write_text("\n".join([
        "[databases]", f"one = {server}", f"two = {server}",
        "[pgbouncer]", "listen_addr =", f"unix_socket_dir = {home}",
        "listen_port = 6432", "auth_type = any", "pool_mode = transaction",
        "default_pool_size = 1", "query_wait_timeout = 30", ""]))
    with ExitStack() as stack:
        pooler = stack.enter_context(subprocess.Popen(
            ["/usr/sbin/pgbouncer", home / "pgbouncer.ini"], **AS_USER))
        stack.callback(pooler.terminate)
        wait_until((home / ".s.PGSQL.6432").exists)
        yield lambda pool: stack.enter_context(
            db.cluster.connect(pool, port=6432, prepare_threshold=None))


@pytest.mark.slow
@pytest.mark.parametrize("pool", ["one", "two"])
def test_a_warm_backend_obeys_another_clients_switch(pooled, conn, pool):
    writer, operator = pooled("one"), pooled(pool)
    assert append(writer, "a", EVENT) == 1
    operator.execute("SELECT syncsub_pause('notes')")
    assert append(writer, "a", EVENT) == 2
    operator.execute("SELECT syncsub_resume('notes')")
    assert append(writer, "a", EVENT) == 3
    operator.execute("SELECT syncsub_stop()")
    assert append(writer, "a", EVENT) == 4

    assert column(conn, "SELECT * FROM seen ORDER BY 1") == [1, 3]
    assert column(conn, """
        SELECT reason FROM syncsub_missed ORDER BY global_position
    """) == ["paused", "stopped"]


@pytest.mark.slow
def test_no_call_leaves_a_lock_or_setting_to_the_next_client(pooled, conn):
    client, next_client = pooled("one"), pooled("one")
    before = dict(next_client.execute(SETTINGS).fetchall())

    def call(statement, sqlstate=None):
        result = outcome(client.execute, statement)
        assert (result if isinstance(result, str) else None) == sqlstate
        assert conn.execute("SELECT locktype FROM pg_locks WHERE pid = %s",
                            [int(before["pid"])]).fetchall() == []
        assert dict(next_client.execute(SETTINGS).fetchall()) == before

    good, bad = """'{"type": "T", "tags": ["x"]}'""", """'{"type": "Bad"}'"""
    call(f"SELECT syncsub_execute('a', {good})")
    call(f"SELECT syncsub_execute('a', {bad})", "P0004")
    call(f"SELECT syncsub_decide('a', 'obey', {good})")
    call(f"SELECT syncsub_dcb_decide('[]', 'obey', {good})")
    call(f"CALL syncsub_execute_best_effort('a', {good})")
    call(f"CALL syncsub_dcb_execute_best_effort({good})")
    call("SELECT syncsub_read_all(syncsub_head(), timeout => '10ms')")
    call("SELECT syncsub_pause('notes')")
    call(f"SELECT syncsub_execute('a', {good})")
    call("CALL syncsub_catch_up('notes')")
    assert_handled_once(conn)

    call("CALL syncsub_rebuild('notes', 'fail')", "P0004")
    call("CALL syncsub_rebuild('notes', 'start_over')")
    call("SELECT syncsub_wait('notes')")
    assert_handled_once(conn)

    call(f"CALL syncsub_execute_best_effort('a', {bad})", "SY004")
    assert column(conn, "SELECT syncsub_stream_version('a')") == [5]
    call("CALL syncsub_rebuild('notes', 'start_over')", "P0004")


@pytest.fixture
def prepare(db, conn):
    """Prepare a statement as 'open', in a session that then ends."""
    def run(statement):
        with db.connect() as session:
            session.execute(f"BEGIN; {statement}; PREPARE TRANSACTION 'open'")
    conn.execute("SET lock_timeout = '100ms'")
    yield run
    if column(conn, "SELECT gid FROM pg_prepared_xacts"):
        conn.execute("ROLLBACK PREPARED 'open'")


@pytest.mark.parametrize("ending, kept", [("COMMIT", 1), ("ROLLBACK", 0)])
def test_a_prepared_write_holds_what_an_open_one_does(
        conn, prepare, ending, kept):
    prepare("""SELECT syncsub_execute(
        'a', '{"type": "T", "id": "i", "tags": ["x"]}')""")
    boundary = """SELECT syncsub_dcb_read('[{"tags": ["x"]}]')"""

    assert append(conn, "a", EVENT) == "55P03"
    assert append(conn, "b", {"type": "T", "id": "i"}) == "55P03"
    assert outcome(conn.execute, boundary) == "55P03"
    assert outcome(
        conn.execute, "SELECT syncsub_subscribe('more', 'note')") == "55P03"
    assert append(conn, "b", EVENT) == 1
    assert_handled_once(conn)

    conn.execute(f"{ending} PREPARED 'open'")
    assert len(column(conn, boundary)) == kept
    assert append(conn, "a", EVENT) == kept + 1
    assert_handled_once(conn)


@pytest.mark.parametrize("ending, seen", [
    ("COMMIT", [1, 2]), ("ROLLBACK", [1, 2, 3])])
def test_a_prepared_pause_holds_from_its_commit(conn, prepare, ending, seen):
    assert append(conn, "a", EVENT) == 1
    prepare("SELECT syncsub_pause('notes')")
    assert append(conn, "a", EVENT) == 2
    conn.execute(f"{ending} PREPARED 'open'")
    assert append(conn, "a", EVENT) == 3

    assert column(conn, "SELECT * FROM seen ORDER BY 1") == seen


def test_an_async_subscription_gets_a_prepared_write(conn, prepare):
    conn.execute("""
        SELECT syncsub_cancel('notes'),
               syncsub_subscribe('later', 'note', mode => 'async')
    """)
    prepare("""SELECT syncsub_execute('a', '{"type": "T"}')""")
    assert append(conn, "b", EVENT) == 1
    conn.execute("RESET lock_timeout")
    assert column(conn, "SELECT syncsub_wait('later', 2, '200ms')") == [False]

    conn.execute("COMMIT PREPARED 'open'")
    wait_until(lambda: column(conn, "SELECT * FROM seen") == [1, 2])
