"""However a handler is fed a history, it ends with the same rows.

Writers and an importer make a random history. Each kind of projection is
subscribed once for each of the WAYS that suit it, and an operator for each way
works on those subscriptions meanwhile. A new way to feed a handler is an entry
in WAYS; a new kind of handler or write belongs in support/projections.py.

See support/helpers.py for longer runs and other seeds.
"""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from support import projections
from support.cluster import wait_until
from support.helpers import LEVELS, SECONDS, SEED, column
from support.projections import IMPORTED, KINDS, Author, Kind

pytestmark = pytest.mark.slow

RETRYABLE = errors.SerializationFailure, errors.DeadlockDetected
SHARED_STREAMS = [f"shared-{number}" for number in range(8)]
PATIENCE = 60 + SECONDS
DEAD_LETTER = "dead letter"
CONFIGURE = "SELECT syncsub_configure(%s, %s)"


@dataclass(frozen=True)
class Way:
    """operate(conn, dice, subscription) leaves it running, or on its way.

    It may return the name of something rare that has happened.
    """

    name: str
    operate: Callable | None = None
    mode: str = "sync"
    partitions: int | None = None  # to begin with
    by_stream: bool = False  # has the option "reset"

    def suits(self, kind):
        if self.by_stream and not kind.is_keyed_by_stream:
            return False
        if self.mode == "pull" and kind.takes_array:
            return False  # a consumer's batch may end inside a write
        return kind.takes_partitions or not self.partitions


@dataclass
class Subscription:
    """Its id also names its table and its handler."""

    kind: Kind
    way: Way
    generation: int = 0
    since: int = 0  # it gets a first delivery of the events after this

    @property
    def id(self):
        return f"{self.kind.name}_{self.way.name}_{self.generation}"


def subscribe(conn, subscription, replay=False):
    kind, way = subscription.kind, subscription.way
    projections.create_projection(
        conn, kind, subscription.id, fallible=bool(way.partitions))
    with conn.transaction():
        conn.execute("""
            SELECT syncsub_subscribe(%(id)s, %(handler)s::text::regproc,
                %(types)s, %(filter)s, %(mode)s, exclusive => %(exclusive)s,
                replay => %(replay)s)
        """, {**vars(kind), "id": subscription.id, "mode": way.mode,
              "handler": None if way.mode == "pull" else subscription.id,
              "replay": replay})
        if way.partitions:
            conn.execute(CONFIGURE, [
                subscription.id, Jsonb({"partitions": way.partitions})])
        if way.by_stream:
            conn.execute(CONFIGURE, [subscription.id, Jsonb(
                {"reset": f"forget_{subscription.id}"})])
        subscription.since, = column(conn, """
            SELECT coalesce(max(global_position), 0) FROM syncsub_events""")


def persist(conn, statement, *arguments):
    """A deadlock with a writer ends the call; what it committed is kept."""
    while True:
        try:
            return conn.execute(statement, arguments)
        except errors.DeadlockDetected:
            pass


def catch_up(conn, subscription):
    persist(conn, "CALL syncsub_catch_up(%s)", subscription.id)


def wait_until_running(conn, subscription):
    wait_until(lambda: conn.execute("""
        SELECT FROM syncsub_subscriptions WHERE id = %s AND state = 'running'
    """, [subscription.id]).rowcount, PATIENCE)


def pause_and_catch_up(conn, dice, subscription):
    persist(conn, "SELECT syncsub_pause(%s)", subscription.id)
    time.sleep(dice.uniform(0, 0.3))
    catch_up(conn, subscription)


def rebuild(conn, dice, subscription):
    try:
        conn.execute("CALL syncsub_rebuild(%s, %s)",
                     [subscription.id, f"reset_{subscription.id}"])
    except errors.DeadlockDetected:
        catch_up(conn, subscription)


def rebuild_by_stream(conn, dice, subscription):
    try:
        conn.execute("CALL syncsub_rebuild(%s)", [subscription.id])
    except errors.DeadlockDetected:
        catch_up(conn, subscription)


def redact(conn, dice, subscription):
    """This resets all that can be, in any state, and changes no row."""
    persist(conn, """
        SELECT syncsub_redact(global_position, '{"subject": "redacted"}')
        FROM syncsub_read(%s, %s, 1)
    """, dice.choice(SHARED_STREAMS), dice.randrange(3))


def replace_by_a_replay(conn, dice, subscription):
    persist(conn, "SELECT syncsub_cancel(%s)", subscription.id)
    projections.use_subscribers_settings(conn)
    while True:
        subscription.generation += 1
        try:
            subscribe(conn, subscription, replay=True)
            break
        except errors.DeadlockDetected:
            pass
    wait_until_running(conn, subscription)


def repartition(conn, dice, subscription):
    count = dice.choice([None, 1, 2, 3, 7, 16, 256])
    persist(conn, CONFIGURE, subscription.id, Jsonb({"partitions": count}))
    time.sleep(dice.uniform(0, 0.3))


def fail_for_a_while(conn, dice, subscription):
    """Without a limit on attempts, the workers recover by themselves."""
    id = subscription.id
    limit = dice.choice([None, 1, 1, 2])
    persist(conn, CONFIGURE, id, Jsonb({"max_attempts": limit}))
    conn.execute("INSERT INTO faults VALUES (%s)", [id])
    time.sleep(dice.uniform(0.1, 0.4))
    if dice.random() < 0.3:
        repartition(conn, dice, subscription)
    conn.execute("DELETE FROM faults WHERE subscription = %s", [id])
    if conn.execute("""
        SELECT FROM syncsub_missed
        WHERE subscription_id = %s AND reason = 'failed'
    """, [id]).rowcount:
        if dice.random() < 0.5:
            catch_up(conn, subscription)
        else:
            one_of(pause_and_catch_up, rebuild)(conn, dice, subscription)
        return DEAD_LETTER


def consume(conn, subscription, max_count=100):
    """Do the handler's work on one batch, in its ack's transaction."""
    id = subscription.id
    effects = ", ".join(
        f"CASE WHEN NOT replaying THEN {name}('{id}', d) END AS {name}"
        for name in subscription.kind.effects)
    projections.use_subscribers_settings(conn)
    return persist(conn, f"""
        WITH handled AS MATERIALIZED (
            SELECT receipt, project_{id}(d), {effects}
            FROM syncsub_receive(%s, %s) d)
        SELECT syncsub_ack(receipt) FROM handled GROUP BY receipt
    """, id, max_count).rowcount


def consume_and_disturb(conn, dice, subscription):
    for _ in range(4):
        consume(conn, subscription, dice.choice([1, 3, 100]))
    one_of(pause_and_catch_up, repartition)(conn, dice, subscription)


def one_of(*operations):
    return lambda conn, dice, subscription: dice.choice(operations)(
        conn, dice, subscription)


LIVE = Way("live")
WAYS = [
    LIVE,
    Way("caught_up", pause_and_catch_up),
    Way("rebuilt", rebuild),
    Way("replayed", replace_by_a_replay),
    Way("redacted", redact, by_stream=True),
    Way("by_stream",
        one_of(rebuild_by_stream, rebuild_by_stream, pause_and_catch_up,
               rebuild), by_stream=True),
    Way("async", mode="async"),
    Way("async_replayed",
        one_of(pause_and_catch_up, rebuild, replace_by_a_replay), "async"),
    Way("split", repartition, "async", partitions=4),
    Way("split_replayed",
        one_of(pause_and_catch_up, rebuild, replace_by_a_replay, repartition),
        "async", partitions=4),
    Way("split_by_stream",
        one_of(rebuild_by_stream, rebuild_by_stream, repartition,
               pause_and_catch_up), "async", partitions=4, by_stream=True),
    Way("split_failing", fail_for_a_while, "async", partitions=4),
    Way("pulled", consume_and_disturb, "pull", partitions=4),
]


def differences(conn, left, right, condition="true"):
    """Some of the rows that are in only one of two queries' results."""
    return conn.execute(f"""
        WITH l AS ({left}), r AS ({right})
        SELECT * FROM (
            SELECT 'only left', * FROM (TABLE l EXCEPT ALL TABLE r) d UNION ALL
            SELECT 'only right', * FROM (TABLE r EXCEPT ALL TABLE l) d) both_
        WHERE {condition} ORDER BY 2, 1 LIMIT 6""").fetchall()


def assert_level_with_live(conn, subscription):
    """This holds in any snapshot, but for imports, which may be owed."""
    if subscription.way.mode == "sync":
        live = Subscription(subscription.kind, LIVE)
        assert differences(
            conn, f"TABLE {subscription.id}", f"TABLE {live.id}",
            f"NOT starts_with(key, '{IMPORTED}')") == [], subscription.id


def assert_effects_happened_once(conn, subscription):
    id = subscription.id
    first_deliveries = f"""
        SELECT global_position
        FROM ({projections.matching(subscription.kind)}) e
        WHERE global_position > {subscription.since}
          AND data->'imported' IS DISTINCT FROM 'true'"""
    assert differences(conn, first_deliveries, f"""
        SELECT global_position FROM mails WHERE subscription = '{id}'
    """) == [], f"the mails of {id}"
    if "echo" in subscription.kind.effects:
        causes = f"{first_deliveries} AND wants_echo('{id}', e::syncsub_event)"
        assert differences(conn, causes, f"""
            SELECT (data->'cause')::bigint FROM syncsub_events
            WHERE data->>'by' = '{id}'""") == [], f"the echoes of {id}"


class Run:
    """Each role has a thread and a session, and goes on until `over`."""

    def __init__(self, db):
        self.db = db
        self.subscriptions = [Subscription(kind, way) for kind in KINDS
                              for way in WAYS if way.suits(kind)]
        self.over = threading.Event()
        self.stored = []
        self.happened = []

    def play(self, name, role, *arguments):
        dice = random.Random(f"{SEED} {name}")
        try:
            with self.db.connect() as conn:
                role(conn, dice, name, *arguments)
        finally:
            self.over.set()

    def commit(self, conn, transaction, level=LEVELS[0], think=0):
        """Retry until it ends as planned, or the run is over."""
        while not self.over.is_set():
            try:
                with conn.transaction(force_rollback=transaction.undone):
                    conn.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
                    conn.execute("SELECT pg_sleep(%s)", [think])
                    for write in transaction.writes:
                        write.send(conn)
            except RETRYABLE as error:
                assert level != LEVELS[0] or error.sqlstate != "40001", error
                self.happened.append(error.sqlstate)
                think /= 4
            except errors.ForeignKeyViolation as error:
                # The handler had the child, and was paused before the parent.
                assert transaction.spans_writes, error
                assert f"_{LIVE.name}_" not in error.diag.table_name, error
                self.happened.append(error.sqlstate)
            else:
                self.stored += transaction.names()
                self.happened.append(level)
                return

    def begin(self, conn):
        """Subscribe, and import the past of the streams that all share."""
        projections.use_subscribers_settings(conn)
        for subscription in self.subscriptions:
            subscribe(conn, subscription)
        author = Author(random.Random(SEED), "past", SHARED_STREAMS, "import")
        self.commit(conn, author.one_long_link())  # first batches are short
        for _ in range(5):
            self.commit(conn, author.transaction())
        self.happened.clear()
        self.settle(conn)

    def write(self, conn, dice, name, level):
        own = [f"{name}-{number}" for number in range(8)]
        author = Author(dice, name, [*SHARED_STREAMS, *own, *own, *[None] * 3])
        while not self.over.is_set():
            projections.use_settings(conn, dice.choice)
            # An old snapshot lets an operator finish between it and the write.
            think = dice.choice([0, 0, 0.02, 0.1, 0.3])
            self.commit(conn, author.transaction(), level, think)

    def import_(self, conn, dice, name):
        """A late import reaches a handler after events that it precedes.

        So it goes to streams of its own, and to no exclusive subscription.
        """
        types = dict(Author.TYPES)
        for kind in KINDS:
            for type in kind.types if kind.exclusive else []:
                types.pop(type, None)
        streams = [f"{IMPORTED}{number}" for number in range(4)]
        author = Author(dice, IMPORTED, streams, "import", types)
        while not self.over.wait(dice.uniform(0, 0.4)):
            self.commit(conn, author.transaction())

    def operate(self, conn, dice, name, way):
        ours = [s for s in self.subscriptions if s.way is way]
        dice.shuffle(ours)
        # These interrupt the workers, whose replays have to get to their end.
        turns = len(ours) + int(SECONDS) if way.by_stream else None
        for subscription in itertools.islice(itertools.cycle(ours), turns):
            if self.over.wait(dice.uniform(0, 0.1)):
                return
            projections.use_settings(conn, dice.choice)
            # The next operation may wipe out the evidence, so look now.
            assert_level_with_live(conn, subscription)
            rarity = way.operate(conn, dice, subscription)
            assert_level_with_live(conn, subscription)
            self.happened += filter(None, [way.name, rarity])
        self.over.wait()

    def has_covered_everything(self):
        return Counter(self.happened) >= Counter([
            *LEVELS * len(KINDS), DEAD_LETTER,
            *(s.way.name for s in self.subscriptions if s.way.operate)])

    def make_history(self):
        roles = [(f"writer{number}", self.write, level)
                 for number, level in enumerate(LEVELS * 2)]
        roles += [(way.name, self.operate, way) for way in WAYS if way.operate]
        roles += [("importer", self.import_)]
        with ThreadPoolExecutor(len(roles)) as pool:
            threads = [pool.submit(self.play, *role) for role in roles]
            try:
                self.over.wait(SECONDS / 2)
                wait_until(lambda: self.over.is_set()
                           or self.has_covered_everything(), PATIENCE)
            finally:
                self.over.set()
                for thread in threads:
                    thread.result()

    def settle(self, conn):
        """Deliver all that is owed, and then the events that this causes."""
        def is_settled():
            for subscription in self.subscriptions:
                if conn.execute("""
                    SELECT FROM syncsub_missed WHERE subscription_id = %s
                """, [subscription.id]).rowcount:
                    catch_up(conn, subscription)
                while subscription.way.mode == "pull" and consume(
                        conn, subscription):
                    pass
            waits = [conn.execute("SELECT syncsub_wait(%s, NULL, '1s')",
                                  [subscription.id]).fetchone()[0]
                     for subscription in self.subscriptions]
            return all(waits) and not conn.execute("""
                SELECT FROM syncsub_status WHERE state <> 'running'
                    OR missed > 0 OR lag_time > '0' OR problem IS NOT NULL
            """).rowcount
        wait_until(is_settled, PATIENCE)


def test_every_way_of_feeding_a_handler_gives_the_same_rows(db):
    with db.connect() as conn:
        conn.execute(projections.SCHEMA)
        conn.execute(f"""
            ALTER DATABASE {db.name} SET deadlock_timeout = '20ms';
            ALTER DATABASE {db.name} SET statement_timeout = '{PATIENCE}s'""")

    run = Run(db)
    with db.connect() as conn:
        try:
            run.begin(conn)
            run.make_history()
            run.settle(conn)
        finally:
            print(len(run.stored), "events;", Counter(run.happened))
            print(*conn.execute("""
                SELECT id, state, missed, lag, problem FROM syncsub_status
                WHERE missed > 0 OR lag > 0 OR problem IS NOT NULL"""))

        assert sorted(run.stored) == sorted(column(conn, """
            SELECT data->>'n' FROM syncsub_events WHERE NOT data ? 'by'"""))
        for kind in KINDS:
            projections.project_without_a_subscription(conn, kind, kind.name)
            assert column(conn, f"SELECT count(*) > 0 FROM {kind.name}")[0]
        for subscription in run.subscriptions:
            assert differences(
                conn, f"TABLE {subscription.id}",
                f"TABLE {subscription.kind.name}") == [], subscription.id
            assert_effects_happened_once(conn, subscription)
