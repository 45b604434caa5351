"""Workers come and go by themselves, and are in nobody's way."""

import os
import re
import signal
import time

import pytest

from support.cluster import wait_until
from support.helpers import assert_handled_once, column, restore, write
from support.workers import problem, subscribe_async, value

# The handler stops at a stream named "gate" while advisory lock 1 is held.
HANDLER = """
    CREATE TABLE seen (global_position bigint);
    CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql AS $$
        INSERT INTO seen VALUES (e.global_position);
        SELECT pg_advisory_xact_lock(1) WHERE e.stream_id = 'gate' $$;
"""
SUBSCRIBE = "SELECT syncsub_subscribe('notes', 'note', mode => 'async');"


def workers(conn):
    """What each worker of this database is waiting for."""
    return column(conn, """
        SELECT wait_event FROM pg_stat_activity
        WHERE backend_type = 'syncsub worker' AND datname = current_database()
    """)


def await_seen(conn, count):
    """Unlike syncsub_wait(), this starts no worker."""
    wait_until(
        lambda: column(conn, "SELECT count(*) FROM seen")[0] >= count, 10)
    assert_handled_once(conn)


def wait(conn, id="notes", timeout="10s"):
    return conn.execute(
        "SELECT syncsub_wait(%s, NULL, %s)", [id, timeout]).fetchone()[0]


def with_worker(db):
    """Leave the database with one event handled and a worker running."""
    with db.connect() as conn:
        conn.execute(HANDLER + SUBSCRIBE)
        write(conn, "a")
        await_seen(conn, 1)
        assert workers(conn)
    return db


def interrupt_delivery(db, end):
    """Write two events, and end the server while the second is handled."""
    with db.connect() as conn:
        conn.execute("SELECT pg_advisory_lock(1)")
        with conn.transaction():
            write(conn, "a")
            write(conn, "gate")
        wait_until(lambda: "advisory" in workers(conn), 10)
        end()


@pytest.mark.slow
def test_starts_by_itself_leaves_when_idle_and_comes_back(db, conn):
    wait_until(lambda: not workers(conn), 15)
    with_worker(db)
    wait_until(lambda: not workers(conn), 15)
    write(conn, "a")
    await_seen(conn, 2)


def test_goes_on_after_a_crash_with_the_next_write_or_wait(new_cluster):
    cluster = new_cluster()
    db = with_worker(cluster.create_database("store"))
    interrupt_delivery(db, cluster.crash)
    cluster.start()
    with db.connect() as conn:
        assert workers(conn) == []
        write(conn, "a")
        await_seen(conn, 4)
    interrupt_delivery(db, cluster.crash)
    cluster.start()
    with db.connect() as conn:
        assert wait(conn)
        assert_handled_once(conn)


def test_starts_with_the_server_when_preloaded(new_cluster):
    cluster = new_cluster({"shared_preload_libraries": "syncsub"})
    db = with_worker(cluster.create_database("store"))
    interrupt_delivery(db, cluster.crash)
    cluster.start()
    with db.connect() as conn:
        await_seen(conn, 3)

    def kill_worker():
        with db.connect() as conn:
            pid, = column(conn, """SELECT pid FROM pg_stat_activity
                                   WHERE wait_event = 'advisory'""")
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: "reinitializing" in cluster.log())
        assert len(cluster.take_faults()) == 1

    # This time the postmaster lives, and restarts the rest.
    interrupt_delivery(db, kill_worker)
    cluster.wait_ready()
    with db.connect() as conn:
        await_seen(conn, 5)


def test_a_failure_backs_off_and_holds_up_no_other(db, conn):
    conn.execute(HANDLER + SUBSCRIBE + """
        CREATE SEQUENCE attempts;
        CREATE TABLE mended ();
        CREATE FUNCTION fail(syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM nextval('attempts');
            ASSERT EXISTS (SELECT FROM mended), 'out of order';
        END $$;
        SELECT syncsub_subscribe('failing', 'fail', mode => 'async');
    """)
    started = time.monotonic()
    write(conn, "a")
    wait_until(
        lambda: column(conn, "SELECT last_value FROM attempts")[0] >= 4, 10)
    assert time.monotonic() - started >= 0.1 + 0.2 + 0.4
    assert re.fullmatch(
        r'event "T" at position 1 \(stream "a", version 1\) failed with'
        r" SQLSTATE P0004 after \d+ attempts: out of order",
        problem(conn, "failing"))
    write(conn, "a")
    await_seen(conn, 2)
    assert not wait(conn, "failing", "0")

    conn.execute("INSERT INTO mended DEFAULT VALUES")
    assert wait(conn, "failing")
    assert problem(conn, "failing") is None


def test_no_write_fails_for_want_of_a_worker(new_cluster):
    cluster = new_cluster({"max_worker_processes": 0})
    db = cluster.create_database("store")
    with db.connect() as conn:
        conn.execute(HANDLER + SUBSCRIBE)
        write(conn, "a")
        assert not wait(conn, timeout="50ms")
        assert "no background worker" in problem(conn, "notes")
    cluster.configure({"max_worker_processes": 8})
    cluster.restart()
    with db.connect() as conn:
        assert wait(conn)
        await_seen(conn, 1)


def test_lets_its_database_be_copied_and_dropped(cluster):
    original = with_worker(cluster.create_database("original"))
    cluster.run("createdb", "--template", original.name, "copy")
    for name in "original", "copy":
        with cluster.connect(name) as conn:
            write(conn, "a")
            await_seen(conn, 2)
            assert workers(conn)
        cluster.run("dropdb", name)


@pytest.mark.slow
def test_lets_the_extension_be_dropped_and_made_again(db, conn):
    with_worker(db)
    conn.execute("SET statement_timeout = '5s'")
    write(conn, "a")
    conn.execute("DROP EXTENSION syncsub CASCADE; DROP TABLE seen")
    wait_until(lambda: not workers(conn), 15)
    conn.execute("CREATE EXTENSION syncsub")
    with_worker(db)


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_a_restore_delivers_nothing_and_loses_nothing(
        db, conn, new_cluster, form):
    with_worker(db)
    conn.execute("SELECT pg_advisory_lock(1)")
    write(conn, "gate")
    cluster = new_cluster({"shared_preload_libraries": "syncsub"})
    restore(db, cluster, form)
    with cluster.connect("restored") as restored:
        assert column(restored, "TABLE seen") == [1]
        assert wait(restored)
        await_seen(restored, 2)


@pytest.mark.parametrize("mode", ["smart", "fast"])
def test_does_not_delay_a_shutdown(new_cluster, mode):
    cluster = new_cluster({"shared_preload_libraries": "syncsub"})
    db = with_worker(cluster.create_database("store"))
    with db.connect() as conn:
        # With a handler this slow, the worker would not leave by itself.
        conn.execute("""
            CREATE OR REPLACE FUNCTION note(e syncsub_event) RETURNS void
            LANGUAGE sql AS 'SELECT pg_sleep(3600)'""")
        write(conn, "a")
        wait_until(lambda: "PgSleep" in workers(conn), 10)
    cluster.run("pg_ctl", "stop", "--pgdata", cluster.data, "--mode", mode,
                "--timeout=10")
    assert "database system is shut down" in cluster.log()


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_one_transaction_installs_and_subscribes_with_replay(conn, mode):
    conn.execute("DROP EXTENSION syncsub")
    with conn.transaction():
        conn.execute("CREATE EXTENSION syncsub;" + HANDLER)
        write(conn, "a")
        conn.execute("SELECT syncsub_subscribe('notes', 'note', mode => %s,"
                     " replay => true)", [mode])
        write(conn, "a")
        conn.execute("SELECT pg_sleep(0.2)")  # the worker finds nothing yet
    await_seen(conn, 2)
    assert wait(conn)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_deferred_trigger_runs_as_the_handlers_owner(conn, mode):
    owner = f"regress_{mode}_owner"
    conn.execute(HANDLER + f"""
        CREATE ROLE {owner};
        SELECT syncsub_grant('{owner}', 'reader');
        CREATE TABLE ran_as (name text);
        CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO public.ran_as VALUES (current_user);
            RETURN NULL;
        END $$;
        CREATE CONSTRAINT TRIGGER record AFTER INSERT ON seen
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION record();
        GRANT INSERT ON ran_as TO {owner};
        ALTER TABLE seen OWNER TO {owner};
        ALTER FUNCTION record OWNER TO {owner};
        ALTER FUNCTION note OWNER TO {owner};
    """)
    write(conn, "a")
    conn.execute("SELECT syncsub_subscribe('notes', 'note', mode => %s,"
                 " replay => true)", [mode])
    assert wait(conn)
    assert column(conn, "TABLE ran_as") == [owner]


def test_the_back_off_outlasts_other_changes_and_the_worker(db, conn):
    conn.execute(HANDLER + """
        CREATE SEQUENCE calls;
        CREATE FUNCTION fail(e syncsub_event) RETURNS void LANGUAGE sql
            AS $$ SELECT nextval('calls') / 0 $$;
        SELECT syncsub_subscribe('failing', 'fail', mode => 'async');
        SELECT syncsub_subscribe('other', 'note');
    """)
    logged_before = len(db.cluster.log())
    write(conn, "a")
    wait_until(lambda: problem(conn, "failing") is not None)
    started = time.monotonic()
    for round in range(40):
        conn.execute("SELECT syncsub_pause('other'), syncsub_resume('other')")
        if round % 10 == 0:
            conn.execute("""
                SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                WHERE backend_type = 'syncsub worker'
                  AND datname = current_database()""")
        time.sleep(0.02)

    # Six attempts take 3.1 seconds, and each later one takes three more.
    allowed = 6 + (time.monotonic() - started) / 3
    assert column(conn, "SELECT last_value FROM calls")[0] <= allowed
    log = db.cluster.log()[logged_before:]
    assert log.count('"failing" failed, and will be') == 1


@pytest.mark.parametrize("ending", ["NULL", "RAISE 'and fails'"],
                         ids=["commit", "failure"])
def test_a_handler_leaves_nothing_for_the_next(new_cluster, ending):
    # With one worker, the two handlers share a process.
    db = new_cluster({"syncsub.max_workers": 1}).create_database("store")
    with db.connect() as conn:
        conn.execute("""
            CREATE ROLE tidy;
            SELECT syncsub_grant('tidy', 'reader');
            CREATE SEQUENCE untidy_pid;
            CREATE TABLE found (pid int, state jsonb);
            GRANT INSERT ON found TO tidy""")
        subscribe_async(conn, "untidy", f"""
            PERFORM setval('untidy_pid', pg_backend_pid());
            PERFORM pg_advisory_unlock_all(), pg_advisory_lock(7);
            SET work_mem = '77MB';
            SET app.tenant = 'acme';
            CREATE TEMP TABLE scratch ();
            EXECUTE 'PREPARE leftover AS SELECT 1';
            {ending}""", '{"max_attempts": 1, "partitions": 1}')
        subscribe_async(conn, "tidy", """
            INSERT INTO found SELECT pg_backend_pid(), jsonb_build_object(
                'users', ARRAY[session_user, current_user],
                'work_mem', current_setting('work_mem'),
                'tenant', coalesce(current_setting('app.tenant', true), ''),
                'table', to_regclass('pg_temp.scratch'),
                'prepared', (SELECT count(*) FROM pg_prepared_statements),
                'locks', (SELECT count(*) FROM pg_locks
                          WHERE locktype = 'advisory' AND objid = 7
                            AND classid = 0 AND objsubid = 1))""")
        conn.execute("ALTER FUNCTION tidy OWNER TO tidy")
        for stream in "abc":
            write(conn, stream)
            assert wait(conn, "tidy")
            wait_until(lambda: column(
                conn, "SELECT max(lag) FROM syncsub_status") == [0])
        assert value(conn, "SELECT last_value FROM untidy_pid") in column(
            conn, "SELECT pid FROM found")
        assert column(conn, "SELECT DISTINCT state FROM found") == [{
            "users": ["tidy", "tidy"], "work_mem": "4MB", "tenant": "",
            "table": None, "prepared": 0, "locks": 0}]
        assert value(conn, "SELECT count(*) FROM syncsub_missed") == (
            0 if ending == "NULL" else 3)
