"""Whether an append or a stream read slows down as the store grows.

One store has 100,000 events and the other 10,000,000, in streams of ten, so
the large one has a million streams. It outgrows shared_buffers of 1GB, and
fits in 4GB. Seeded events have a tiny payload. pgbench picks streams at random
from the whole store, and the two take turns to go first. No checkpoint is
forced after seeding.
"""

import json
from collections.abc import Iterator
from math import ceil
from statistics import median

from model import Figure, Script
from runner import Runner, connect, pgbench, require
from stores import STREAM, SYNCSUB, TYPE

STREAMS = {"small": 10_000, "large": 1_000_000}
PER_STREAM = 10
STREAMS_PER_COMMIT = 10_000
ROUNDS = 3
# Enough that mapping the buffers into a new backend is a small part of a run.
CALLS = 50_000

EVENTS = json.dumps([{"type": TYPE, "data": 1}] * PER_STREAM)
WORK = {
    "stream read": Script(f"SELECT * FROM syncsub_read({STREAM})"),
    "append": SYNCSUB.append(1),
}


def seed(runner: Runner, database: str, streams: int) -> None:
    runner.create_database(database, template="template0")
    SYNCSUB.install(database)
    with connect(database) as connection:
        connection.execute("SET synchronous_commit = off")
        for first in range(1, streams + 1, STREAMS_PER_COMMIT):
            connection.execute(
                "SELECT count(syncsub_execute('account-' || n, %s::jsonb))"
                " FROM generate_series(%s::bigint, %s::bigint) AS n",
                [EVENTS, first, min(streams, first + STREAMS_PER_COMMIT - 1)])
        connection.execute("VACUUM ANALYZE")
        require(connection, f"SELECT count(*) = {PER_STREAM}"
                            f" FROM syncsub_read('account-{streams}')")


def large_over_small(runner: Runner, scale: float) -> Iterator[Figure]:
    streams = {name: ceil(count * scale) for name, count in STREAMS.items()}
    calls = ceil(CALLS * scale)
    [(buffers,)] = runner.admin.execute("SHOW shared_buffers")
    runner.unpin()
    for database, count in streams.items():
        seed(runner, database, count)
    runner.pin(clients=1)
    for work, script in WORK.items():
        times: dict[str, list[float]] = {name: [] for name in streams}
        for number in range(ROUNDS):
            for database in sorted(streams, reverse=number % 2 == 1):
                _, rate = pgbench(
                    database, script, f"random(1, {streams[database]})",
                    f"--transactions={calls}")
                times[database].append(1e6 / rate)
        for database, count in streams.items():
            yield Figure(f"{work} at {count * PER_STREAM:,} events"
                         f" in {count:,} streams, {buffers} of buffers",
                         median(times[database]), "µs")
        # A rate that is 25% lower takes 1.33 times as long.
        yield Figure(f"{work}, large over small, {buffers} of buffers", median(
            large / small for small, large
            in zip(times["small"], times["large"])), "times", 1.33)
    for database, count in streams.items():
        with connect(database) as connection:
            require(connection, "SELECT count(*) ="
                    f" {count * PER_STREAM + ROUNDS * calls}"
                    " FROM syncsub_events")
        runner.admin.execute(f"DROP DATABASE {database} WITH (FORCE)")
