"""Each long operation gives way to a cancel or a termination, and cleanly."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import wait_until
from support.helpers import assert_handled_once, column, outcome, write

pytestmark = pytest.mark.slow

MESSAGES = {
    "pg_cancel_backend": "ERROR:  canceling statement due to user request",
    "pg_terminate_backend": "FATAL:  terminating connection due to admin",
}
each_way = pytest.mark.parametrize("way", MESSAGES)

# gate() waits while another transaction holds advisory lock 1.
SETUP = """
    CREATE FUNCTION gate() RETURNS void LANGUAGE sql AS
        'SELECT pg_advisory_xact_lock_shared(1)';
    CREATE TABLE seen (global_position bigint);
    CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql AS $$
        INSERT INTO seen VALUES (e.global_position);
        SELECT gate() WHERE e.stream_id = 'gate' $$;
    CREATE FUNCTION reset() RETURNS void LANGUAGE sql AS 'DELETE FROM seen';
    CREATE FUNCTION idle(syncsub_event) RETURNS void LANGUAGE sql AS '';
    CREATE FUNCTION effect(syncsub_event[]) RETURNS void LANGUAGE sql AS
        'SELECT gate()';
    CREATE FUNCTION ponder(syncsub_event[], jsonb) RETURNS jsonb
        LANGUAGE sql AS 'SELECT gate(); SELECT $2';
    SELECT syncsub_subscribe('notes', 'note');
    SELECT syncsub_subscribe('turns', 'idle', '{Turn}', exclusive => true);
    SELECT syncsub_subscribe('paused', 'idle', '{Never}');
    SELECT syncsub_pause('paused');
    SELECT syncsub_execute('s', '{"type": "T"}');
"""
EVENT = """'{"type": "T"}'"""
QUERY = """'[{"tags": ["t"]}]'"""
GATE = "pg_advisory_xact_lock(1)"
WRITE = f"syncsub_execute('s', {EVENT})"
TAGGED = """syncsub_dcb_execute('{"type": "T", "tags": ["t"]}')"""
WITH_ID = """syncsub_execute('%s', '{"type": "T", "id": "1"}')"""
TURN = """syncsub_execute('%s', '{"type": "Turn"}')"""
REDACT = """syncsub_redact(1, '{"subject": "x"}')"""

# What an open transaction has done, and the call that then has to wait.
WAITS = {
    "stream": (WRITE, WRITE),
    "import": (WRITE, f"syncsub_import('s', {EVENT})"),
    "id": (WITH_ID % "a", WITH_ID % "b"),
    "turn": (TURN % "a", TURN % "b"),
    "handler": (GATE, f"syncsub_execute('gate', {EVENT})"),
    "side effect": (GATE, f"syncsub_execute('s', {EVENT}, NULL, 'effect')"),
    "decide": (GATE, f"syncsub_decide('s', 'ponder', {EVENT})"),
    "dcb_decide": (GATE, f"syncsub_dcb_decide({QUERY}, 'ponder', {EVENT})"),
    "dcb_read": (TAGGED, f"syncsub_dcb_read({QUERY})"),
    "dcb_execute": (TAGGED, f"syncsub_dcb_execute({EVENT}, {QUERY})"),
    "long poll": (WRITE, "syncsub_read_all(1, timeout => '1h')"),
    "wait": (WRITE, "syncsub_wait('paused', timeout => '1h')"),
    "subscribe": (WRITE, "syncsub_subscribe('new', 'idle')"),
    "switch": ("syncsub_resume('paused')", "syncsub_cancel('paused')"),
    "redact": (REDACT, REDACT),
    "delete_stream": (WRITE, "syncsub_delete_stream('s')"),
    "truncate": (WRITE, "syncsub_truncate()"),
}
WAITING = "wait_event_type IN ('Lock', 'Extension', 'Timeout')"
LARGE = 100_000
MANY = f"""(SELECT jsonb_agg('{{"type": "T", "tags": ["t"]}}'::jsonb)
            FROM generate_series(1, {LARGE}))"""


@pytest.fixture(autouse=True)
def store(conn):
    conn.execute(SETUP)


def interrupt(db, conn, way, statement, when=WAITING):
    """Interrupt the statement once `when` holds for its session."""
    with ThreadPoolExecutor(1) as pool, db.connect() as victim:
        victim.execute("SET statement_timeout = '60s'")
        pid = victim.info.backend_pid
        result = pool.submit(outcome, victim.execute, statement)
        wait_until(lambda: result.done() or column(conn, f"""
            SELECT {way}(pid) FROM pg_stat_activity
            WHERE pid = {pid} AND state = 'active' AND {when}"""))
        result.result(timeout=20)
        # The driver drops the SQLSTATE of an error that ends the connection.
        assert f"[{pid}] {MESSAGES[way]}" in db.cluster.log()
        wait_until(lambda: not column(
            conn, f"SELECT locktype FROM pg_locks WHERE pid = {pid}"))
        if way == "pg_cancel_backend":
            assert column(victim, "SELECT syncsub_replaying()") == [False]
            assert column(
                victim, "SELECT syncsub_execute('unused', '[]')") == [0]


def assert_works(conn, events):
    """The store has that many events, and the next write is right."""
    write(conn, "s")
    assert column(conn, "SELECT count(*) FROM syncsub_read_all(0, NULL)") == [
        events + 1]
    assert_handled_once(conn)
    assert column(conn, "SELECT id || ' ' || state FROM syncsub_status"
                  " ORDER BY 1") == [
        "notes running", "paused paused", "turns running"]


@pytest.mark.parametrize("name", WAITS)
def test_a_waiting_call(db, conn, name):
    blocker, call = WAITS[name]
    with db.connect() as other, other.transaction(force_rollback=True):
        other.execute(f"SELECT {blocker}")
        for way in MESSAGES:
            interrupt(db, conn, way, f"SELECT {call}")
    assert_works(conn, 1)


@each_way
@pytest.mark.parametrize(
    "call", ["execute('big', %s)", "import('big', %s)", "dcb_execute(%s)"])
def test_a_large_write(db, conn, way, call):
    interrupt(db, conn, way, f"SELECT syncsub_{call % MANY}",
              "pg_relation_size('syncsub_events') > 100000")
    assert_works(conn, 1)


@pytest.mark.parametrize("call", [
    "read('big', n)", "read_all(n, NULL)", f"dcb_read({QUERY}, n)"])
def test_long_reads(db, conn, call):
    conn.execute(
        f"SELECT syncsub_execute('big', {MANY.replace(str(LARGE), '5000')})")
    for way in MESSAGES:
        interrupt(db, conn, way, f"""
            SELECT count(*) FROM generate_series(0, 100000) AS i,
                mod(i, 2) AS n, syncsub_{call}""",
                  "clock_timestamp() > query_start + '50ms'")
    assert_works(conn, 5001)


@each_way
@pytest.mark.parametrize("call", [
    "catch_up('notes')", "rebuild('notes', 'reset')"])
def test_catch_up_finishes_an_interrupted_replay(db, conn, way, call):
    conn.execute(f"""
        SELECT syncsub_pause('notes');
        SELECT {WRITE} FROM generate_series(1, 2500);
        SELECT syncsub_execute('gate', {EVENT})""")
    with conn.transaction():
        conn.execute(f"SELECT {GATE}")
        with db.connect() as watcher:
            interrupt(db, watcher, way, f"CALL syncsub_{call}",
                      "wait_event = 'advisory'")
    conn.execute("CALL syncsub_catch_up('notes')")
    assert_works(conn, 2502)


@each_way
def test_a_best_effort_write_stays_and_shows_its_miss(db, conn, way):
    with db.connect() as other:
        other.execute("SELECT pg_advisory_lock(1)")
        interrupt(db, conn, way,
                  f"CALL syncsub_execute_best_effort('gate', {EVENT})",
                  "wait_event = 'advisory'")
    assert column(conn, "SELECT reason FROM syncsub_missed") == ["pending"]
    conn.execute("CALL syncsub_catch_up('notes')")
    assert_works(conn, 2)
