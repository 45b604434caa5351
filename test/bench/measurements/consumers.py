"""Pull subscriptions, beside PgQ and an outbox table."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import ceil
from statistics import mean, median

from model import Figure, Script
from runner import DATABASE, Connection, Runner, connect, pgbench, require
from stores import EVENT, PAYLOAD, SYNCSUB, TYPE

ROUNDS = 3
BATCH = 100
SUBSCRIBE = "SELECT syncsub_subscribe('p', NULL, mode => 'pull');"
OUTBOX = """
    CREATE TABLE outbox (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                         stream text, type text, data jsonb);"""
TAKE_FROM_OUTBOX = """
    DELETE FROM outbox WHERE id = ANY (ARRAY(
        SELECT id FROM outbox ORDER BY id LIMIT {} FOR UPDATE SKIP LOCKED))
    RETURNING *;"""
# Everyone returns what the outbox has: a number, the stream, type and data.
OUTBOX_COLUMNS = "receipt, global_position, stream_id, type, data"


def write(events: int) -> str:
    return (f"SELECT count(syncsub_execute('account-' || n % 1000, '{EVENT}'))"
            f" FROM generate_series(1, {events}) AS n")


def receive_and_ack(count: int, columns: str = OUTBOX_COLUMNS) -> str:
    return (f"SELECT {columns} FROM syncsub_receive('p', {count}) \\aset\n"
            "SELECT syncsub_ack(:receipt);\n")


@dataclass(frozen=True)
class Queue:
    """Statements that make a backlog, a script, and a count of the rest."""

    name: str
    fill: list[str]
    consume: str
    left: str


def queues(events: int, consumers: int) -> list[Queue]:
    ours = Queue("syncsub", [SUBSCRIBE, write(events)],
                 receive_and_ack(BATCH), """
              WITH RECURSIVE drain (receipt, events) AS (
                SELECT '', 0::bigint UNION ALL
                SELECT next.* FROM drain, LATERAL (
                  SELECT receipt, count(*)
                  FROM syncsub_receive('p', 10000 + 0 * drain.events)
                  GROUP BY 1 HAVING syncsub_ack(receipt) IS NOT NULL) next)
              SELECT sum(events) FROM drain""")
    return [
        ours,
        replace(ours, name="syncsub with all 15 columns",
                consume=receive_and_ack(BATCH, "*")),
        Queue("PgQ", ["CREATE EXTENSION pgq", f"""
              SELECT pgq.create_queue('q' || n),
                     pgq.register_consumer('q' || n, 'c'),
                     pgq.set_queue_config('q' || n, 'ticker_max_count', '1')
              FROM generate_series(0, {consumers - 1}) AS n""", f"""
              DO $$ BEGIN
                FOR tick IN 0..{events // BATCH - 1} LOOP
                  PERFORM pgq.insert_event('q' || tick % {consumers}, '{TYPE}',
                      '{PAYLOAD}', 'account-' || n, NULL, NULL, NULL)
                  FROM generate_series(1, {BATCH}) AS n;
                  COMMIT;
                  PERFORM pgq.ticker('q' || tick % {consumers});
                  COMMIT;
                END LOOP;
              END $$"""], """
              SELECT pgq.next_batch('q' || :client_id, 'c') AS batch \\gset
              SELECT ev_id, ev_extra1, ev_type, ev_data
              FROM pgq.get_batch_events(:batch);
              SELECT pgq.finish_batch(:batch);""",
              "SELECT sum(pending_events) FROM pgq.get_consumer_info()"),
        Queue("outbox", [OUTBOX, f"""
              INSERT INTO outbox (stream, type, data)
              SELECT 'account-' || n % 1000, '{TYPE}', '{PAYLOAD}'
              FROM generate_series(1, {events}) AS n"""],
              f"BEGIN;\n{TAKE_FROM_OUTBOX.format(BATCH)}\nCOMMIT;",
              "SELECT count(*) FROM outbox")]


def backlog_rate(runner: Runner, queue: Queue, events: int, consumers: int
                 ) -> float:
    """Events a second. Short batches count as what they were."""
    with runner.copy_of(SYNCSUB) as connection:
        for statement in queue.fill:
            connection.execute(statement)
        connection.execute("VACUUM ANALYZE")
        runner.pin(consumers)
        batches, rate = pgbench(
            DATABASE, Script(queue.consume), "0", f"--client={consumers}",
            f"--jobs={min(consumers, 2)}",
            f"--transactions={events * 4 // 5 // BATCH // consumers}")
        runner.unpin()
        [(left,)] = connection.execute(queue.left)
    return (events - int(left)) * rate / batches


def single_rate(runner: Runner, setup: str, script: str, check: str) -> float:
    with runner.copy_of(SYNCSUB) as connection:
        connection.execute(setup)
        runner.pin(1)
        _, rate = pgbench(
            DATABASE, Script(script, {"event": EVENT, "data": PAYLOAD}),
            "random(1, 1000)", "--time=2", durable=True)
        runner.unpin()
        require(connection, check)
    return rate


def against_rivals(runner: Runner, scale: float) -> Iterator[Figure]:
    events = ceil(2500 * scale) * BATCH
    for consumers in 1, 4:
        field = queues(events, consumers)
        rounds = [[backlog_rate(runner, queue, events, consumers)
                   for queue in field] for _ in range(ROUNDS)]
        name = f"consume, {consumers} at once"
        for queue, rates in zip(field, zip(*rounds)):
            yield Figure(f"{name}: {queue.name}", median(rates), "events/s")
        yield Figure(f"{name}: over the faster rival",
                     median(ours / max(theirs) for ours, _, *theirs in rounds),
                     "times", 2, at_least=True)

    yield Figure("write and consume singly, over an outbox row", median(
        single_rate(
            runner, SUBSCRIBE,
            "SELECT syncsub_execute('account-' || :stream, :event::jsonb);\n"
            f"BEGIN;\n{receive_and_ack(1)}COMMIT;",
            "SELECT syncsub_wait('p', timeout => '0')")
        / single_rate(
            runner, OUTBOX,
            "INSERT INTO outbox (stream, type, data)"
            f" VALUES ('account-' || :stream, '{TYPE}', :data::jsonb);\n"
            f"BEGIN;\n{TAKE_FROM_OUTBOX.format(1)}\nCOMMIT;",
            "SELECT count(*) = 0 FROM outbox")
        for _ in range(ROUNDS)), "times", 0.8, at_least=True)


def mean_receive(connection: Connection) -> float:
    times = []
    for _ in range(5000):
        start = time.perf_counter()
        [(receipt, count)] = connection.execute(
            "SELECT min(receipt), count(*) FROM syncsub_receive('p', 20)")
        times.append(time.perf_counter() - start)
        connection.execute("SELECT syncsub_ack(%s)", [receipt])
        connection.execute(
            "SELECT count(syncsub_execute('account-' || ceil(random() * 1000),"
            " %s::jsonb)) FROM generate_series(1, %s)", [EVENT, count])
    return mean(times)


def steady_rate(seconds: int) -> float:
    return pgbench(DATABASE, Script(receive_and_ack(20)), "0",
                   f"--time={seconds}")[1]


def delays(connection: Connection, writes: int) -> list[float]:
    def consume() -> Iterator[float]:
        with connect(DATABASE) as consumer:
            while True:
                for receipt, in consumer.execute("""
                        SELECT receipt
                        FROM syncsub_receive('p', 1, timeout => '1min')"""):
                    yield time.perf_counter()
                    consumer.execute("SELECT syncsub_ack(%s)", [receipt])

    sent = []
    with ThreadPoolExecutor() as pool:
        received = pool.submit(
            lambda: [at for _, at in zip(range(writes), consume())])
        for number in range(writes):
            time.sleep(0.02 + number % 10 / 2000)
            with connection.transaction():
                connection.execute(
                    "SELECT syncsub_execute('timed', %s::jsonb)", [EVENT])
                sent.append(time.perf_counter())
    return [1000 * (b - a) for a, b in zip(sent, received.result())]


def under_strain(runner: Runner, scale: float) -> Iterator[Figure]:
    runner.unpin()
    with runner.copy_of(SYNCSUB) as connection:
        connection.execute(f"SET synchronous_commit = off; {SUBSCRIBE}")
        connection.execute(write(1000))
        few = mean_receive(connection)
        for _ in range(ceil(100 * scale)):
            connection.execute(
                "SELECT count(syncsub_execute('account-' || n %% 1000,"
                " %s::jsonb)) FROM generate_series(1, 10000) AS n",
                [f"[{','.join([EVENT] * 10)}]"])
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")
        yield Figure("receive from a large backlog, over a small one",
                     mean_receive(connection) / few, "times", 1.2)

        runner.pin(1)
        before = steady_rate(5)
        with connection.transaction():
            connection.execute(
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            steady_rate(ceil(60 * scale))
            after = steady_rate(5)
        runner.unpin()
        yield Figure("consume under an old snapshot, over without",
                     after / before, "times", 0.9, at_least=True)

    with runner.copy_of(SYNCSUB) as connection:
        connection.execute(SUBSCRIBE)
        yield Figure("delay to a waiting consumer: median",
                     median(delays(connection, 200)), "ms", 10)
