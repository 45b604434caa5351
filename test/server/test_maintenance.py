"""Indexes and tables can be rebuilt while the store is in use."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from psycopg.types.json import Jsonb

from support import health
from support.cluster import wait_until
from support.helpers import IN_STORE, SECONDS, column, outcome
from support.old_store import wait_until_blocked

slow = pytest.mark.slow

INDEXES = """
    SELECT indexrelid::regclass::text, indrelid::regclass::text FROM pg_index
    WHERE indrelid::regclass::text ^@ 'syncsub_' ORDER BY 1
"""


@pytest.fixture
def conn(db):
    with db.connect(**IN_STORE) as conn:
        conn.execute("""
            DROP EXTENSION syncsub; CREATE EXTENSION amcheck SCHEMA public""")
        health.install(conn)
        yield conn


def assert_indexes_are_sound(conn):
    indexes = conn.execute(INDEXES).fetchall()
    assert indexes
    for index, _ in indexes:
        conn.execute("SELECT public.bt_index_parent_check(%s, true, true)",
                     [index])


def call(conn, query, *arguments):
    return conn.execute(query, [
        Jsonb(a) if isinstance(a, (dict, list)) else a for a in arguments
    ]).fetchone()[0]


def execute(conn, stream, events):
    return call(conn, "SELECT syncsub_execute(%s, %s)", stream, events)


# Each kind of work is done by two sessions, which count their rounds alike and
# so keep meeting.

def batches(conn, n):
    execute(conn, f"batch-{n % 2}",
            [{"type": "Plain", "tags": [f"n:{n}"]}] * (1 + n % 40))


def retries(conn, n):
    events = [{"type": "Given", "id": f"{n}.{i}"} for i in range(2)]
    assert execute(conn, "retried", events) == 2 * n + 2


def shared_ids(conn, n):
    assert outcome(execute, conn, f"id-{n}-{conn.info.backend_pid}",
                   {"type": "Given", "id": f"shared-{n}"}) in (1, "SY002")


def conditions(conn, n):
    tags = [f"name:{n}"]
    result = outcome(call, conn, "SELECT syncsub_dcb_execute(%s, %s)",
                     {"type": "Named", "tags": tags}, [{"tags": tags}])
    assert result == "SY003" or isinstance(result, int), result


def deciders(conn, n):
    assert call(conn, """
        SELECT stream_version FROM syncsub_decide('decided', 'obey', %s, %s)
    """, {"type": "Plain"}, f"command-{n}") == n + 1
    tags = [f"decision:{n}"]
    call(conn, "SELECT id FROM syncsub_dcb_decide(%s, 'obey', %s, %s)",
         [{"tags": tags}], {"type": "Named", "tags": tags}, f"boundary-{n}")


def exclusive(conn, n):
    result = outcome(execute, conn, f"claim-{n}-{conn.info.backend_pid}",
                     {"type": "Claimed", "data": n})
    assert result in (1, "23505"), result


def deliveries(conn, n):
    """One subscription is paused, one skips, and one is asynchronous."""
    events = [{"type": "Noted"}, {"type": "Odd"}]
    execute(conn, f"noted-{n % 3}", events)
    call(conn, "CALL syncsub_execute_best_effort(%s, %s)",
         f"noted-{n % 3}", events[:1])


def consumers(conn, n):
    return conn.execute("""
        WITH got AS MATERIALIZED (SELECT * FROM syncsub_receive('pull')),
        noted AS (INSERT INTO seen
                  SELECT 'pull', stream_id, stream_version FROM got)
        SELECT syncsub_ack(receipt) FROM got GROUP BY receipt""").rowcount


def erasure(conn, n):
    stream = f"erased-{conn.info.backend_pid}"
    assert execute(conn, stream, [
        {"type": "Odd", "id": stream, "tags": [stream]},
        {"type": f"Rare{n}"}]) == 2
    first = call(conn, "SELECT global_position FROM syncsub_read(%s)", stream)
    assert call(conn, "SELECT syncsub_redact(%s, %s)", first, {"tags": ["x"]})
    assert call(conn, "SELECT syncsub_delete_stream(%s)", stream) == 2


def switches(conn, n):
    call(conn, "SELECT syncsub_pause('picky')")
    call(conn, "SELECT syncsub_resume('picky')")
    call(conn, "SELECT syncsub_start('reports')")


def reads(conn, n):
    assert call(conn, "SELECT count(*) FROM syncsub_dcb_read(%s)",
                [{"tags": ["first"]}]) == 1
    assert call(conn, "SELECT count(*) FROM syncsub_read('first')") == 2
    assert call(conn, "SELECT count(*) FROM syncsub_read_all(0, 3)") == 3
    assert call(conn, "SELECT count(*) FROM syncsub_status") == 5


WORK = [batches, retries, shared_ids, conditions, deciders, exclusive,
        deliveries, consumers, erasure, switches, reads]


@contextmanager
def under_load(db, conn):
    """Meanwhile all kinds of work go on. None may fail or leave a flaw."""
    stop = threading.Event()
    rounds = Counter()

    def run(work):
        with db.connect(**IN_STORE) as session:
            session.execute("""SET statement_timeout = '60s';
                               SET deadlock_timeout = '50ms'""")
            for n in itertools.count():
                work(session, n)
                rounds[work] = max(rounds[work], n + 1)
                if stop.wait(0.02):
                    return

    conn.execute("""
        SELECT syncsub_pause('late'), syncsub_resume('async'),
               syncsub_subscribe('pull', NULL, '{Noted}', mode => 'pull')""")
    with ThreadPoolExecutor(2 * len(WORK)) as pool:
        sessions = [pool.submit(run, work) for work in WORK * 2]
        try:
            wait_until(lambda: len(rounds) == len(WORK)
                       or any(session.done() for session in sessions))
            yield
        finally:
            stop.set()
    errors = [f"{work.__name__}: {session.exception()!r}"
              for work, session in zip(WORK * 2, sessions)
              if session.exception()]
    assert not errors, "\n".join(errors)
    assert_indexes_are_sound(conn)
    assert_nothing_is_lost_or_doubled(conn, rounds)


def assert_nothing_is_lost_or_doubled(conn, rounds):
    conn.execute("CALL syncsub_catch_up('late')")
    assert call(conn, "SELECT syncsub_wait('async', timeout => '60s')")
    wait_until(lambda: not consumers(conn, 0) and call(
        conn, "SELECT syncsub_wait('pull', timeout => '0')"))
    conn.execute("SET enable_indexscan = off; SET enable_bitmapscan = off")
    assert column(conn, """
        SELECT stream_id FROM (
            SELECT *, row_number() OVER (
                PARTITION BY stream_id ORDER BY global_position)
            FROM syncsub_events) e
        WHERE stream_version <> row_number
    """) == []
    for work, condition, each in [
        (retries, "stream_id = 'retried'", 2),
        (shared_ids, "id ^@ 'shared-'", 1),
        (conditions, "tags[1] ^@ 'name:'", 1),
        (deciders, "stream_id = 'decided'", 1),
        (deciders, "tags[1] ^@ 'decision:'", 1),
        (exclusive, "stream_id ^@ 'claim-'", 1),
    ]:
        assert call(conn, "SELECT count(*) FROM syncsub_events WHERE "
                    + condition) == each * rounds[work], condition
    assert column(conn, """
        SELECT key FROM syncsub_keys LEFT JOIN syncsub_events e
        USING (global_position) WHERE e.type IS NULL""") == []
    noted = conn.execute("""
        SELECT stream_id, stream_version FROM syncsub_events
        WHERE type = 'Noted' ORDER BY 1, 2""").fetchall()
    for subscription in "late", "async", "pull":
        assert noted == conn.execute("""
            SELECT stream, version FROM seen WHERE subscription = %s
            ORDER BY 1, 2""", [subscription]).fetchall()


@pytest.mark.parametrize("template, seconds", [
    ("REINDEX TABLE CONCURRENTLY {table}", 0),
    *(pytest.param(template, SECONDS, marks=slow) for template in [
        "REINDEX INDEX CONCURRENTLY {index}",
        "REINDEX TABLE CONCURRENTLY {table}",
        "REINDEX INDEX {index}",
        "REINDEX TABLE {table}",
        "CLUSTER {table} USING {index}",
        "VACUUM FULL {table}"])])
def test_maintenance_under_load(db, conn, template, seconds):
    partial = column(conn, """
        SELECT indexrelid::regclass::text FROM pg_index
        WHERE indpred IS NOT NULL""")
    statements = {template.format(index=index, table=table): None
                  for index, table in conn.execute(INDEXES)
                  if "CLUSTER" not in template or index not in partial}
    conn.execute("SET deadlock_timeout = '50ms'")
    with under_load(db, conn):
        deadline = time.monotonic() + seconds
        while True:
            for statement in statements:
                conn.execute(statement)
            if time.monotonic() > deadline:
                break


@slow
@pytest.mark.parametrize("options", [[], ["--only-indexes"]],
                         ids=["tables", "indexes"])
def test_pg_repack_under_load(db, conn, options):
    conn.execute("CREATE EXTENSION pg_repack SCHEMA public")
    files = """SELECT relfilenode FROM pg_class
               WHERE relname ^@ 'syncsub_' AND relkind = 'i'"""
    before = column(conn, files)
    tables = [f'--table="Event Store".{name}' for name in health.tables(conn)]
    with under_load(db, conn):
        result = db.run("pg_repack", "--no-kill-backend", *options, *tables,
                        timeout=300)
    assert [line for line in result.stderr.splitlines()
            if line.startswith(("WARNING", "ERROR"))
            and not line.endswith("is left out of dumps")] == []
    assert {*before} & {*column(conn, files)} == set()


def test_triggers_see_each_change_as_pg_repack_needs(conn):
    """Its log of changes, applied to its copy, must give the table."""
    conn.execute("""
        CREATE TABLE app.log (name text, content text, change integer);
        CREATE FUNCTION app.log() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO app.log VALUES (TG_TABLE_NAME, OLD::text, -1),
                                       (TG_TABLE_NAME, NEW::text, 1);
            RETURN NULL;
        END $$""")
    for table in health.tables(conn):
        conn.execute(f"""
            INSERT INTO log SELECT '{table}', t::text, 1 FROM {table} t;
            CREATE TRIGGER log AFTER INSERT OR UPDATE OR DELETE ON {table}
                FOR EACH ROW EXECUTE FUNCTION log()""")
    health.check(conn)
    conn.execute("""SELECT syncsub_dcb_read('[{"types": ["Large"]}]')""")
    for table in health.tables(conn):
        assert conn.execute(f"""
            SELECT content FROM (
                SELECT content, change FROM log WHERE name = '{table}'
                UNION ALL SELECT t::text, -1 FROM {table} t) changes
            WHERE content IS NOT NULL GROUP BY 1 HAVING sum(change) <> 0
        """).fetchall() == [], table


@contextmanager
def swap_on_cue(db, conn, index):
    """Reindex up to the swap, and yield a function that lets that happen."""
    def phase():
        return column(conn, "SELECT phase FROM pg_stat_progress_create_index")

    def swap():
        old.execute("COMMIT")
        wait_until(lambda: phase() == [
            "waiting for readers before marking dead"])

    with (db.connect(**IN_STORE) as reindexer, ThreadPoolExecutor() as pool,
          db.connect() as old):
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        done = pool.submit(
            reindexer.execute, f"REINDEX INDEX CONCURRENTLY {index}")
        wait_until(lambda: phase() == ["waiting for old snapshots"])
        wait_until_blocked(db, reindexer)
        yield swap
        done.result(timeout=60)


def start(pool, conn, query):
    conn.execute("SET statement_timeout = '30s'")
    return pool.submit(outcome, call, conn, "SELECT " + query)


CLAIM = """syncsub_dcb_execute('{"type": "T", "tags": ["a"]}',
                               '[{"tags": ["a"]}]') > 0"""


@pytest.mark.parametrize("index, first, second, results", [
    ("syncsub_events_stream",
     """syncsub_execute('s', '{"type": "T"}')""",
     """syncsub_execute('s', '{"type": "T"}')""", (1, 2)),
    ("syncsub_events_id",
     """syncsub_execute('s', '{"type": "T", "id": "a"}')""",
     """syncsub_execute('s', '{"type": "T", "id": "a"}')""", (1, 1)),
    ("syncsub_events_id",
     """syncsub_execute('s', '{"type": "T", "id": "a"}')""",
     """syncsub_execute('t', '{"type": "T", "id": "a"}')""", (1, "SY002")),
    ("syncsub_events_pkey", CLAIM, CLAIM, (True, "SY003")),
    ("syncsub_keys_by_key", CLAIM, CLAIM, (True, "SY003")),
], ids=["version", "retry", "id", "position", "claim"])
def test_a_rival_finds_a_write_in_the_new_index(
        db, conn, index, first, second, results):
    """The write is held in a user's constraint, just after its short locks."""
    conn.execute("""
        ALTER TABLE syncsub_events ADD CHECK (
            current_setting('application_name') <> 'held'
            OR pg_advisory_xact_lock_shared(1) IS NOT NULL);
        SELECT pg_advisory_lock(1)""")
    with (db.connect(**IN_STORE, application_name="held") as writer,
          db.connect(**IN_STORE) as rival, ThreadPoolExecutor() as pool,
          swap_on_cue(db, conn, index) as swap):
        written = start(pool, writer, first)
        wait_until_blocked(db, writer)
        swap()
        rivalled = start(pool, rival, second)
        wait_until(lambda: rivalled.done() or call(
            conn, "SELECT pg_blocking_pids(%s)", rival.info.backend_pid))
        conn.execute("SELECT pg_advisory_unlock(1)")
        assert (written.result(), rivalled.result()) == results
    assert_indexes_are_sound(conn)


def test_a_swap_while_a_write_opens_the_indexes(db, conn):
    """The write has opened the primary key, and waits for the next index."""
    with (db.connect(**IN_STORE) as writer, db.connect(**IN_STORE) as holder,
          ThreadPoolExecutor() as pool,
          swap_on_cue(db, conn, "syncsub_events_pkey") as swap):
        holder.execute("""
            BEGIN; ALTER INDEX syncsub_events_stream SET TABLESPACE pg_default
        """)
        written = start(pool, writer, """
            syncsub_dcb_execute('[{"type": "T"}, {"type": "T"}]') > 0""")
        wait_until_blocked(db, writer)
        swap()
        holder.execute("ROLLBACK")
        assert written.result() is True
    assert_indexes_are_sound(conn)
    assert call(conn, """SELECT count(*) FROM syncsub_read_all(0, 9, '{T}')
                """) == 2
