"""Restores into a database that workers, writers and consumers are using."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event

import psycopg
import pytest

from support import trails
from support.cluster import Database, wait_until
from support.helpers import column, outcome

slow = pytest.mark.slow

EVENTS_ALONE = ["--data-only", "--table=syncsub_events"]
EVENT = """'{"type": "T"}'"""
WRITES = [
    f"SELECT syncsub_execute('a', {EVENT})",
    f"SELECT syncsub_import('a', {EVENT})",
    f"SELECT syncsub_dcb_execute({EVENT})",
    f"SELECT syncsub_decide('a', 'obey', {EVENT})",
    f"CALL syncsub_execute_best_effort('a', {EVENT})",
    "CALL syncsub_catch_up('async')",
    "CALL syncsub_rebuild('async', 'reset_async')",
]


@dataclass
class Source:
    """A Database whose asynchronous subscription has half still to do."""

    database: Database
    events: dict

    def dump(self, *options):
        return self.database.run("pg_dump", *options).stdout

    def archive(self):
        path = self.database.cluster.home / f"{self.database.name}.dump"
        self.dump("--format=custom", "--file", path)
        return path


@pytest.fixture
def source(db):
    with db.connect() as conn, db.connect() as open_writer:
        conn.execute(trails.SCHEMA)
        trails.subscribe(conn, "sync", "async")
        trails.write_many(conn, 20, 10)
        trails.assert_delivered(conn, "async")
        open_writer.execute("BEGIN")
        trails.write(open_writer, "never committed")
        trails.write_many(conn, 20, 10)

        # This moves the first rows to the end of the table, and of its dump.
        conn.execute("""
            SELECT syncsub_redact(n, '{"data": 1}')
            FROM generate_series(1, 50) n
        """)
        yield Source(db, trails.stored(conn))
        open_writer.execute("ROLLBACK")


@pytest.fixture
def empty(cluster):
    yield cluster.create_database("target", extension=False)
    cluster.run("dropdb", "--force", "target")


@pytest.fixture
def target(empty):
    """A Database that has the schema, and no rows."""
    with empty.connect() as conn:
        conn.execute("CREATE EXTENSION syncsub")
        conn.execute(trails.SCHEMA)
    return empty


def load(database, script):
    database.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=script)


def start_worker(conn):
    trails.subscribe(conn, "async")
    wait_until(lambda: conn.execute("""
        SELECT FROM pg_stat_activity
        WHERE backend_type = 'syncsub worker' AND datname = current_database()
    """).rowcount)


@contextmanager
def repeating(database, function):
    """Keep calling function(conn) meanwhile, and once more afterwards."""
    done = Event()

    def repeat():
        with database.connect() as conn:
            while not done.wait(0.002):
                function(conn)
            function(conn)

    with ThreadPoolExecutor(1) as pool:
        thread = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        thread.result()


def poll_wait(conn):
    """What a readiness check does. It starts the worker if it can."""
    try:
        conn.execute("SELECT syncsub_wait('async', timeout => '0')")
    except (psycopg.errors.UndefinedFunction, psycopg.errors.UndefinedObject):
        pass


def slowly(script):
    """The script, with time for the worker between the tables."""
    script, count = re.subn(
        "^-- Data for Name: ", "SELECT pg_catalog.pg_sleep(0.1);\n-- ", script,
        flags=re.MULTILINE)
    assert count > 0
    return script


def assert_restored(database, source, *subscriptions):
    with database.connect() as conn:
        assert trails.stored(conn) == source.events
        trails.assert_delivered(conn, *subscriptions)
        trails.write(conn, "s0")
        trails.assert_delivered(conn, *subscriptions)


def test_events_restored_beside_the_worker_are_delivered(source, target):
    with target.connect() as conn:
        start_worker(conn)
    load(target, source.dump(*EVENTS_ALONE))
    assert_restored(target, source, "async")


@slow
@pytest.mark.parametrize("options", [
    "--inserts",
    "--rows-per-insert=7",
    "--inserts --disable-triggers --table=syncsub_positions",
    "--inserts --disable-triggers",
    "--inserts --enable-row-security"])
def test_rows_out_of_order_are_not_passed_over(source, target, options):
    script = source.dump(*EVENTS_ALONE, *options.split())
    order = [int(n) for n in re.findall(r"\((\d+), 's\d+'", script)]
    assert len(order) == 400 and order != sorted(order)

    consumed = [0]
    with target.connect() as conn:
        start_worker(conn)
    with repeating(target, lambda conn: consumed.extend(
            trails.feed(conn, consumed[-1]))):
        load(target, script)
    assert consumed[1:] == sorted(order)
    assert_restored(target, source, "async")


@slow
def test_sequence_that_is_set_before_the_events_come(source, target):
    """With --jobs, nothing orders the two."""
    archive = source.archive()
    entries = target.run("pg_restore", "--list", archive).stdout.splitlines()
    script = "SELECT pg_catalog.pg_sleep(0.3);".join(
        target.run("pg_restore", "--use-list", listed(target, entries, entry),
                   "--file=-", archive).stdout
        for entry in ["SEQUENCE SET public syncsub_positions",
                      "TABLE DATA public syncsub_events"])
    with target.connect() as conn:
        start_worker(conn)
    load(target, script)
    assert_restored(target, source, "async")


def listed(database, entries, wanted):
    """A file for --use-list that names this one entry."""
    entry, = (entry for entry in entries if wanted in entry)
    path = database.cluster.home / "entries"
    path.write_text(entry + "\n")
    return path


@slow
@pytest.mark.parametrize("jobs", [2, 8])
def test_parallel_restore_beside_a_readiness_check(source, empty, jobs):
    archive = source.archive()
    with repeating(empty, poll_wait):
        empty.run("pg_restore", "--exit-on-error", f"--jobs={jobs}",
                  "--dbname", empty.name, archive)
    assert_restored(empty, source, "sync", "async")


@slow
@pytest.mark.parametrize("options", [
    "", "--data-only", "--data-only --disable-triggers",
    "--data-only --inserts --enable-row-security"])
def test_projection_that_is_loaded_last(source, empty, options):
    script = source.dump(*options.split())
    tables = re.findall(r"^-- Data for Name: (\w+)", script, re.MULTILINE)
    assert tables[-1] == "trails"
    if "--data-only" in options:
        load(empty, source.dump("--schema-only"))
    with repeating(empty, poll_wait):
        load(empty, slowly(script))
    assert_restored(empty, source, "sync", "async")


@contextmanager
def restoring(source, target, *options):
    """A session that has loaded all the data, and is still connected."""
    script = re.sub(r"^\\(un)?restrict .*", "", flags=re.MULTILINE,
                    string=source.dump("--data-only", "--inserts", *options))
    with target.connect() as session:
        session.execute(script)
        session.execute("RESET search_path")
        yield session


@slow
@pytest.mark.parametrize("options", ["", "--disable-triggers"])
def test_nothing_runs_until_the_restore_disconnects(source, target, options):
    with target.connect() as conn:
        with restoring(source, target, *options.split()) as session:
            before = trails.delivered(conn, "async")
            assert before != source.events
            assert column(conn, """
                SELECT syncsub_wait(id, timeout => '300ms') FROM syncsub_status
            """) == [False, False]
            assert {write: outcome(conn.execute, write)
                    for write in WRITES} == dict.fromkeys(WRITES, "55000")
            assert trails.feed(conn) == []
            assert trails.head(conn) == 0
            assert trails.delivered(conn, "async") == before
            problem = ("a restore is still loading the database, "
                       f"in process {session.info.backend_pid}")
            assert {id: row.problem for id, row in trails.alert(conn).items()
                    } == {"sync": problem, "async": problem}
        trails.write(conn, "a")
        trails.assert_delivered(conn, "sync", "async")


@pytest.mark.parametrize("statement", [
    WRITES[0], pytest.param("SELECT syncsub_wait('async')", marks=slow)],
    ids=["write", "wait"])
def test_restoring_session_ends_the_restore(source, target, statement):
    with target.connect() as conn, restoring(source, target) as session:
        assert outcome(trails.write, conn, "b") == "55000"
        session.execute(statement)
        trails.write(conn, "b")
        trails.assert_delivered(conn, "sync", "async")


@pytest.mark.parametrize("end", [
    "COMMIT", pytest.param("ROLLBACK", marks=slow)])
def test_plain_copy_holds_the_head_back_until_it_ends(target, end):
    with target.connect() as conn, target.connect() as loader:
        start_worker(conn)
        loader.execute("BEGIN")
        with loader.cursor().copy("""
            COPY syncsub_events (global_position, stream_id, stream_version,
                type, tags, id, source, time, recorded_at) FROM STDIN
        """) as copy:
            for n in 2, 3, 1:
                copy.write_row([n, "a", n, "T", "{}", n, "old", "now", "now"])

        assert trails.write(conn, "b") == 4
        time.sleep(0.1)
        assert (trails.head(conn), trails.feed(conn)) == (0, [])
        assert trails.delivered(conn, "async") == {}

        loader.execute(end)
        assert trails.feed(conn) == ([1, 2, 3, 4] if end == "COMMIT" else [4])
        wait_until(lambda: trails.delivered(conn, "async"))

        # Rows that no dump has brought count as imported.
        assert trails.delivered(conn, "async") == {"b": [4]}
        assert column(conn, "SELECT reason FROM syncsub_missed") == (
            ["imported"] * 3 if end == "COMMIT" else [])
        conn.execute("CALL syncsub_catch_up('async')")
        trails.assert_delivered(conn, "async")
