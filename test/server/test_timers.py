"""Timers beside racing writers, crashes, copies and bad handlers.

A look at syncsub_timers calls a worker. So what has fired is read from the
table `trails`, which does not.
"""

import os
import random
import re
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from support.cluster import Database, wait_until
from support.helpers import SEED, column, race, write
from support.servers import promote, wait_for_standby
from support.workers import (
    HANG, PATIENCE, await_sleeper, processes, value, workers)

pytestmark = pytest.mark.slow

PRELOADED = {"shared_preload_libraries": "syncsub"}
OPERATIONS = Path(__file__).parents[2] / "docs" / "operations.md"

TRAILS = """
    CREATE TABLE trails (stream text PRIMARY KEY, numbers int[], early bool);
    CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        {first};
        INSERT INTO public.trails AS t
        VALUES (e.stream_id, ARRAY[e.data::int], clock_timestamp() < e.time)
        ON CONFLICT (stream) DO UPDATE
        SET numbers = t.numbers || excluded.numbers,
            early = t.early OR excluded.early;
    END $$;
    SELECT syncsub_subscribe('trails', 'note', '{{Due}}', required => true)"""

# The keys, and the order of the calls, say nothing about the order of `due`.
SCHEDULE = """
    SELECT count(syncsub_schedule(
        stream, md5(stream || n),
        %(start)s + (n - %(first)s) * %(gap)s::interval,
        jsonb_build_object('type', 'Due', 'data', n)))
    FROM (SELECT * FROM unnest(%(streams)s::text[]) stream,
                        generate_series(%(first)s::int, %(last)s::int) n
          ORDER BY md5(n || stream)) shuffled"""

INVOICES = """
    CREATE TABLE invoices (id text PRIMARY KEY, history text[], counted int);
    CREATE TABLE totals AS SELECT 0 AS events;
    CREATE FUNCTION book(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        IF e.type = 'Issued' THEN
            INSERT INTO invoices VALUES (e.stream_id, '{}');
            PERFORM syncsub_schedule(e.stream_id, 'payment',
                clock_timestamp() + '10ms', '{"type": "Overdue"}');
            RETURN;
        END IF;
        UPDATE invoices SET history = history || e.type WHERE id = e.stream_id;
        PERFORM pg_sleep(0.001);
        UPDATE totals SET events = events + 1;
    END $$;
    CREATE FUNCTION call_off(e syncsub_event) RETURNS void LANGUAGE sql AS $$
        UPDATE invoices SET counted = syncsub_unschedule(id)
        WHERE id = e.stream_id
    $$;
    SELECT syncsub_subscribe('book', 'book', required => true)"""
PAY = """SELECT syncsub_execute(%s, '{"type": "Paid"}')"""
UNSCHEDULE = "SELECT syncsub_unschedule(%s, 'payment')"
COUNTED = "SELECT counted FROM invoices WHERE id = %s"

STREAMS = ["a", "b", "c"]


def create(cluster, name="store"):
    database = cluster.create_database(name)
    with database.connect() as conn:
        follow(conn)
    return database


def follow(conn, first="NULL"):
    conn.execute(TRAILS.format(first=first))


def schedule(conn, streams, first=1, last=3, after="0", gap="1ms"):
    """Give each stream these numbers, which are due in their order."""
    conn.execute(SCHEDULE, {
        "streams": streams, "first": first, "last": last, "gap": gap,
        "start": value(conn, "SELECT clock_timestamp() + %s", after)})


def fired(conn):
    return value(
        conn, "SELECT coalesce(sum(cardinality(numbers)), 0) FROM trails")


def await_fired(conn, streams, last=3):
    """Exactly these have fired: each once, in order and not early."""
    wait_until(lambda: fired(conn) >= len(streams) * last, timeout=120)
    expected = {stream: list(range(1, last + 1)) for stream in streams}
    assert dict(conn.execute(
        "SELECT stream, numbers FROM trails").fetchall()) == expected
    assert column(conn, "SELECT stream FROM trails WHERE early") == []
    assert dict(conn.execute("""
        SELECT stream_id, array_agg(data::int ORDER BY stream_version)
        FROM syncsub_events WHERE type = 'Due' GROUP BY 1
    """).fetchall()) == expected


def pending(conn):
    return value(conn, "SELECT count(*) FROM syncsub_timers")


def schedule_and_hold(database, holder):
    """Leave timers that are due, behind the holder's open transaction."""
    holder.execute("BEGIN")
    for stream in STREAMS:
        write(holder, stream)
    with database.connect() as conn:
        schedule(conn, STREAMS)


@pytest.mark.parametrize("unschedule", ["before", "after", "in a handler"])
def test_payments_race_with_their_deadlines(db, conn, unschedule):
    def pay(payer, invoice):
        with payer.transaction():
            if unschedule == "before":
                counted = value(payer, UNSCHEDULE, invoice)
                payer.execute(PAY, [invoice])
                return counted
            payer.execute(PAY, [invoice])
            time.sleep(0.002)
            return value(
                payer, UNSCHEDULE if unschedule == "after" else COUNTED,
                invoice)

    def work(payer, session, _):
        """Pay later after a win and sooner after a loss, to stay close."""
        choices = random.Random(f"{SEED} {session}")
        delay, counts = 0.01, {}
        while min(Counter(counts.values())[n] for n in (0, 1)) < 40:
            assert len(counts) < 2000 and delay < 30, "one side always wins"
            invoice = f"{session}-{len(counts)}"
            payer.execute(
                """SELECT syncsub_execute(%s, '{"type": "Issued"}')""",
                [invoice])
            time.sleep(delay * choices.uniform(0.5, 1.5))
            counts[invoice] = pay(payer, invoice)
            delay *= 1.2 if counts[invoice] else 1 / 1.2
        return counts

    # A worker soon gives up waiting for a lock, which would hide a deadlock.
    conn.execute(f"ALTER DATABASE {db.name} SET deadlock_timeout = '10ms'")
    conn.execute(INVOICES)
    if unschedule == "in a handler":
        conn.execute("SELECT syncsub_subscribe('off', 'call_off', '{Paid}')")
    logged = len(db.cluster.log())
    [results] = race(db, "read committed", 4, 1, work)

    assert pending(conn) == 0
    expected = {invoice: ["Paid"] if counted else ["Overdue", "Paid"]
                for counts in results for invoice, counted in counts.items()}
    assert dict(conn.execute(
        "SELECT id, history FROM invoices").fetchall()) == expected
    assert value(conn, "SELECT events FROM totals") == sum(
        map(len, expected.values()))
    assert "deadlock detected" not in db.cluster.log()[logged:]


def terminate_workers(database):
    with database.connect() as conn:
        for _ in range(5):
            for pid in workers(conn):
                conn.execute("SELECT pg_terminate_backend(%s)", [pid])
            time.sleep(0.03)


def kill_worker(database):
    cluster = database.cluster
    restarts = cluster.log().count("reinitializing")
    with database.connect() as conn:
        os.kill(await_sleeper(conn), signal.SIGKILL)
    wait_until(lambda: cluster.log().count("reinitializing") > restarts)
    assert len(cluster.take_faults()) == 1
    cluster.wait_ready()


def crash_server(database):
    database.cluster.crash()
    database.cluster.start()


def test_each_fires_once_through_crashes_and_terminations(new_cluster):
    database = new_cluster(PRELOADED).create_database("store")
    streams = [f"s{n}" for n in range(50)]
    each = 15
    with database.connect() as conn:
        # A failure now and then gives later timers a chance to overtake.
        conn.execute("CREATE SEQUENCE calls")
        follow(conn, """
            PERFORM pg_sleep(0.001), 1 / (nextval('public.calls') % 101)""")

    last = 0
    for mishap in [terminate_workers, kill_worker, crash_server] * 2:
        with database.connect() as conn:
            schedule(conn, streams, last + 1, last + each, gap="20ms")
            wait_until(lambda: fired(conn) > len(streams) * last)
        last += each
        mishap(database)
        with database.connect() as conn:
            await_fired(conn, streams, last)
    with database.connect() as conn:
        assert pending(conn) == 0


def test_a_quiet_database_fires_with_no_call(db):
    with db.connect() as conn:
        follow(conn)
        schedule(conn, ["distant"], after="1 day")
        # By then the worker has left for want of work.
        schedule(conn, STREAMS, after="6s")
    with db.connect() as conn:
        await_fired(conn, STREAMS)
        assert pending(conn) == 3


def test_a_preloaded_server_fires_after_a_restart(new_cluster):
    database = create(new_cluster(PRELOADED))
    with database.connect() as conn:
        schedule(conn, ["later"], after="2s")
    holder = database.connect()
    schedule_and_hold(database, holder)
    database.cluster.restart()
    holder.close()
    with database.connect() as conn:
        await_fired(conn, [*STREAMS, "later"])


def test_otherwise_a_call_in_any_database_starts_them(new_cluster):
    cluster = new_cluster()
    database, other = create(cluster), create(cluster, "other")
    for call in ["TABLE syncsub_timers", "TABLE syncsub_status",
                 "SELECT syncsub_wait('trails')",
                 """SELECT syncsub_execute('s', '{"type": "T"}')"""]:
        holder = database.connect()
        schedule_and_hold(database, holder)
        cluster.restart()
        holder.close()
        with database.connect() as conn, other.connect() as caller:
            assert (fired(conn), processes(conn)) == (0, (0, 0))
            caller.execute(call)
            await_fired(conn, STREAMS)
            conn.execute("SELECT syncsub_truncate(); TRUNCATE trails")


@pytest.mark.parametrize("restart", [False, True])
def test_timers_of_a_prepared_transaction(new_cluster, restart):
    database = create(
        new_cluster({"max_prepared_transactions": 2, **PRELOADED}))
    with database.connect() as conn:
        for name in "kept", "dropped":
            conn.execute("BEGIN")
            schedule(conn, [name])
            conn.execute(f"PREPARE TRANSACTION '{name}'")
    if restart:
        database.cluster.restart()
    with database.connect() as conn:
        schedule(conn, ["other"])
        await_fired(conn, ["other"])

    # This session calls nothing of syncsub's.
    with database.connect() as conn:
        conn.execute("ROLLBACK PREPARED 'dropped'")
        conn.execute("COMMIT PREPARED 'kept'")
        await_fired(conn, ["other", "kept"])
        assert pending(conn) == 0


def test_a_template_and_its_copy_each_fire(new_cluster):
    cluster = new_cluster()
    template = cluster.create_database("original")
    with template.connect() as conn:
        # Roles belong to the server, so this one opens both databases' gates.
        follow(conn, "PERFORM 'gate'::text::regrole")
        schedule(conn, STREAMS)
    cluster.run("createdb", "--template=original", "copy")
    cluster.run("createuser", "gate")
    with template.connect() as conn:
        await_fired(conn, STREAMS)
    with cluster.connect("copy") as conn:
        conn.execute("TABLE syncsub_timers")
        await_fired(conn, STREAMS)


@pytest.mark.parametrize("preload", ["", "syncsub"])
def test_a_standby_fires_only_after_failover(new_cluster, preload):
    primary = create(new_cluster({"shared_preload_libraries": preload}))
    standby = Database(new_cluster(standby_of=primary.cluster), primary.name)
    holder = primary.connect()
    with primary.connect() as old, standby.connect() as new:
        schedule(old, ["done"])
        await_fired(old, ["done"])
        schedule_and_hold(primary, holder)
        wait_for_standby(old, new)
    primary.cluster.crash()
    holder.close()

    with standby.connect() as conn:
        for _ in range(10):
            assert (pending(conn), fired(conn), workers(conn)) == (9, 3, [])
            time.sleep(0.02)
        promote(standby.cluster)
        if not preload:
            conn.execute("TABLE syncsub_timers")
        await_fired(conn, [*STREAMS, "done"])
        assert pending(conn) == 0


def test_nothing_fires_while_a_restore_loads(new_cluster):
    cluster = new_cluster()
    source = create(cluster)
    with source.connect() as conn, source.connect() as holder:
        schedule(conn, STREAMS)
        await_fired(conn, STREAMS)
        holder.execute("BEGIN")
        for stream in STREAMS:
            write(holder, stream)
        schedule(conn, STREAMS, 4, 6)
        schedule(conn, ["distant"], after="1 day")
        script = source.run("pg_dump").stdout

    # The timers are in, and a worker has time, before the projection is.
    before, mark, after = script.partition("-- Data for Name: trails;")
    assert "COPY public.syncsub_timer_rows" in before and mark
    target = cluster.create_database("target", extension=False)
    with ThreadPoolExecutor(1) as pool, target.connect() as conn:
        restore = pool.submit(
            target.run, "psql", "-X", "--set=ON_ERROR_STOP=1",
            input=f"{before}SELECT pg_catalog.pg_sleep(1);\n{mark}{after}")
        while not restore.done():
            with suppress(psycopg.errors.UndefinedTable):
                assert column(conn, "SELECT error FROM syncsub_timers"
                                    " WHERE error IS NOT NULL") == []
            time.sleep(0.02)
        restore.result()
        await_fired(conn, STREAMS, 6)
        assert pending(conn) == 3


@pytest.mark.parametrize("trouble", [
    HANG, "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60)",
    "RAISE 'for ever'"], ids=["hangs", "ends its worker", "fails"])
def test_a_bad_handler_holds_up_no_other_stream(db, conn, trouble):
    conn.execute("CREATE TABLE troubled AS SELECT 'b' AS stream")
    follow(conn, f"""
        IF e.stream_id IN (TABLE public.troubled) THEN {trouble}; END IF""")
    schedule(conn, ["warm"])
    await_fired(conn, ["warm"])

    # One batch meets the bad stream between the others.
    with conn.transaction():
        for stream in STREAMS:
            schedule(conn, [stream], after="-1s")
    await_fired(conn, ["warm", "a", "c"])
    with db.connect(**PATIENCE) as writer:
        write(writer, "a")
        schedule(writer, ["d"])
    await_fired(conn, ["warm", "a", "c", "d"])

    conn.execute("DELETE FROM troubled")
    for pid in workers(conn):
        conn.execute("SELECT pg_terminate_backend(%s)", [pid])
    await_fired(conn, ["warm", "d", *STREAMS])


def test_the_documented_alert_shows_a_failing_timer(new_cluster):
    alert = re.search(r"## Monitoring.*?```sql\n(.*?)```",
                      OPERATIONS.read_text(), re.DOTALL)[1]
    database = create(new_cluster())
    with database.connect() as conn:
        conn.execute("""
            CREATE ROLE watcher LOGIN;
            SELECT syncsub_grant('watcher', 'monitor');
            ALTER TABLE trails ADD CONSTRAINT no_b CHECK (stream <> 'b')""")
        schedule(conn, ["distant"], after="1 day")
        with database.connect(user="watcher") as monitor:
            assert monitor.execute(alert).fetchall() == []
            schedule(conn, STREAMS, last=1)
            await_fired(conn, ["a", "c"], 1)
            wait_until(lambda: any(row[-1] for row in monitor.execute(alert)))
            [(id, state, *_, problem)] = monitor.execute(alert)
            assert (id.split()[0], state, problem) == (
                "b", "timer", "failed with SQLSTATE 23514")
            assert "no_b" in conn.execute(alert).fetchone()[-1]

            conn.execute("ALTER TABLE trails DROP CONSTRAINT no_b")
            await_fired(conn, STREAMS, 1)
            assert monitor.execute(alert).fetchall() == []
