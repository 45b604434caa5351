"""A store in use: writers, consumers and an alert, which follow it around.

Each client is a thread that takes one step after another. When its server goes
away it connects again, to wherever the Site then says that the store is. A new
kind of client is a subclass of Client, and an entry in Site.clients.
"""

import threading
import time
from contextlib import contextmanager
from random import Random

import psycopg
from psycopg.types.json import Jsonb

from support import trails
from support.cluster import wait_until
from support.helpers import column

# For how many seconds an event may wait while the alert has no row.
LONGEST_SILENCE = 4


def stored_events(conn):
    """Pairs of position and id; unlike a position, an id is never reused."""
    return conn.execute(
        "SELECT global_position, id FROM syncsub_events ORDER BY 1").fetchall()


class Client(threading.Thread):
    pause = 0.01

    def __init__(self, site):
        super().__init__(daemon=True)
        self.site = site
        self.steps = 0
        self.failure = None
        self.busy = threading.Lock()
        self.conn = None

    def step(self, conn):
        raise NotImplementedError

    def check(self, conn):
        """Assert what must hold once the store has come to rest."""

    def forgive_loss(self, events):
        """The store has gone back in time, and has only these events."""

    def run(self):
        while not self.site.closed.wait(self.pause):
            with self.busy:
                try:
                    self.conn = self.conn or self.site.database.connect()
                    self.step(self.conn)
                    self.steps += 1
                except Exception as error:
                    gone = isinstance(error, psycopg.OperationalError) and (
                        self.conn is None or self.conn.broken)
                    self.disconnect()
                    if not gone:
                        self.failure = error
                        return
        self.disconnect()

    def disconnect(self):
        if self.conn:
            self.conn.close()
        self.conn = None


class Writer(Client):
    """Commits out of position order, and now and then rolls back."""

    def __init__(self, site, name, durable):
        super().__init__(site)
        self.name = name
        self.durable = durable
        self.rng = Random(site.rng.random())
        self.acknowledged = set()

    def step(self, conn):
        rng = self.rng
        undone = rng.random() < 0.1
        with conn.transaction(force_rollback=undone):
            if not self.durable:
                conn.execute("SET LOCAL synchronous_commit = off")
            stream = f"{self.name}-{rng.randrange(20)}"
            count = rng.choice([1, 1, 2, 10])
            version, = conn.execute(
                "SELECT syncsub_execute(%s, %s)",
                [stream, Jsonb([{"type": "T"}] * count)]).fetchone()
            written = conn.execute(
                "SELECT global_position, id FROM syncsub_read(%s, %s)",
                [stream, version - count]).fetchall()
            time.sleep(rng.choice([0, 0, 0.02]))
        if self.durable and not undone:
            self.acknowledged.update(written)

    def check(self, conn):
        assert self.acknowledged - set(stored_events(conn)) == set()

    def forgive_loss(self, events):
        self.acknowledged &= events


class Payer(Client):
    """Decides from a projection, and writes events in an old shape."""

    def __init__(self, site):
        super().__init__(site)
        self.rng = Random(site.rng.random())

    def step(self, conn):
        trails.pay(conn, self.rng.choice(trails.LEDGER_STREAMS))

    def check(self, conn):
        trails.assert_ledger_is_exact(conn)


class Consumer(Client):
    """Follows the feed, and keeps its checkpoint outside the database."""

    def __init__(self, site):
        super().__init__(site)
        self.checkpoint = 0
        self.received = []

    def step(self, conn):
        batch = conn.execute("""
            SELECT global_position, id FROM syncsub_read_all(%s, 500)
        """, [self.checkpoint]).fetchall()
        self.received += batch
        if batch:
            self.checkpoint = batch[-1][0]
        return batch

    def check(self, conn):
        while self.step(conn):
            pass
        assert self.received == stored_events(conn)

    def forgive_loss(self, events):
        self.received = [event for event in self.received if event in events]


class Puller(Client):
    """Competes for a pull subscription's events, and drops some batches."""

    def __init__(self, site):
        super().__init__(site)
        self.rng = Random(site.rng.random())

    def step(self, conn):
        if self.rng.random() < 0.02:
            conn.execute("SELECT syncsub_receive('pull', 5, '100ms')")
        else:
            self.consume(conn)

    def consume(self, conn):
        """Its work commits with the ack, and so takes effect once."""
        batch = conn.execute("""
            SELECT receipt, d::syncsub_event::text
            FROM syncsub_receive('pull', lease => '1s') d
        """).fetchall()
        if not batch:
            return
        try:
            with conn.transaction():
                conn.execute("SELECT syncsub_ack(%s)", batch[0][:1])
                conn.execute(
                    "SELECT note('pull', e::syncsub_event)"
                    " FROM unnest(%s::text[]) e",
                    [[event for _, event in batch]])
        except psycopg.Error as error:
            if error.sqlstate != "SY005":
                raise

    def check(self, conn):
        wait_until(lambda: self.consume(conn) or column(
            conn, "SELECT syncsub_wait('pull', timeout => '0')")[0])


class Watcher(Client):
    """Polls the alert, and looks for itself whether delivery stands still."""

    pause = 0.1

    def __init__(self, site):
        super().__init__(site)
        self.waiting = None
        self.waiting_since = self.silent_since = 0

    def step(self, conn):
        now = time.monotonic()
        alerting = trails.alert(conn)
        oldest = column(conn, """
            SELECT id FROM syncsub_events e LEFT JOIN trails t
                ON (subscription, stream) = ('async', stream_id)
            WHERE stream_version > coalesce(cardinality(trail), 0)
            ORDER BY global_position LIMIT 1
        """)
        waiting = (conn, *oldest) if oldest else None
        if waiting is None or waiting != self.waiting:
            self.waiting_since = self.silent_since = time.monotonic()
        elif "async" in alerting:
            self.silent_since = time.monotonic()
        self.waiting = waiting
        assert now - self.silent_since < LONGEST_SILENCE, (
            "delivery stands still, and the alert has no row")

    def has_seen_a_long_stall(self):
        return self.waiting and (
            time.monotonic() - self.waiting_since > LONGEST_SILENCE + 0.5)


class Site:
    """`database` is where the store now is; `new_cluster` starts a server."""

    def __init__(self, database, new_cluster, rng):
        self.database = database
        self.new_cluster = new_cluster
        self.rng = rng
        self.closed = threading.Event()
        self.consumer = Consumer(self)
        self.watcher = Watcher(self)
        self.clients = [
            Writer(self, "first", durable=True),
            Writer(self, "second", durable=True),
            Writer(self, "hasty", durable=False), Payer(self),
            Puller(self), Puller(self), self.consumer, self.watcher]

    def __enter__(self):
        for client in self.clients:
            client.start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        for client in self.clients:
            client.join(timeout=30)
        self.raise_failures()

    def raise_failures(self):
        for client in self.clients:
            if client.failure:
                raise client.failure

    def wait_until(self, condition):
        wait_until(lambda: self.raise_failures() or condition())

    def work(self):
        """Let every client take some steps."""
        more = self.rng.randint(2, 6)
        goals = {client: client.steps + more for client in self.clients}
        self.wait_until(lambda: all(
            client.steps >= goal for client, goal in goals.items()))

    @contextmanager
    def clients_away(self):
        for client in self.clients:
            client.busy.acquire()
            client.disconnect()
        try:
            yield
        finally:
            for client in self.clients:
                client.busy.release()

    def go_back_to(self, database):
        """Move to an earlier state of the store, while clients are away."""
        self.database = database
        with database.connect() as conn:
            events = set(stored_events(conn))
        for client in self.clients:
            client.forgive_loss(events)

    def check(self):
        with self.clients_away(), self.database.connect() as conn:
            self.raise_failures()
            for client in self.clients:
                client.check(conn)
            trails.assert_delivered(conn, "sync", "async", "split", "pull")
