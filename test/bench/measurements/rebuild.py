"""What a rebuild costs: in time, in memory, and to the writers."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from math import ceil
from pathlib import Path
from statistics import median

from model import Figure
from runner import DATABASE, Connection, Runner, connect, require
from stores import EVENT, SYNCSUB

STREAMS = 20_000
EVENTS_PER_STREAM = 50
EVENTS_PER_WRITE = 5
LONG_STREAM = 1000
ROUNDS = 3

PROJECTION = """
CREATE TABLE balances (stream text PRIMARY KEY, total bigint);
CREATE FUNCTION project(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO balances AS b VALUES (e.stream_id, (e.data->>'amount')::bigint)
    ON CONFLICT (stream) DO UPDATE SET total = b.total + excluded.total;
END $$;
CREATE FUNCTION clear() RETURNS void LANGUAGE sql AS 'TRUNCATE balances';
CREATE FUNCTION forget(stream_id text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM balances WHERE stream = stream_id;
END $$;
SELECT syncsub_subscribe('balances', 'project');
"""
REBUILD = "CALL syncsub_rebuild('balances', 'clear')"
BY_STREAM = "CALL syncsub_rebuild('balances', 'forget')"
SELECT = """
SELECT clear();
SELECT count(project(e::syncsub_event))
FROM (SELECT * FROM syncsub_events ORDER BY global_position) AS e
"""
CHECK = """
SELECT bool_and(b.total IS NOT DISTINCT FROM e.total)
FROM balances AS b FULL JOIN (
    SELECT stream_id AS stream, sum((data->>'amount')::bigint) AS total
    FROM syncsub_events GROUP BY 1) AS e USING (stream)
"""


@contextmanager
def history(runner: Runner, scale: float,
            length: int = EVENTS_PER_STREAM) -> Iterator[None]:
    """A database with interleaved streams, and a projection to rebuild.

    Whatever their length, they have the same number of events in all.
    """
    runner.unpin()
    streams = ceil(STREAMS * scale * EVENTS_PER_STREAM / length)
    batch = f"[{','.join([EVENT] * EVENTS_PER_WRITE)}]"
    with runner.copy_of(SYNCSUB) as connection:
        for _ in range(length // EVENTS_PER_WRITE):
            connection.execute(
                "SELECT count(syncsub_execute('account-' || n, %s::jsonb))"
                " FROM generate_series(1, %s) AS n",
                [batch, streams])
        connection.execute("VACUUM ANALYZE")
        connection.execute(PROJECTION)
        yield


def session() -> Connection:
    connection = connect(DATABASE)
    connection.execute("SET synchronous_commit = off")
    return connection


def duration(connection: Connection, statement: str, *values: str) -> float:
    start = time.perf_counter()
    connection.execute(statement, values)
    return time.perf_counter() - start


def fill(connection: Connection,
         total: str = "sum((data->>'amount')::bigint)") -> None:
    connection.execute("TRUNCATE balances; INSERT INTO balances SELECT"
                       f" stream_id, {total} FROM syncsub_events GROUP BY 1")
    connection.execute("VACUUM ANALYZE balances")


def private_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1024


def watch(connection: Connection, statement: str, probe: Callable[[], float],
          gap: float) -> tuple[float, float]:
    """Fill the projection: the seconds it took, and the probe's peak."""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(duration, connection, statement)
        peak = probe()
        while not running.done():
            time.sleep(gap)
            peak = max(peak, probe())
    seconds = running.result()
    require(connection, CHECK)
    return seconds, peak


def against_select(runner: Runner, scale: float) -> Iterator[Figure]:
    runs: dict[str, list[tuple[float, float]]] = {REBUILD: [], SELECT: []}
    order = list(runs)
    with history(runner, scale):
        for _ in range(ROUNDS):
            for statement in order:
                with session() as connection:
                    probe = partial(private_megabytes,
                                    connection.info.backend_pid)
                    runs[statement].append(
                        watch(connection, statement, probe, gap=0.05))
            order.reverse()
    ours, memory = zip(*runs[REBUILD])
    theirs, _ = zip(*runs[SELECT])
    yield Figure("rebuild", median(ours), "s")
    yield Figure("one SELECT of the handler", median(theirs), "s")
    yield Figure("rebuild over that SELECT",
                 median(a / b for a, b in zip(ours, theirs)), "times", 1.25)
    yield Figure("rebuild: peak private memory", max(memory), "MB")


def writers_pause(runner: Runner, scale: float) -> Iterator[Figure]:
    with history(runner, scale), session() as rebuilder, session() as writer:
        def write() -> float:
            return duration(
                writer, "SELECT syncsub_execute('account-' ||"
                f" ceil(random() * {STREAMS}), %s::jsonb)", EVENT)

        write()  # A connection's first call loads the library.
        _, worst = watch(rebuilder, REBUILD, write, gap=0.001)
    yield Figure("rebuild: slowest write", 1000 * worst, "ms", 250)


def streams_against_whole(runner: Runner, scale: float) -> Iterator[Figure]:
    """Each finds a full projection, all of whose rows are wrong."""
    runs: dict[str, list[float]] = {BY_STREAM: [], REBUILD: []}
    order = list(runs)
    with history(runner, scale):
        for _ in range(ROUNDS):
            for statement in order:
                with session() as connection:
                    fill(connection, total="-1")
                    runs[statement].append(duration(connection, statement))
                    require(connection, CHECK)
            order.reverse()
    yield Figure("rebuild stream by stream", median(runs[BY_STREAM]), "s")
    yield Figure("rebuild stream by stream, over the whole rebuild",
                 median(a / b for a, b in zip(runs[BY_STREAM], runs[REBUILD])),
                 "times", 1.25)


def writers_pause_by_stream(runner: Runner, scale: float) -> Iterator[Figure]:
    """Every write goes to the stream that is next, and so meets a batch."""
    with (history(runner, scale, LONG_STREAM),
          session() as rebuilder, session() as writer):
        def write() -> float:
            [(stream,)] = writer.execute("""
                SELECT coalesce(min(stream), 'account-1') FROM balances
                WHERE stream > (SELECT last_stream FROM syncsub_progress)""")
            return duration(writer, "SELECT syncsub_execute(%s, %s::jsonb)",
                            stream, EVENT)

        fill(rebuilder)
        write()  # A connection's first call loads the library.
        _, worst = watch(rebuilder, BY_STREAM, write, gap=0.002)
    yield Figure("rebuild stream by stream: slowest write", 1000 * worst, "ms",
                 50)
