"""Large transactions, calls and payloads, and the memory that they take."""

import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.types.json import Jsonb

pytestmark = pytest.mark.slow

MB = 1024 * 1024
COUNT = 100_000
ONE_CALL = 128 * MB  # about 1.3 kB for each event


@contextmanager
def memory_limit(conn, limit):
    """Fail if the backend's private memory ever grows by more than this."""
    status = Path(f"/proc/{conn.info.backend_pid}/status")
    done = threading.Event()

    def private():
        return int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1]) << 10

    def watch():
        peak = 0
        while not done.wait(0.005):
            peak = max(peak, private())
        return max(peak, private())

    before = private()
    with ThreadPoolExecutor(1) as pool:
        peak = pool.submit(watch)
        try:
            yield
        finally:
            done.set()
    growth = peak.result() - before
    print(f"private memory grew by {growth / MB:.1f} MB")
    assert growth < limit


@pytest.fixture(autouse=True)
def handler(conn):
    conn.execute("""
        SET statement_timeout = '60s';
        CREATE TABLE seen (turn serial, stream_version bigint, data jsonb);
        CREATE FUNCTION note(e syncsub_event) RETURNS void
        LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO seen VALUES (DEFAULT, e.stream_version, e.data);
        END $$;
        SELECT syncsub_subscribe('notes', 'note', filter => $$type = 'T'$$);
    """)


@pytest.fixture
def big_call(db, conn):
    """Another backend parses the JSON, so that its memory does not count."""
    with db.connect() as other:
        other.execute("CREATE TABLE input (events jsonb)")
        other.execute("INSERT INTO input VALUES (%s)", [Jsonb(
            [{"type": "T", "data": {"n": n + 1}} for n in range(COUNT)])])
    return lambda: row(
        conn, "SELECT syncsub_execute('big', events) FROM input")


def row(conn, query, *parameters):
    return conn.execute(query, parameters).fetchone()


def assert_seen_in_order(conn):
    assert row(conn, """
        SELECT count(*),
               bool_and(turn = stream_version AND turn = data['n']::int)
        FROM seen
    """) == (COUNT, True)


def test_one_transaction_writes_100000_streams(conn):
    def write(first, last):
        conn.execute("""
            SELECT count(syncsub_execute('stream-' || n, jsonb_build_object(
                'type', 'T', 'id', n::text, 'tags', '["t"]'::jsonb), 0))
            FROM (SELECT generate_series(%s::int, %s::int)) AS numbers (n)
        """, [first, last])

    locks = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()"
    with conn.transaction():
        write(1, 1000)
        locks_before = row(conn, locks)
        with memory_limit(conn, 2 * MB):  # 21 bytes a call
            write(1001, COUNT)
        assert row(conn, locks) == locks_before

    assert row(conn, """
        SELECT count(DISTINCT stream_id), max(stream_version),
               (SELECT count(*) FROM seen) FROM syncsub_events
    """) == (COUNT, 1, COUNT)


def test_one_call_with_100000_events(conn, big_call):
    with memory_limit(conn, ONE_CALL):
        assert big_call() == (COUNT,)

    assert row(conn, """
        SELECT count(*), bool_and(stream_version = n AND data['n']::int = n)
        FROM (SELECT *, row_number() OVER (ORDER BY global_position) AS n
              FROM syncsub_events) AS numbered
    """) == (COUNT, True)
    assert_seen_in_order(conn)


def test_failure_on_the_last_of_100000_events_stores_nothing(conn, big_call):
    conn.execute(f"ALTER TABLE seen ADD CHECK (stream_version < {COUNT})")

    with memory_limit(conn, ONE_CALL):
        with pytest.raises(psycopg.errors.CheckViolation):
            big_call()

    assert row(conn, """
        SELECT (SELECT last_value FROM seen_turn_seq),
               (SELECT count(*) FROM seen), count(*) FROM syncsub_events
    """) == (COUNT, 0, 0)
    assert row(
        conn, """SELECT syncsub_execute('big', '{"type": "T"}', 0)""") == (1,)


def test_array_handler_gets_100000_events_at_once(conn, big_call):
    conn.execute("""
        CREATE FUNCTION note_all(events syncsub_event[]) RETURNS void
        LANGUAGE sql AS $$
            INSERT INTO seen (stream_version, data)
            SELECT stream_version, data FROM unnest(events)
            WHERE cardinality(events) = 100000
        $$;
        SELECT syncsub_subscribe('notes', 'note_all', replace => true);
    """)
    with memory_limit(conn, ONE_CALL):
        assert big_call() == (COUNT,)

    assert_seen_in_order(conn)


def test_nested_append_for_each_of_100000_events(conn, big_call):
    conn.execute("""
        CREATE FUNCTION echo(e syncsub_event) RETURNS void
        LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM syncsub_execute(
                'echoes', jsonb_build_object('type', 'Echo', 'data', e.data));
        END $$;
        SELECT syncsub_subscribe('echo', 'echo', '{T}');
        SELECT syncsub_subscribe('notes', 'note', '{Echo}', replace => true);
    """)
    with memory_limit(conn, ONE_CALL):
        assert big_call() == (COUNT,)

    assert row(conn, "SELECT syncsub_stream_version('echoes')") == (COUNT,)
    assert_seen_in_order(conn)


def test_payload_of_several_megabytes(conn):
    data = {"random": random.Random(0).randbytes(3 * MB).hex(),
            "compressible": "x" * 2 * MB}
    conn.execute("SELECT syncsub_execute('s', %s)",
                 [Jsonb({"type": "T", "data": data})])

    for source in "seen", "syncsub_events", "syncsub_read('s')":
        assert row(conn, f"SELECT data = %s FROM {source}",
                   Jsonb(data)) == (True,)
