"""A handler that is slow, blocked or interrupted harms nobody else."""

import psycopg
import pytest

from support.cluster import wait_until
from support.helpers import column, write
from support.workers import (
    HANG, HANG_ON, NOTE, PATIENCE, SEEN, await_seen, await_sleeper, problem,
    sleepers, subscribe, subscribe_async, value, wait, workers)

pytestmark = pytest.mark.slow

EVENTS = """(SELECT jsonb_agg(jsonb_build_object('type', 'T', 'data', n))
             FROM generate_series(1, %s) AS n)"""
hanging = pytest.mark.parametrize("hang", [
    pytest.param(HANG, id="hung"),
    pytest.param(HANG_ON, id="deaf")])


def await_end(conn, pid):
    wait_until(lambda: pid not in sleepers(conn))


def test_a_slow_catch_up_holds_the_writers_for_one_write(conn):
    conn.execute("CREATE TABLE held (writers boolean)")
    subscribe(conn, "slow", """
        PERFORM pg_sleep(0.03);
        INSERT INTO held SELECT EXISTS (
          SELECT FROM pg_locks WHERE relation = 'syncsub_writers'::regclass
                                 AND mode = 'ShareRowExclusiveLock')""")
    for _ in range(6):
        conn.execute(f"SELECT syncsub_import('s', {EVENTS})", [2])
    conn.execute("CALL syncsub_catch_up('slow')")
    assert conn.execute("SELECT count(*), count(*) FILTER (WHERE writers)"
                        " FROM held").fetchone() == (12, 2)


def test_an_interrupted_catch_up_shows_in_the_status(conn):
    subscribe(conn, "fussy", "ASSERT e.data <> '150'")
    conn.execute(f"SELECT syncsub_import('s', {EVENTS})", [200])
    with pytest.raises(psycopg.errors.AssertFailure):
        conn.execute("CALL syncsub_catch_up('fussy')")
    state, problem = conn.execute(
        "SELECT state, problem FROM syncsub_status").fetchone()
    assert state == "paused" and "interrupted" in problem


def test_a_blocked_handler_holds_up_no_other_and_skips_nothing(db, conn):
    conn.execute("CREATE TABLE seen (position bigint)")
    subscribe(conn, "blocked", "INSERT INTO seen VALUES (e.global_position)",
              ", mode => 'async', on_error => 'skip'")
    subscribe(conn, "free", "NULL", ", mode => 'async'")
    with db.connect() as locker, locker.transaction():
        locker.execute("LOCK seen")
        conn.execute(f"SELECT syncsub_execute('s', {EVENTS})", [3])
        assert value(conn, "SELECT syncsub_wait('free', timeout => '20s')")
        wait_until(lambda: value(conn, "SELECT count(problem) = 1"
                                       " FROM syncsub_status"))
    assert value(conn, "SELECT syncsub_wait('blocked', timeout => '20s')")
    assert value(conn, "SELECT count(*) FROM seen") == 3


def test_the_worker_skips_a_deferred_constraint(conn):
    conn.execute("CREATE TABLE seen (n int UNIQUE INITIALLY DEFERRED)")
    subscribe(conn, "halves", "INSERT INTO seen VALUES (e.data::int / 2)",
              ", mode => 'async', on_error => 'skip'")
    conn.execute(f"SELECT syncsub_execute('s', {EVENTS})", [4])
    assert value(conn, "SELECT syncsub_wait('halves', timeout => '20s')")
    assert value(conn, "SELECT array_agg(n ORDER BY n) FROM seen") == [0, 1, 2]
    assert value(conn, "SELECT array_agg(global_position)"
                       " FROM syncsub_missed") == [3]


def test_a_hung_handler_delays_no_other_and_shows_in_the_status(conn):
    conn.execute(SEEN)
    subscribe_async(conn, "hung", HANG)
    subscribe_async(conn, "notes", NOTE)
    write(conn, "a")
    worker = await_sleeper(conn)
    for count in 2, 3, 4:
        write(conn, "a")
        await_seen(conn, count)
    wait_until(lambda: problem(conn, "hung"))
    assert problem(conn, "hung").startswith(
        "the handler has been running for over 2 seconds,"
        f" in process {worker}")
    assert problem(conn, "notes") is None
    assert sleepers(conn) == [worker]


def test_a_hung_partition_delays_no_other(conn):
    conn.execute(SEEN)
    subscribe_async(conn, "notes",
                    f"IF e.stream_id = 'a' THEN {HANG}; END IF; {NOTE}",
                    '{"partitions": 256}')
    write(conn, "a")
    worker = await_sleeper(conn)
    write(conn, "123456789")
    await_seen(conn, 1)
    assert sleepers(conn) == [worker]


@hanging
@pytest.mark.parametrize("call", ["pause", "cancel"])
def test_stopping_a_subscription_ends_its_hung_handler(db, call, hang):
    with db.connect(**PATIENCE) as conn:
        conn.execute(SEEN)
        subscribe_async(conn, "hung", f"{NOTE}; {hang}", '{"max_attempts": 1}')
        write(conn, "a")
        worker = await_sleeper(conn)
        conn.execute(f"SELECT syncsub_{call}('hung')")
        await_end(conn, worker)
        assert column(conn, "TABLE seen") == []
        assert conn.execute("TABLE syncsub_missed").fetchall() == []


@hanging
def test_a_replacement_takes_over_from_a_hung_handler(db, hang):
    with db.connect(**PATIENCE) as conn:
        conn.execute(SEEN + f"""
            CREATE FUNCTION mended(e syncsub_event) RETURNS void
            LANGUAGE sql AS '{NOTE}'""")
        subscribe_async(conn, "hung", f"{NOTE}; {hang}", '{"max_attempts": 1}')
        write(conn, "a")
        await_sleeper(conn)
        conn.execute("SELECT syncsub_subscribe('hung', 'mended',"
                     " mode => 'async', replace => true)")
        await_seen(conn, 1)


@hanging
@pytest.mark.parametrize("erasure, kept", [
    ("""syncsub_redact(1, '{"data": "erased"}')""", ["erased", "later"]),
    ("syncsub_delete_stream('a')", ["later"])], ids=["redact", "delete"])
def test_erasure_interrupts_a_batch_that_has_the_data(db, erasure, kept, hang):
    with db.connect(**PATIENCE) as conn:
        conn.execute("CREATE TABLE copies (data jsonb)")
        subscribe_async(conn, "hung", f"""
            INSERT INTO copies VALUES (e.data);
            IF e.data = '"secret"' THEN {hang}; END IF
        """, '{"partitions": 2, "max_attempts": 1}')
        append = "SELECT syncsub_execute('a', jsonb_build_object(" \
                 "'type', 'T', 'data', %s::text))"
        conn.execute(append, ["secret"])
        await_sleeper(conn)
        conn.execute(f"SELECT {erasure}")
        assert sleepers(conn) == []
        conn.execute(append, ["later"])
        assert wait(conn, "hung")
        assert sorted(column(conn, "TABLE copies")) == kept


@hanging
@pytest.mark.parametrize("force", ["", "WITH (FORCE)"], ids=["plain", "force"])
def test_its_owner_drops_a_database_with_a_hung_handler(cluster, force, hang):
    db = cluster.create_database("doomed")
    with db.connect() as conn:
        conn.execute("CREATE ROLE regress_dropper LOGIN;"
                     "ALTER DATABASE doomed OWNER TO regress_dropper")
        subscribe_async(conn, "hung", hang)
        write(conn, "a")
        await_sleeper(conn)
        session = conn.info.backend_pid
    with cluster.connect() as conn:
        try:
            # The owner may not end a superuser's session, even a closed one.
            wait_until(lambda: session not in column(
                conn, "SELECT pid FROM pg_stat_activity"))
            with cluster.connect(user="regress_dropper", **PATIENCE) as owner:
                owner.execute(f"DROP DATABASE doomed {force}")
        finally:
            conn.execute("DROP DATABASE IF EXISTS doomed WITH (FORCE)")
            conn.execute("DROP ROLE regress_dropper")


def test_the_default_timeout_is_the_databases_statement_timeout(db, conn):
    conn.execute(f"ALTER DATABASE {db.name} SET statement_timeout = '300ms'")
    conn.execute(SEEN)
    wait_until(lambda: not workers(conn))
    subscribe_async(conn, "hung", HANG, '{"max_attempts": 1}')
    subscribe_async(conn, "slow", f"PERFORM pg_sleep(0.6); {NOTE}",
                    '{"max_attempts": 1, "timeout": "1 minute"}')
    write(conn, "a")
    await_seen(conn, 1)
    wait_until(lambda: value(conn, "SELECT count(*) FROM syncsub_missed"))
    assert conn.execute("TABLE syncsub_missed").fetchall() == [
        ("hung", 1, "failed", "the handler took longer than 300 ms")]


def test_a_handler_that_swallows_its_timeout_becomes_a_dead_letter(conn):
    conn.execute(SEEN)
    subscribe_async(
        conn, "deaf", f"IF e.stream_id = 'a' THEN {HANG_ON}; END IF; {NOTE}",
        '{"max_attempts": 1, "timeout": "300ms"}')
    write(conn, "a")
    write(conn, "b")
    await_seen(conn, 1)
    assert column(conn, "SELECT reason FROM syncsub_missed") == ["failed"]


def test_transaction_timeout_stops_nothing(new_cluster, newer_bindir):
    db = new_cluster(bindir=newer_bindir).create_database("store")
    with db.connect() as conn:
        conn.execute(SEEN)
        db.cluster.configure({"transaction_timeout": "300ms",
                              "idle_session_timeout": "300ms"})
        conn.execute("SET transaction_timeout = 0;"
                     "SET idle_session_timeout = 0")
        conn.execute("SELECT pg_reload_conf()")
        subscribe_async(conn, "slow", f"PERFORM pg_sleep(0.7); {NOTE}")
        write(conn, "a")
        write(conn, "b")
        await_seen(conn, 2)
    assert "terminating connection" not in db.cluster.log()
