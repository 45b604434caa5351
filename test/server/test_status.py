"""What the alert on syncsub_status says, to a role that may see no more."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from support import catalog, trails
from support.cluster import wait_until
from support.helpers import column, outcome

slow = pytest.mark.slow

PATIENCE = timedelta(seconds=2)


@pytest.fixture
def conn(conn):
    conn.execute("SET statement_timeout = '60s'")
    conn.execute(trails.SCHEMA)
    trails.subscribe(conn, "async")
    trails.write(conn, "a")
    trails.assert_delivered(conn, "async")
    return conn


@pytest.fixture
def role(conn):
    conn.execute("CREATE ROLE onlooker LOGIN")
    yield "onlooker"
    conn.execute("DROP OWNED BY onlooker; DROP ROLE onlooker")


@pytest.fixture
def monitor(db, conn, role):
    conn.execute("SELECT syncsub_grant(%s, 'monitor')", [role])
    with db.connect(user=role) as connection:
        yield connection


@pytest.fixture
def other(db, role):
    """A session that gets in the way."""
    with db.connect() as connection:
        yield connection


def process(conn):
    return rf"process {conn.info.backend_pid}\b"


def assert_named_in_time(monitor, started, pattern):
    """The problem shows once it has lasted for 2 seconds, and no sooner."""
    row = trails.wait_for_problem(monitor, "async", pattern)
    assert time.monotonic() - started >= PATIENCE.total_seconds()
    return row


def assert_falls_behind(conn, monitor, row):
    assert (row.state, row.missed, row.lag) == ("running", 0, 4)
    assert row.lag_time >= PATIENCE
    trails.write(conn, "a", 5)
    later = trails.alert(monitor)["async"]
    assert (later.lag, later.problem) == (9, row.problem)
    assert later.lag_time > row.lag_time
    assert column(conn, "SELECT syncsub_wait('async', NULL, '0')") == [False]


def assert_recovers(conn, monitor):
    trails.assert_delivered(conn, "async")
    row = trails.status(monitor, "async")
    assert (row.lag, row.lag_time, row.problem) == (0, timedelta(0), None)


def test_open_writer_is_named(conn, monitor, other):
    with other.transaction():
        trails.write(other, "open")
        started = time.monotonic()
        trails.write(conn, "a", 3)
        row = assert_named_in_time(
            monitor, started, f"held back by {process(other)}")
        assert_falls_behind(conn, monitor, row)
    assert_recovers(conn, monitor)


@slow
def test_writer_is_named_only_if_it_is_the_one_in_the_way(
        db, conn, monitor, other):
    with db.connect() as second, second.transaction():
        with other.transaction():
            trails.write(other, "first")
            trails.write(second, "second")
            time.sleep(2.2)
            assert trails.alert(monitor) == {}
            assert trails.status(monitor, "async").lag_time == timedelta(0)
            trails.write(conn, "a")
            trails.wait_for_problem(monitor, "async", process(other))
        trails.wait_for_problem(monitor, "async", process(second))
    assert_recovers(conn, monitor)


@slow
@pytest.mark.parametrize("restart", [False, True])
def test_prepared_writer_is_named(new_cluster, restart):
    database = trails.create(
        new_cluster({"max_prepared_transactions": 2}), "async")
    with database.connect() as conn:
        conn.execute("CREATE ROLE onlooker LOGIN")
        conn.execute("SELECT syncsub_grant('onlooker', 'monitor')")
        conn.execute("BEGIN; CREATE TABLE t (); PREPARE TRANSACTION 'benign'")
        conn.execute("BEGIN")
        trails.write(conn, "prepared")
        conn.execute("PREPARE TRANSACTION 'forgotten'")
        started = time.monotonic()
        trails.write(conn, "a", 3)
    if restart:
        database.cluster.restart()

    with (database.connect() as conn,
          database.connect(user="onlooker") as monitor):
        row = assert_named_in_time(
            monitor, started, 'held back by prepared transaction "forgotten"')
        assert_falls_behind(conn, monitor, row)
        conn.execute("COMMIT PREPARED 'forgotten'")
        assert_recovers(conn, monitor)


@slow
def test_slow_handler_is_named(conn, monitor):
    with trails.obstacle(conn, "gates", 0):
        started = time.monotonic()
        trails.write(conn, "a", 4)
        row = assert_named_in_time(
            monitor, started, "handler has been running for over 2 seconds")
        worker, = column(conn, """
            SELECT pid FROM pg_stat_activity WHERE datname = current_database()
               AND backend_type = 'syncsub worker' AND state = 'active'
               AND xact_start < clock_timestamp() - interval '1 second'
        """)
        assert row.problem.endswith(f"in process {worker}")
        assert_falls_behind(conn, monitor, row)
    assert_recovers(conn, monitor)


@slow
def test_slow_handler_of_a_rebuild_is_named(conn, monitor, other):
    with ThreadPoolExecutor(1) as pool:
        with trails.obstacle(conn, "gates", 0):
            started = time.monotonic()
            rebuild = pool.submit(
                other.execute, "CALL syncsub_rebuild('async', 'reset_async')")
            assert_named_in_time(
                monitor, started, f"handler has been .* {process(other)}")
        rebuild.result()
    assert_recovers(conn, monitor)


@slow
@pytest.mark.parametrize("statement", [
    """SELECT syncsub_redact(1, '{"data": 0}')""",
    "SELECT syncsub_delete_stream('a')"], ids=["redact", "delete_stream"])
def test_uncommitted_erasure_is_named(conn, monitor, other, statement):
    with other.transaction(force_rollback=True):
        started = time.monotonic()
        other.execute(statement)
        trails.write(conn, "b", 4)
        row = assert_named_in_time(
            monitor, started, f"uncommitted erasure, in {process(other)}")
        assert row.lag == 4
        assert trails.delivered(conn, "async") == {"a": [1]}
    assert_recovers(conn, monitor)


@slow
def test_uncommitted_catch_up_is_named(conn, monitor, other):
    conn.execute("SELECT syncsub_pause('async')")
    trails.write(conn, "a", 4)
    with other.transaction():
        started = time.monotonic()
        other.execute("CALL syncsub_catch_up('async')")
        row = assert_named_in_time(
            monitor, started, f"uncommitted catch-up.* {process(other)}")
        assert row.lag == 4
    assert_recovers(conn, monitor)


def test_failing_event_is_named(conn, monitor):
    with trails.obstacle(conn, "faults", 4):
        trails.write(conn, "a")
        trails.write(conn, "b", 3)
        row = trails.wait_for_problem(
            monitor, "async",
            r'^event "T" at position 4 \(stream "b", version 2\) failed with '
            r"SQLSTATE TR001 after [2-9] attempts$")
        assert trails.status(conn, "async").problem.endswith(": out of order")
        assert row.lag == 2 and row.lag_time > timedelta(0)
    wait_until(lambda: trails.alert(monitor) == {})
    assert_recovers(conn, monitor)


def test_monitor_can_do_nothing_else(conn, role, monitor):
    assert catalog.privileges(conn)[role] == {
        "SELECT on view public.syncsub_status",
        "SELECT on view public.syncsub_timers",
        "EXECUTE on function public.syncsub_is_origin()",
        "EXECUTE on function public.syncsub_is_attended(bigint)",
        "EXECUTE on function public.syncsub_check_handler("
        "pg_catalog.text,pg_catalog.text,boolean)"}

    statements = [
        *column(conn, """
            SELECT 'SELECT FROM ' || relname FROM pg_class
            WHERE relname ~ '^syncsub_' AND relkind IN ('r', 'v', 'S')
              AND relname NOT IN ('syncsub_status', 'syncsub_timers')"""),
        "SELECT syncsub_read('a')", "SELECT syncsub_read_all()",
        "SELECT syncsub_head()", "SELECT syncsub_wait('async')",
        """SELECT syncsub_execute('a', '{"type": "T"}')""",
        "SELECT syncsub_pause('async')",
        f"SELECT syncsub_grant('{role}', 'admin')"]
    assert "SELECT FROM syncsub_events" in statements
    assert {s: outcome(monitor.execute, s) for s in statements} == (
        dict.fromkeys(statements, "42501"))


@slow
def test_reader_can_dump_the_store(cluster, db, conn, role):
    conn.execute("SELECT syncsub_grant(%s, 'reader')", [role])
    conn.execute(f"GRANT SELECT ON trails, gates, faults TO {role}")
    dump = db.run("pg_dump", "--username", role).stdout

    restored = cluster.create_database("by_reader", extension=False)
    try:
        restored.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=dump)
        with restored.connect() as copy:
            trails.write(copy, "a")
            trails.assert_delivered(copy, "async")
            assert trails.stored(copy) == {"a": [1, 2]}
    finally:
        cluster.run("dropdb", "--force", restored.name)
