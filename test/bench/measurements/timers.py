"""How punctually and how fast timers fire, and finding an event by its id."""

import os
import subprocess
import time
from collections.abc import Iterator
from math import ceil
from statistics import median

from psycopg.pq import ExecStatus

from model import Figure, Script
from runner import (DATABASE, SEEDED_PER_STREAM, STREAMS, BenchmarkError,
                    Connection, Runner, connect, pgbench, require)
from stores import EVENT, PEERS_DIRECTORY, SYNCSUB

ROUNDS = 3
SHORT_ROUNDS = 5

SEEN = """
CREATE TABLE seen (late interval);
CREATE FUNCTION see(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.seen VALUES (clock_timestamp() - e.time);
END $$;
SELECT syncsub_subscribe('seen', 'see');
"""
# The name, the number of timers, and the seconds between them.
PACES = (("steady", 200, 0.05), ("sparse", 7, 7.0))
BOSS_BATCHES = (1000, 10_000)

PENDING = 1_000_000
# A prime, so that its multiples are scattered.
STRIDE = 1_000_003

SEED_BATCH = 1000
SEED = f"""
SELECT syncsub_execute('account-' || %(first)s::bigint, jsonb_agg(CASE n %% 2
    WHEN 0 THEN jsonb_build_object('type', 'T', 'data', n)
    ELSE jsonb_build_object('type', 'T', 'data', n, 'id', md5(n::text)) END))
FROM generate_series(%(first)s::bigint,
                     %(first)s::bigint + {SEED_BATCH - 1}) AS n
"""
SAMPLES = 10_000


def lateness(runner: Runner, scale: float) -> Iterator[Figure]:
    runner.unpin()
    for pace, count, gap in PACES:
        count = ceil(count * scale)
        with runner.copy_of(SYNCSUB) as connection:
            connection.execute(SEEN)
            connection.execute("""
                SELECT syncsub_schedule('account-' || n, 'k',
                    now() + make_interval(secs => n * %s), %s::jsonb)
                FROM generate_series(1, %s) AS n""", [gap, EVENT, count])
            time.sleep(count * gap + 1)
            require(connection, f"SELECT count(*) = {count} FROM seen")
            found = [late for late, in connection.execute(
                "SELECT 1000 * date_part('epoch', late) FROM seen")]
        yield Figure(f"timer lateness, {pace}: median", median(found),
                     "ms", 10)
        yield Figure(f"timer lateness, {pace}: worst", max(found), "ms")


def count_events(connection: Connection) -> int:
    [(count,)] = connection.execute("SELECT count(*) FROM syncsub_events")
    return int(count)


def firing_rate(connection: Connection, timers: int, stream: str) -> float:
    """Timers a second. The expression names the stream of timer n."""
    events = count_events(connection) + timers
    with connection.transaction():
        [(last,)] = connection.execute("SELECT syncsub_head()")
        connection.execute(
            f"SELECT count(syncsub_schedule({stream}, 'due-' || n,"
            f" clock_timestamp(), '{EVENT}'))"
            f" FROM generate_series(1, {timers}) AS n")
        start = time.perf_counter()
    # The first query is cheap, and the second is right after a retry too.
    for query in (f"SELECT syncsub_head() < {last + timers}",
                  "SELECT EXISTS (SELECT FROM syncsub_timer_rows"
                  " WHERE fire_at < now() + '1min')"):
        while connection.execute(query).fetchall()[0][0]:
            if time.perf_counter() > start + 600:
                raise BenchmarkError("the timers have not fired")
            time.sleep(0.005)
    seconds = time.perf_counter() - start
    require(connection, f"SELECT count(*) = {events} FROM syncsub_events")
    return timers / seconds


def backlog(runner: Runner, scale: float) -> Iterator[Figure]:
    timers = ceil(100 * scale) * STREAMS

    def ours() -> float:
        with runner.copy_of(SYNCSUB) as connection:
            return firing_rate(connection, timers,
                               f"'account-' || n % {STREAMS} + 1")

    def appends() -> float:
        with runner.copy_of(SYNCSUB):
            runner.pin(1)
            _, rate = pgbench(DATABASE, SYNCSUB.append(1),
                              f"random(1, {STREAMS})", "--time=2")
            runner.unpin()
        return rate

    def boss(batch: int) -> float:
        with runner.copy_of(SYNCSUB) as connection:
            seconds = subprocess.run(
                ["node", "pg-boss.mjs", str(timers), str(STREAMS), str(batch),
                 EVENT], cwd=PEERS_DIRECTORY, stdout=subprocess.PIPE,
                env=os.environ | {"PGDATABASE": DATABASE}, check=True).stdout
            require(connection, "SELECT count(*) ="
                    f" {STREAMS * SEEDED_PER_STREAM + timers}"
                    " FROM syncsub_events")
        return timers / float(seconds)

    runner.unpin()
    rounds = [(ours(), appends(), max(map(boss, BOSS_BATCHES)))
              for _ in range(ROUNDS)]
    yield Figure("fire a backlog", median(each[0] for each in rounds),
                 "timers/s")
    for index, rival, target in (1, "single appends", 0.5), (2, "pg-boss", 2):
        yield Figure(f"fire a backlog: {rival}",
                     median(each[index] for each in rounds), "events/s")
        yield Figure(f"fire a backlog, over {rival}",
                     median(each[0] / each[index] for each in rounds),
                     "times", target, at_least=True)


def create_store(runner: Runner, database: str) -> Connection:
    runner.create_database(database, template="template0")
    SYNCSUB.install(database)
    connection = connect(database)
    connection.execute("SET synchronous_commit = off")
    return connection


def among_many(runner: Runner, scale: float) -> Iterator[Figure]:
    pending = ceil(PENDING * scale)

    def rates(database: str) -> tuple[float, float]:
        """Of scheduling and of firing. Both leave no timer behind."""
        runner.pin(1)
        _, scheduling = pgbench(database, Script(
            f"SELECT syncsub_schedule('order-' || :stream::bigint * {STRIDE}"
            f" % {pending}, 'new-' || :stream, now() + '1 day', :events)",
            {"events": EVENT}), ":stream + 1",
            f"--transactions={ceil(10_000 * scale)}")
        runner.unpin()
        with connect(database) as connection:
            require(connection, f"""
                SELECT sum(syncsub_unschedule(stream_id, key))
                       = {ceil(10_000 * scale)}
                FROM syncsub_timers WHERE key <> 'old'""")
            firing = firing_rate(
                connection, ceil(50_000 * scale),
                f"'order-' || n::bigint * {STRIDE} % {pending}")
            connection.execute("VACUUM (INDEX_CLEANUP ON) syncsub_timer_rows")
        return scheduling, firing

    runner.unpin()
    sizes = {"many": pending, "none": 0}
    for database, size in sizes.items():
        with create_store(runner, database) as connection:
            connection.execute("""
                SELECT count(syncsub_schedule('order-' || n, 'old',
                    now() + '12 hours' + n * interval '1s', %s::jsonb))
                FROM generate_series(1, %s) AS n""", [EVENT, size])
            connection.execute("VACUUM ANALYZE")
    runner.admin.execute("CHECKPOINT")
    rounds = [{database: rates(database)
               for database in sorted(sizes, reverse=number % 2 == 1)}
              for number in range(SHORT_ROUNDS)]
    for database in sizes:
        runner.admin.execute(f"DROP DATABASE {database} WITH (FORCE)")
    for index, work in enumerate(("schedule", "fire")):
        name = f"{work} with {pending:,} timers pending"
        yield Figure(name, median(each["many"][index] for each in rounds),
                     "timers/s")
        yield Figure(f"{name}, over none", median(
            each["many"][index] / each["none"][index] for each in rounds),
            "times", 0.85, at_least=True)


def microseconds(connection: Connection, query: str, keys: list[str]) -> float:
    """The mean time of a query that finds one row, with little of Python's."""
    libpq = connection.pgconn
    libpq.prepare(b"", query.encode())
    arguments = [[key.encode()] for key in keys]
    start = time.perf_counter()
    for argument in arguments:
        result = libpq.exec_prepared(b"", argument)
        if result.status != ExecStatus.TUPLES_OK or result.ntuples != 1:
            raise BenchmarkError(f"{query} did not find {argument}")
    return 1e6 * (time.perf_counter() - start) / len(keys)


def lookup(runner: Runner, scale: float) -> Iterator[Figure]:
    events = ceil(10_000 * scale) * SEED_BATCH

    def times(connection: Connection, parity: int) -> tuple[float, float]:
        """By id and by position, each for events of its own."""
        def sample(column: str) -> list[str]:
            return [key for key, in connection.execute(f"""
                SELECT {column}::text FROM (
                    SELECT 2 * floor(random() * {events // 2})::bigint + 1
                           + {parity} FROM generate_series(1, {SAMPLES})
                ) AS drawn (position), LATERAL (
                    SELECT * FROM syncsub_events
                    WHERE global_position = position OFFSET 0) AS event""")]

        return (
            microseconds(connection, "SELECT * FROM syncsub_lookup($1)",
                         sample("id")),
            microseconds(connection, "SELECT * FROM syncsub_events"
                         " WHERE global_position = $1",
                         sample("global_position")))

    runner.unpin()
    with create_store(runner, DATABASE) as connection:
        for first in range(0, events, SEED_BATCH):
            connection.execute(SEED, {"first": first})
        require(connection, f"SELECT syncsub_head() = {events}")
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")
    runner.pin(1)
    with connect(DATABASE) as connection:
        found = {kind: [times(connection, parity) for _ in range(SHORT_ROUNDS)]
                 for parity, kind in enumerate(("generated", "given"))}
    runner.admin.execute(f"DROP DATABASE {DATABASE} WITH (FORCE)")
    for kind, rounds in found.items():
        name = f"lookup of a {kind} id"
        yield Figure(f"{name} at {events:,} events",
                     median(by_id for by_id, _ in rounds), "µs")
        yield Figure(f"{name}, over a read by position",
                     median(a / b for a, b in rounds), "times", 2)
