"""How asynchronous delivery scales, and what its workers cost."""

import time
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from statistics import median

from measurements.rebuild import private_megabytes
from model import Figure
from runner import Connection, Runner, require
from stores import EVENT, SYNCSUB

STREAMS = 1000
ROUNDS = 3

SETUP = """
CREATE TABLE balances (stream text PRIMARY KEY, events bigint, total bigint);
CREATE FUNCTION project(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    {pause};
    INSERT INTO balances AS b VALUES (e.stream_id, 1, {amount})
    ON CONFLICT (stream) DO UPDATE
    SET events = b.events + 1, total = b.total + excluded.total;
END $$;
SELECT syncsub_subscribe('p', 'project', mode => 'async'), syncsub_pause('p');
"""
AMOUNT = "(e.data->>'amount')::bigint"
PROCESSES = "FROM pg_stat_activity WHERE starts_with(backend_type, 'syncsub ')"


def use_workers(runner: Runner, count: str) -> None:
    runner.admin.execute("LOAD 'syncsub'")
    runner.admin.execute(f"ALTER SYSTEM SET syncsub.max_workers = {count}")
    runner.admin.execute("SELECT pg_reload_conf(), pg_sleep(0.1)")


def require_delivered(connection: Connection, events: int) -> None:
    require(connection, f"SELECT sum(events) = {events} FROM balances")


def rate(runner: Runner, pause: str, rounds: int, partitions: str) -> float:
    """Events a second, over a backlog of so many events in each stream."""
    with runner.copy_of(SYNCSUB) as connection:
        connection.execute(SETUP.format(pause=pause, amount=AMOUNT))
        connection.execute("SELECT syncsub_configure('p', %s::jsonb)",
                           [f'{{"partitions": {partitions}}}'])
        for _ in range(rounds):
            connection.execute(
                "SELECT count(syncsub_execute('account-' || n, %s::jsonb))"
                " FROM generate_series(1, %s) AS n", [EVENT, STREAMS])
        connection.execute("VACUUM syncsub_events")
        start = time.perf_counter()
        connection.execute("SELECT syncsub_resume('p')")
        # A wait holds a snapshot, which would keep the dead rows alive.
        while not connection.execute(
                "SELECT syncsub_wait('p', timeout => '0')").fetchall()[0][0]:
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        require_delivered(connection, rounds * STREAMS)
    return rounds * STREAMS / seconds


def compare(name: str, pairs: list[tuple[float, float]], target: float
            ) -> Iterator[Figure]:
    yield Figure(name, median(ours for ours, _ in pairs), "events/s")
    yield Figure(f"{name}: gain", median(a / b for a, b in pairs), "times",
                 target, at_least=True)


def scaling(runner: Runner, scale: float) -> Iterator[Figure]:
    def sleeping(workers: str) -> float:
        use_workers(runner, workers)
        return rate(runner, "PERFORM pg_sleep(0.001)", ceil(5 * scale), "16")

    def upserting(partitions: str) -> float:
        return rate(runner, "NULL", ceil(300 * scale), partitions)

    runner.unpin()
    yield from compare("1 ms handler, 5 workers", [
        (sleeping("5"), sleeping("1")) for _ in range(ROUNDS)], 3.5)
    use_workers(runner, "DEFAULT")
    yield from compare("upsert handler, partitioned", [
        (upserting("16"), upserting("null")) for _ in range(ROUNDS)], 1.6)


def peak_memory(runner: Runner, size: int, events: int) -> float:
    with runner.copy_of(SYNCSUB) as connection:
        connection.execute(
            SETUP.format(pause="NULL", amount="length(e.data->>0)"))
        for _ in range(3):
            connection.execute("""
                SELECT syncsub_execute('large', jsonb_agg(jsonb_build_object(
                    'type', 'T', 'data', ARRAY[repeat('x', %s)])))
                FROM generate_series(1, %s)""", [size, events])
        connection.execute("SELECT syncsub_resume('p')")
        peak = 0.0
        while not connection.execute(
                "SELECT syncsub_wait('p', timeout => '0')").fetchall()[0][0]:
            for pid, in connection.execute(f"SELECT pid {PROCESSES}"):
                with suppress(OSError, IndexError):  # it has just left
                    peak = max(peak, private_megabytes(pid))
        require_delivered(connection, 3 * events)
    return peak


def costs(runner: Runner, scale: float) -> Iterator[Figure]:
    runner.unpin()
    yield Figure("worker: peak private memory", max(
        peak_memory(runner, size, ceil(events * scale)) for size, events in (
            (100, 100_000), (100_000, 1000), (4_000_000, 40),
            (9_900_000, 20))), "MB", 100)
    with runner.copy_of(SYNCSUB) as connection:
        connection.execute(SETUP.format(pause="NULL", amount=AMOUNT))
        connection.execute("SELECT syncsub_resume('p')")
        connection.execute("SELECT syncsub_execute('a', %s::jsonb)", [EVENT])
        time.sleep(6)
        require_delivered(connection, 1)
        [(left,)] = connection.execute(f"SELECT count(*) {PROCESSES}")
    yield Figure("idle server", left, "processes", 0)
