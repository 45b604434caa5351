"""Databases and subscriptions share the workers, and no due work is left."""

import os
import signal
import time
from contextlib import ExitStack

import pytest

from support.cluster import wait_until
from support.helpers import column, write
from support.workers import (
    HANG, NOTE, PATIENCE, SEEN, await_seen, await_sleeper, problem, processes,
    sleepers, subscribe_async, value, wait, workers)

pytestmark = pytest.mark.slow

MAX_WORKERS = 4
MANY_STREAMS = """SELECT count(syncsub_execute('s' || n, '{"type": "T"}'))
                  FROM generate_series(1, %s) AS n"""

# The first call hangs. A sequence remembers that through a rollback.
HANG_ONCE = f"IF nextval('calls') = 1 THEN {HANG}; END IF; {NOTE}"


def twenty_databases(cluster, stack):
    cluster.create_database("model")
    with cluster.connect() as conn:
        for n in range(20):
            conn.execute(
                f"CREATE DATABASE db{n} TEMPLATE model STRATEGY file_copy")
    return [stack.enter_context(cluster.connect(f"db{n}")) for n in range(20)]


def assert_within_limits(conn):
    # A worker that has given up its seat shows until its process has ended.
    seen = []
    for _ in range(5):
        seen.append(processes(conn))
        if seen[-1][0] <= MAX_WORKERS and seen[-1][1] <= 1:
            return
        time.sleep(0.05)
    pytest.fail(f"too many workers or launchers: {seen}")


def parallel_workers(conn):
    with conn.transaction():
        conn.execute("""
            SET LOCAL parallel_setup_cost = 0;
            SET LOCAL parallel_tuple_cost = 0;
            SET LOCAL min_parallel_table_scan_size = 0""")
        plan = value(conn, "EXPLAIN (ANALYZE, FORMAT JSON) TABLE numbers")
    return plan[0]["Plan"]["Workers Launched"]


def hang_with_backlog(db):
    """Leave three events undelivered, and return the pid of their worker."""
    with db.connect() as conn:
        conn.execute(SEEN + "CREATE SEQUENCE calls")
        subscribe_async(conn, "notes", HANG_ONCE)
        conn.execute(MANY_STREAMS, [3])
        return await_sleeper(conn)


def test_twenty_databases_are_served_while_some_fail(new_cluster):
    cluster = new_cluster()
    with ExitStack() as stack:
        conns = twenty_databases(cluster, stack)
        failing, healthy = conns[:8], conns[8:]
        observer = stack.enter_context(cluster.connect())
        observer.execute(
            "CREATE TABLE numbers AS SELECT generate_series(1, 1000)")
        for n, conn in enumerate(failing):
            subscribe_async(conn, "notes", "RAISE 'for ever'",
                            '{"partitions": 4}' if n % 2 else "{}")
        for conn in healthy:
            conn.execute(SEEN)
            subscribe_async(conn, "notes", NOTE)

        def all_have(count):
            assert_within_limits(observer)
            launched.append(parallel_workers(observer))
            return all(value(conn, "SELECT count(*) FROM seen") == count
                       for conn in healthy)

        launched = []
        for round in range(1, 4):
            for conn in conns:
                conn.execute(MANY_STREAMS, [10])
            wait_until(lambda: all_have(10 * round), 60)
        assert launched.count(0) <= len(launched) // 4
        for conn in failing:
            wait_until(lambda: "for ever" in (problem(conn, "notes") or ""))


def test_twenty_long_backlogs_all_make_progress(new_cluster):
    cluster = new_cluster()
    with ExitStack() as stack:
        conns = twenty_databases(cluster, stack)
        for conn in conns:
            # That is 500 seconds of work each, so no backlog ends.
            conn.execute(SEEN)
            options = '{"partitions": 8}' if conn in conns[::2] else "{}"
            subscribe_async(
                conn, "notes", f"PERFORM pg_sleep(0.25); {NOTE}", options)
        for conn in conns:
            conn.execute(MANY_STREAMS, [2000])

        def counts():
            assert_within_limits(conns[0])
            return [value(conn, "SELECT count(*) FROM seen") for conn in conns]

        for _ in range(2):
            before = counts()
            wait_until(lambda: all(
                now > then for now, then in zip(counts(), before)), 90)


def test_no_subscription_holds_all_workers(new_cluster):
    db = new_cluster().create_database("store")
    with db.connect() as conn:
        conn.execute(SEEN)
        subscribe_async(conn, "greedy", HANG, '{"partitions": 16}')
        conn.execute(MANY_STREAMS, [100])
        wait_until(lambda: len(sleepers(conn)) >= MAX_WORKERS - 1)
        subscribe_async(conn, "notes", NOTE)
        for count in 1, 2, 3:
            write(conn, "a")
            await_seen(conn, count)
        assert len(sleepers(conn)) == MAX_WORKERS - 1

        with db.cluster.create_database("other").connect() as other:
            other.execute(SEEN)
            subscribe_async(other, "notes", NOTE)
            write(other, "a")
            await_seen(other, 1)


def test_the_status_says_when_no_worker_is_free(new_cluster):
    cluster = new_cluster({"syncsub.max_workers": 1})
    db = cluster.create_database("store")
    with db.connect() as conn:
        subscribe_async(conn, "hung", HANG)
        write(conn, "a")
        await_sleeper(conn)
        conn.execute(SEEN)
        subscribe_async(conn, "notes", NOTE)
        write(conn, "a")
        wait_until(lambda: "no background worker is free"
                   in (problem(conn, "notes") or ""))
        assert "handler has been running" in problem(conn, "hung")
        assert processes(conn) == (1, 1)

        # A reload is enough to get another.
        cluster.configure({"syncsub.max_workers": 2})
        conn.execute("SELECT pg_reload_conf()")
        await_seen(conn, 1)
        assert problem(conn, "notes") is None


def test_work_goes_on_after_a_worker_is_terminated(db, conn):
    conn.execute("SELECT pg_terminate_backend(%s)", [hang_with_backlog(db)])
    await_seen(conn, 3)


@pytest.mark.parametrize("preload", ["", "syncsub"])
def test_work_goes_on_after_the_launcher_is_terminated(new_cluster, preload):
    db = new_cluster(
        {"shared_preload_libraries": preload}).create_database("store")
    hang_with_backlog(db)
    with db.connect() as conn:
        for kind in "syncsub launcher", "syncsub worker":
            assert value(conn, """
                SELECT bool_and(pg_terminate_backend(pid, 30000))
                FROM pg_stat_activity WHERE backend_type = %s
                  AND (datname IS NULL OR wait_event = 'PgSleep')""", kind)
        await_seen(conn, 3)


def test_work_goes_on_after_a_worker_is_killed(new_cluster):
    cluster = new_cluster()
    db = cluster.create_database("store")
    worker = hang_with_backlog(db)
    with db.connect() as conn:
        conn.execute("SELECT setval('calls', 100)")
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: "reinitializing" in cluster.log())
    assert len(cluster.take_faults()) == 1
    cluster.wait_ready()
    with db.connect() as conn:
        await_seen(conn, 3)


def test_work_goes_on_after_a_rename(cluster):
    hang_with_backlog(cluster.create_database("old_name"))
    with cluster.connect(**PATIENCE) as conn:
        conn.execute("ALTER DATABASE old_name RENAME TO new_name")
    with cluster.connect("new_name") as conn:
        await_seen(conn, 3)
    cluster.run("dropdb", "new_name")


def test_work_goes_on_after_a_template_copy(cluster):
    original = cluster.create_database("copied")
    hang_with_backlog(original)
    cluster.run("createdb", "--template", original.name, "its_copy")
    with original.connect() as conn:
        await_seen(conn, 3)
    with cluster.connect("its_copy") as conn:
        assert wait(conn, "notes")
        await_seen(conn, 3)
    cluster.run("dropdb", "copied")
    cluster.run("dropdb", "its_copy")


@pytest.mark.parametrize("delay", [0, pytest.param(6, marks=pytest.mark.slow)])
def test_work_is_done_after_commit_prepared(db, conn, delay):
    """The longer delay is more than a worker stays without work."""
    conn.execute(SEEN)
    subscribe_async(conn, "notes", NOTE)
    with db.connect() as writer:
        writer.execute("BEGIN")
        write(writer, "a")
        writer.execute("PREPARE TRANSACTION 'late'")
    write(conn, "b")
    time.sleep(delay)
    assert column(conn, "TABLE seen") == []
    with db.connect() as other:
        other.execute("COMMIT PREPARED 'late'")
    await_seen(conn, 2)


@pytest.mark.parametrize("call", [
    "TABLE syncsub_status",
    pytest.param("""SELECT syncsub_execute('s', '{"type": "T"}')""",
                 marks=pytest.mark.slow)], ids=["status", "write"])
def test_after_a_restart_a_call_in_any_database_restarts_all(
        new_cluster, call):
    cluster = new_cluster()
    empty, *stores = map(cluster.create_database, ["empty", "one", "two"])
    for db in stores:
        hang_with_backlog(db)
    cluster.restart()
    with empty.connect() as conn:
        assert processes(conn) == (0, 0)
        conn.execute(call)
    for db in stores:
        with db.connect() as conn:
            await_seen(conn, 3)


def test_a_database_that_waits_to_retry_holds_no_worker(db, conn):
    conn.execute("CREATE SEQUENCE calls")
    subscribe_async(conn, "whole", "PERFORM nextval('calls') / 0")
    subscribe_async(conn, "split", "RAISE 'for ever'", '{"partitions": 4}')
    write(conn, "a")

    # By now three seconds pass between calls, and the first worker has left.
    wait_until(lambda: value(conn, "SELECT last_value FROM calls") >= 7)
    samples = []
    wait_until(lambda: samples.append(bool(workers(conn)))
               or value(conn, "SELECT last_value FROM calls") >= 8)
    assert samples.count(True) < len(samples) / 2


def test_an_idle_server_has_no_worker_and_no_launcher(new_cluster):
    with new_cluster().create_database("store").connect() as conn:
        conn.execute(SEEN)
        subscribe_async(conn, "notes", NOTE, '{"partitions": 4}')
        conn.execute(MANY_STREAMS, [20])
        await_seen(conn, 20)
        wait_until(lambda: processes(conn) == (0, 0))
        for _ in range(20):
            time.sleep(0.05)
            assert processes(conn) == (0, 0)
        write(conn, "a")
        await_seen(conn, 21)
