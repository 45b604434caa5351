"""What a write leaves behind when it is crashed or cancelled in a handler."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from support.cluster import wait_until
from support.helpers import at_each_level, column

EVENTS = """'[{"type": "T", "id": "1"}, {"type": "T", "id": "2"},
              {"type": "T", "id": "3"}]'"""
EXECUTE = f"SELECT syncsub_execute('s', {EVENTS})"
BEST_EFFORT = f"CALL syncsub_execute_best_effort('s', {EVENTS})"
NOTHING = {"stored": [], "handled": [], "missed": []}
INTERRUPTED = {
    "stored": [1, 2, 3],
    "handled": ["a1", "b1", "a2"],
    "missed": ["b2 pending", "a3 pending", "b3 pending"],
}


def subscribe(conn, on_error):
    """Subscriptions a and b. On the second event, b waits for a lock."""
    for name in "ab":
        conn.execute(f"""
            CREATE TABLE IF NOT EXISTS seen (n serial, delivery text);
            CREATE FUNCTION {name}(e syncsub_event) RETURNS void
            LANGUAGE sql AS $$
                INSERT INTO seen (delivery) VALUES ('{name}' || e.id);
                SELECT pg_advisory_xact_lock(1) WHERE '{name}' || e.id = 'b2';
            $$""")
        conn.execute("SELECT syncsub_subscribe(%s, %s, on_error => %s)",
                     [name, name, on_error])


def outcome(db):
    with db.connect() as conn:
        return {
            "stored": column(conn, """
                SELECT stream_version FROM syncsub_events ORDER BY 1"""),
            "handled": column(conn, "SELECT delivery FROM seen ORDER BY n"),
            "missed": column(conn, """
                SELECT subscription_id || e.id || ' ' || reason
                FROM syncsub_missed LEFT JOIN syncsub_events e
                    USING (global_position)
                ORDER BY global_position, subscription_id"""),
        }


@contextmanager
def held_in_handler(db, level, statement):
    """Yield the waiting writer's pid, and the future of its statement."""
    with ThreadPoolExecutor(1) as pool, db.connect() as writer:
        writer.execute(
            "SELECT set_config('default_transaction_isolation', %s, false)",
            [level])
        pid = writer.info.backend_pid
        with db.connect() as gate:
            gate.execute("SELECT pg_advisory_lock(1)")
            write = pool.submit(writer.execute, statement)
            wait_until(lambda: gate.execute(
                "SELECT pg_blocking_pids(%s)", [pid]).fetchone()[0])
            yield pid, write
        write.exception(30)


def crash_in_handler(db, level, statement):
    def recoveries():
        return db.cluster.log().count("ready to accept connections")

    before = recoveries()
    with held_in_handler(db, level, statement) as (pid, write):
        # A commit flushes the log, so that recovery replays the open write.
        with db.connect() as conn:
            conn.execute("CREATE TABLE flushed ()")
        os.kill(pid, signal.SIGKILL)
        assert isinstance(write.exception(30), psycopg.OperationalError)
    wait_until(lambda: recoveries() > before)
    fault, = db.cluster.take_faults()
    assert f"(PID {pid}) was terminated by signal 9" in fault


@at_each_level
@pytest.mark.parametrize("on_error", ["rollback", "skip"])
def test_crash_commits_nothing(db, conn, level, on_error):
    subscribe(conn, on_error)

    crash_in_handler(db, level, EXECUTE)
    assert outcome(db) == NOTHING

    with db.connect() as retry:
        retry.execute(EXECUTE)
    assert outcome(db) == {
        "stored": [1, 2, 3],
        "handled": ["a1", "b1", "a2", "b2", "a3", "b3"],
        "missed": [],
    }


@at_each_level
def test_crash_leaves_best_effort_deliveries_pending(db, conn, level):
    subscribe(conn, "rollback")

    crash_in_handler(db, level, BEST_EFFORT)
    assert outcome(db) == INTERRUPTED

    with db.connect() as retry:
        retry.execute(BEST_EFFORT)
    assert outcome(db) == INTERRUPTED


@at_each_level
@pytest.mark.parametrize("statement, left", [
    pytest.param(EXECUTE, NOTHING, id="execute"),
    pytest.param(BEST_EFFORT, INTERRUPTED, id="best effort"),
])
def test_skip_does_not_swallow_a_cancel(db, conn, level, statement, left):
    subscribe(conn, "skip")

    with held_in_handler(db, level, statement) as (pid, write):
        conn.execute("SELECT pg_cancel_backend(%s)", [pid])
        assert isinstance(write.exception(30), psycopg.errors.QueryCanceled)

    assert outcome(db) == left


@at_each_level
def test_best_effort_delivers_no_forgotten_event(db, conn, level):
    subscribe(conn, "rollback")

    with held_in_handler(db, level, BEST_EFFORT) as (_, write):
        assert outcome(db) == INTERRUPTED
        assert column(conn, "SELECT syncsub_forget_missed('a')") == [1]
    write.result()

    assert outcome(db) == {
        "stored": [1, 2, 3],
        "handled": ["a1", "b1", "a2", "b2", "b3"],
        "missed": [],
    }
