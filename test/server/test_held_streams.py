"""A worker's memory grows neither with a held stream nor with large events."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.cluster import wait_until
from support.helpers import column, write
from support.workers import value, wait, workers

pytestmark = pytest.mark.slow

MB = 1024 * 1024
LIMIT = 100 * MB
MILLION = 1_000_000

# The handler fails unless each write follows on from its stream's last.
SCHEMA = """
    CREATE TABLE versions (stream_id text PRIMARY KEY, version bigint);
    INSERT INTO versions VALUES ('other', 0), ('long', 0);
    CREATE TABLE poison AS SELECT 'Bad' AS type;
    CREATE FUNCTION follow(events syncsub_event[]) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        ASSERT events[1].type NOT IN (TABLE poison), 'poison';
        ASSERT NOT EXISTS (
            SELECT FROM unnest(events) WITH ORDINALITY
            WHERE stream_version <> events[1].stream_version + ordinality - 1);
        UPDATE versions SET version = version + cardinality(events)
        WHERE stream_id = events[1].stream_id
          AND version = events[1].stream_version - 1;
        ASSERT FOUND, 'out of order';
    END $$;
    SELECT syncsub_subscribe('p', 'follow', mode => 'async');
    SELECT syncsub_configure('p', '{"partitions": 4, "max_attempts": 1}');
"""


def private_memory(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        status = Path(f"/proc/{pid}/status").read_text()
        for kilobytes in re.findall(r"RssAnon:\s*(\d+)", status):
            return int(kilobytes) * 1024
    return 0


@contextmanager
def memory_under(limit, db, *sessions):
    """Watch the database's workers, and these sessions, during a block."""
    over = threading.Event()
    pids = [session.info.backend_pid for session in sessions]

    def watch():
        peak = 0
        with db.connect() as conn:
            # A short block can end before the first look. Its worker stays.
            last = False
            while not last:
                last = over.is_set()
                watched = workers(conn) + pids
                for _ in range(10):
                    peak = max([peak, *map(private_memory, watched)])
                    over.wait(0.005)
        return peak

    with ThreadPoolExecutor() as pool:
        peak = pool.submit(watch)
        try:
            yield
        finally:
            over.set()
    print(f"peak: {peak.result() // MB} MB")
    assert 0 < peak.result() < limit


def version(conn, stream):
    return value(
        conn, "SELECT version FROM versions WHERE stream_id = %s", stream)


def assert_other_stream_flows(conn):
    before = version(conn, "other")
    write(conn, "other")
    wait_until(lambda: version(conn, "other") == before + 1, 300)


@pytest.mark.parametrize("release, events", [
    ("forget", 5000), ("catch up", 5000),
    pytest.param("forget", MILLION, marks=pytest.mark.slow),
    pytest.param("catch up", 200_000, marks=pytest.mark.slow)])
def test_a_long_stream_behind_a_dead_letter(db, conn, release, events):
    conn.execute(SCHEMA)
    conn.execute("""SELECT syncsub_execute('long', '{"type": "Bad"}')""")
    with memory_under(LIMIT, db):
        # They commit together, so that the worker finds all at once.
        conn.execute("""
            SELECT count(syncsub_execute('long', events))
            FROM generate_series(1, %s / 500), (
                SELECT jsonb_agg('{"type": "T"}'::jsonb)
                FROM generate_series(1, 500)) one_write (events)""", [events])
        assert_other_stream_flows(conn)
        assert wait(conn, "p", "5min")
    assert conn.execute(
        "SELECT reason, count(*) FROM syncsub_missed GROUP BY 1 ORDER BY 1"
    ).fetchall() == [("failed", 1), ("held", events)]
    assert version(conn, "long") == 0
    assert_other_stream_flows(conn)

    with db.connect() as operator, memory_under(LIMIT, db, operator):
        if release == "forget":
            operator.execute("""
                UPDATE versions SET version = 1 WHERE stream_id = 'long';
                SELECT syncsub_forget_missed('p', '{1}')""")
        else:
            operator.execute("DELETE FROM poison")
            operator.execute("CALL syncsub_catch_up('p')")
        write(conn, "long")
        wait_until(lambda: version(conn, "long") > 1, 300)
        assert_other_stream_flows(conn)
        if events == MILLION:
            assert version(conn, "long") < events, "the other had to wait"
        wait_until(lambda: version(conn, "long") == events + 2, 300)
    assert column(conn, "SELECT count(*) FROM syncsub_missed") == [0]


@pytest.mark.parametrize("megabytes", [4, 9])
@pytest.mark.parametrize("writes, each", [(24, 1), (1, 24)])
@pytest.mark.parametrize("options", ["{}", '{"partitions": 2}'])
def test_large_events_that_compress_well(
        db, conn, megabytes, writes, each, options):
    """On disk they are so small that a batch could take them all."""
    conn.execute("""
        CREATE TABLE lengths (length int);
        CREATE FUNCTION measure(e syncsub_event) RETURNS void LANGUAGE sql
            AS 'INSERT INTO lengths VALUES (octet_length(e.data->>0))';
        SELECT syncsub_subscribe('p', 'measure', mode => 'async')""")
    conn.execute("SELECT syncsub_configure('p', %s)", [options])
    conn.execute("SELECT syncsub_pause('p')")
    conn.execute("""
        SELECT count(syncsub_execute('s', events))
        FROM generate_series(1, %s), (
            SELECT jsonb_agg(jsonb_build_object(
                'type', 'T', 'data', jsonb_build_array(repeat('x', %s))))
            FROM generate_series(1, %s)) one_write (events)
    """, [writes, megabytes * MB, each])
    with memory_under(LIMIT, db):
        conn.execute("SELECT syncsub_resume('p')")
        assert wait(conn, "p", "5min")
    assert column(conn, "TABLE lengths") == [megabytes * MB] * writes * each
