"""Sessions and workers whose library is not the one for the schema."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from psycopg.types.json import Jsonb

from support import catalog, old_calls, old_store
from support.cluster import wait_until
from support.helpers import append, column, outcome, restore
from support.old_calls import failure, sqlstates
from support.old_store import connect, paid, wait_until_blocked
from support.release import UPDATE, VERSION

pytestmark = pytest.mark.slow

CALLS = old_calls.calls()

# What writes, erases or delivers.
CHANGES = {
    **{name: CALLS[f"syncsub_{name}"] for name in (
        "execute", "execute_best_effort", "import", "decide", "dcb_decide",
        "dcb_execute", "dcb_execute_best_effort", "redact", "delete_stream",
        "truncate")},
    "catch_up": "CALL syncsub_catch_up('paused')",
    "continue a rebuild": "CALL syncsub_catch_up('rebuilt')",
    "rebuild": "CALL syncsub_rebuild('plain', 'reset_rebuilt')",
}
WORKERS = """
    SELECT pid FROM pg_stat_activity WHERE backend_type = 'syncsub worker'
"""


def old_session(store):
    """A session with the installed library loaded and its caches filled."""
    conn = connect(store)
    with conn.transaction(force_rollback=True):
        assert append(conn, "a", paid(0)) == 6
        conn.execute(CALLS["syncsub_redact"])
    return conn


def rows(store, layout):
    """The tables' contents; a call that fails may still draw a position."""
    with connect(store) as conn:
        found = old_store.contents(conn, layout)
    del found["syncsub_positions"], found["syncsub_progress"]
    return found


def table_layout(store):
    with connect(store) as conn:
        return old_store.layout(conn, views=False)


def assert_carries_on(store):
    with connect(store) as conn:
        old_store.assert_carries_on(conn)


def assert_update_is_refused(conn):
    error = failure(conn, UPDATE)
    assert error and error.sqlstate == "55000"
    assert "old library" in error.diag.message_primary
    assert "new session" in error.diag.message_hint
    assert "shared_preload_libraries" in error.diag.message_hint
    assert catalog.version(conn) == VERSION


def hold_up_the_worker(conn):
    """Have the subscription async retry an event until faults is empty."""
    conn.execute("INSERT INTO faults VALUES ('async', 9)")
    assert append(conn, "d", paid(9)) == 1
    wait_until(lambda: column(conn, """
        SELECT problem ~ 'refuses 9' FROM syncsub_status WHERE id = 'async'
    """) == [True])


def test_before_the_update_every_function_asks_for_it(installation, store):
    with connect(store) as conn:
        assert catalog.c_functions_for_users(conn) == CALLS.keys()
    statements = {**CALLS, "syncsub_status": "SELECT * FROM syncsub_status"}
    installation.install_checkout()

    answers = {}
    for name, statement in statements.items():
        with connect(store) as conn:
            error = failure(conn, statement)
        answers[name] = error and (
            error.sqlstate, UPDATE in (error.diag.message_hint or ""))
    assert answers == dict.fromkeys(statements, ("55000", True))


def test_a_session_that_was_refused_works_afterwards(installation, store):
    installation.install_checkout()
    with connect(store) as conn:
        assert append(conn, "a", paid(0)) == "55000"
        old_store.update(store)
        old_store.assert_carries_on(conn)


def test_before_the_update_maintenance_and_ddl_work(installation, store):
    installation.install_checkout()
    with connect(store) as conn:
        for statement in (
            "VACUUM",
            "ANALYZE",
            "VACUUM FULL",
            'REINDEX SCHEMA "Event Store"',
            "REINDEX TABLE CONCURRENTLY syncsub_events",
            "CREATE TABLE app.other (n int)",
            "ALTER TABLE other ADD m int, ENABLE ROW LEVEL SECURITY",
            "CREATE UNIQUE INDEX ON other (n)",
            "CREATE POLICY everybody ON other USING (true)",
            "CREATE RULE keep AS ON DELETE TO other DO INSTEAD NOTHING",
            "CREATE TRIGGER t AFTER INSERT ON other EXECUTE FUNCTION audit()",
            "ALTER TABLE other ENABLE TRIGGER ALL",
            "DROP TABLE other",
        ):
            conn.execute(statement)
    with restore(store, store.cluster, "plain") as copy:
        old_store.assert_carries_on(copy)

    old_store.update(store)
    assert_carries_on(store)


def test_an_old_session_cannot_run_the_update(installation, store):
    with old_session(store) as old:
        installation.install_checkout()
        assert_update_is_refused(old)
        assert append(old, "other", {"type": "Other"}) == 1
    old_store.update(store)
    assert_carries_on(store)


def test_after_the_update_an_old_session_changes_nothing(installation, store):
    layout = table_layout(store)
    with ExitStack() as stack:
        sessions = {name: stack.enter_context(old_session(store))
                    for name in CHANGES}
        before = rows(store, layout)
        installation.install_checkout()
        old_store.update(store)

        # A first failure may leave caches in a state that lets the next by.
        for _ in range(2):
            assert {name: outcome(old.execute, CHANGES[name])
                    for name, old in sessions.items()
                    } == dict.fromkeys(CHANGES, "55000")
    assert rows(store, layout) == before
    assert_carries_on(store)


@pytest.mark.parametrize("name", CHANGES)
def test_nor_does_one_that_waited_for_the_update(installation, store, name):
    layout = table_layout(store)
    with old_session(store) as old, ThreadPoolExecutor() as pool:
        before = rows(store, layout)
        installation.install_checkout()
        with connect(store) as new, new.transaction():
            new.execute(UPDATE)
            call = pool.submit(sqlstates, old, {name: CHANGES[name]})
            wait_until_blocked(store, old)
        assert call.result() == {name: "55000"}
    assert rows(store, layout) == before
    assert_carries_on(store)


def test_the_update_waits_for_an_open_write(installation, store):
    with old_session(store) as old, connect(store) as new:
        installation.install_checkout()
        with ThreadPoolExecutor() as pool, old.transaction():
            assert append(old, "d", paid(9)) == 1
            update = pool.submit(new.execute, UPDATE)
            wait_until_blocked(store, new)
            assert append(old, "d", paid(10)) == 2
        update.result()

        assert append(old, "d", paid(0)) == "55000"
        assert append(new, "d", paid(11)) == 3
        old_store.wait_for(new, "async")
        trails = old_store.trails(new)
        assert trails["plain"]["d"] == trails["async"]["d"] == [9, 10, 11]


def test_no_deadlock_with_a_look_at_the_status(installation, store):
    with old_session(store) as old, old_session(store) as monitor:
        installation.install_checkout()
        with connect(store) as new, ThreadPoolExecutor() as pool:
            with old.transaction():
                assert append(old, "d", paid(9)) == 1
                update = pool.submit(failure, new, UPDATE)
                wait_until_blocked(store, new)
                look = pool.submit(failure, monitor, "TABLE syncsub_status")
                wait_until(lambda: look.done() or column(old, f"""
                    SELECT pg_blocking_pids({monitor.info.backend_pid})
                """) != [[]])
            assert update.result() is None
            assert not look.result() or look.result().sqlstate == "55000"


def test_no_deadlock_with_a_read_and_then_a_write(installation, store):
    with old_session(store) as old, connect(store) as new:
        installation.install_checkout()
        with ThreadPoolExecutor() as pool, old.transaction():
            old.execute("SELECT syncsub_read('d')")
            update = pool.submit(failure, new, UPDATE)
            wait_until_blocked(store, new)
            assert append(old, "d", paid(9), 0) == 1
        assert update.result() is None


@pytest.mark.parametrize("call", [
    "SELECT syncsub_execute(%s, %s)",
    "SELECT syncsub_decide(%s, 'pay', %s)",
], ids=["execute", "decide"])
def test_an_update_among_busy_writers_loses_nothing(installation, store, call):
    def write(stream, old):
        """Returns the numbers that were stored, and the error at the end."""
        for number in range(100_000):
            try:
                old.execute(call, [stream, Jsonb(paid(number))])
            except psycopg.Error as error:
                return list(range(number)), error.sqlstate

    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        sessions = {stream: stack.enter_context(old_session(store))
                    for stream in ("d", "e", "f")}
        watcher = stack.enter_context(connect(store))
        writers = {stream: pool.submit(write, stream, old)
                   for stream, old in sessions.items()}
        wait_until(
            lambda: old_store.trails(watcher)["async"].keys() >= {*sessions})
        installation.install_checkout()
        old_store.update(store)
        results = {stream: writers[stream].result() for stream in writers}

    with connect(store) as conn:
        old_store.wait_for(conn, "async")
        trails = old_store.trails(conn)
    for name in ("plain", "array", "async"):
        assert results == {
            stream: (trails[name][stream], "55000") for stream in results}


def test_an_old_rebuild_ends_with_the_batch_that_it_is_in(installation, store):
    # Else more batches may pass while the update tries for all of its locks.
    at_once = f"LOCK syncsub_progress; {UPDATE}"
    with old_session(store) as old, connect(store) as new:
        installation.install_checkout()
        with ThreadPoolExecutor() as pool, old_store.gate(store, "rebuilt", 1):
            rebuild = pool.submit(outcome, old.execute, """
                CALL syncsub_rebuild('rebuilt', 'reset_rebuilt')""")
            wait_until_blocked(store, old)
            update = pool.submit(new.execute, at_once)
            wait_until_blocked(store, new)
        update.result()
        assert rebuild.result() == "55000"
        assert old_store.trails(new)["rebuilt"] == {"a": [1]}
    assert_carries_on(store)


def test_an_old_worker_gives_way_to_a_new_one(installation, store):
    with connect(store) as conn:
        hold_up_the_worker(conn)
        [worker] = column(conn, WORKERS)
    installation.install_checkout()
    old_store.update(store)

    with connect(store) as conn:
        wait_until(lambda: worker not in column(conn, WORKERS))
        conn.execute("DELETE FROM faults")
        assert append(conn, "d", paid(10)) == 2
        old_store.wait_for(conn, "async")
        assert old_store.trails(conn)["async"]["d"] == [9, 10]


@pytest.fixture
def preloaded(store):
    store.cluster.configure({"shared_preload_libraries": "syncsub"})
    store.cluster.restart()
    return store


def test_preloaded_the_update_needs_a_restart(installation, preloaded):
    installation.install_checkout()
    with connect(preloaded) as conn:
        assert_update_is_refused(conn)
    preloaded.cluster.restart()
    old_store.update(preloaded)
    assert_carries_on(preloaded)


def test_preloaded_delivery_resumes_with_no_call(installation, preloaded):
    with connect(preloaded) as conn:
        hold_up_the_worker(conn)
    installation.install_checkout()
    preloaded.cluster.restart()
    with connect(preloaded) as conn:
        conn.execute("DELETE FROM faults")
        conn.execute("SELECT pg_sleep(1)")  # a worker finds the old schema
        assert "d" not in old_store.trails(conn)["async"]
    old_store.update(preloaded)

    with connect(preloaded) as conn:
        wait_until(lambda: old_store.trails(conn)["async"].get("d") == [9], 15)
