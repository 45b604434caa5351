"""Processes are killed at random under load, and nothing is lost or doubled.

SYNCSUB_CRASH_ROUNDS=500 runs more rounds than the usual 20.
"""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.types.json import Jsonb

from support.boundaries import is_blind, matches, read
from support.cluster import wait_until
from support.helpers import SEED, column, outcome

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("SYNCSUB_CRASH_ROUNDS", 20))
WRITERS = 3
TYPES = ["A", "B", "C"]  # of stream events without tags, all have the last
TAGS = ["t1", "t2", "t3", "t4"]

SETUP = """
    CREATE EXTENSION amcheck;
    CREATE TABLE totals (key text PRIMARY KEY, events bigint, amount bigint);
    CREATE FUNCTION key(e syncsub_event) RETURNS text
        RETURN coalesce(e.stream_id, e.data->>'call');
    CREATE FUNCTION add(e syncsub_event) RETURNS void LANGUAGE sql AS $$
        INSERT INTO totals AS t VALUES (key(e), 1, (e.data->'amount')::int)
        ON CONFLICT (key) DO UPDATE
        SET events = t.events + 1, amount = t.amount + excluded.amount $$;
    CREATE TABLE seen (turn bigserial, global_position bigint);
    CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql AS $$
        INSERT INTO seen (global_position) VALUES (e.global_position) $$;
    CREATE FUNCTION obey(syncsub_event[], jsonb) RETURNS jsonb RETURN $2;
    CREATE TABLE versions (stream text, version bigint, turn bigserial);
    CREATE FUNCTION list(e syncsub_event) RETURNS void LANGUAGE sql AS $$
        INSERT INTO versions VALUES (e.stream_id, e.stream_version) $$;
    SELECT syncsub_subscribe('totals', 'add');

    -- Imports hold up their streams, so only the first keeps position order.
    SELECT syncsub_subscribe('notes', 'note', mode => 'async',
        filter => $$data->>'may_miss' IS DISTINCT FROM 'imported'$$);
    SELECT syncsub_subscribe('split', 'list', mode => 'async',
                             filter => 'stream_id IS NOT NULL'),
           syncsub_configure('split', '{"partitions": 4}');
"""
EXECUTE = "SELECT syncsub_execute(%(stream)s, %(events)s)"
WRITES = [
    EXECUTE,
    "CALL syncsub_execute_best_effort(%(stream)s, %(events)s)",
    "SELECT syncsub_import(%(stream)s, %(events)s)",
    "SELECT syncsub_decide(%(stream)s, 'obey', %(events)s)",
    "SELECT syncsub_dcb_execute(%(events)s)",
    f"SELECT pg_sleep(0.005) FROM ({EXECUTE}) AS written",
]

# Each of these lists what is wrong.
FAULTS = {
    "streams with a gap": """
        SELECT stream_id FROM (
            SELECT *, row_number() OVER (
                PARTITION BY stream_id ORDER BY global_position) AS place
            FROM syncsub_events WHERE stream_id IS NOT NULL) AS e
        WHERE stream_version <> place""",
    "calls stored in part, or twice": """
        SELECT data->>'call' FROM syncsub_events
        GROUP BY 1 HAVING count(*) <> min((data->'size')::int)""",
    "totals that are not the fold of the events delivered": """
        SELECT key FROM totals t FULL JOIN (
            SELECT key(e), count(*), sum((data->'amount')::int)
            FROM syncsub_events e WHERE global_position NOT IN (
                SELECT global_position FROM syncsub_missed
                WHERE subscription_id = 'totals')
            GROUP BY 1) AS fold USING (key)
        WHERE (t.events, t.amount) IS DISTINCT FROM (fold.count, fold.sum)""",
    "misses that neither an import nor a best-effort write explains": """
        SELECT global_position
        FROM syncsub_missed LEFT JOIN syncsub_events USING (global_position)
        WHERE reason IS DISTINCT FROM data->>'may_miss'
          AND (subscription_id, reason) <> ('split', 'held')""",
}


class Client:
    """What the application knows; it outlives the crashes."""

    def __init__(self, db):
        self.db = db
        self.acknowledged = set()
        self.to_retry = []
        self.followed = []

    def write(self, conn, name):
        rng = random.Random(name)
        statement = rng.choice(WRITES)
        size = rng.choice([1, 1, 2, 5, 20])
        has_ids = rng.random() < 0.5
        may_miss = ("imported" if "import" in statement
                    else "pending" if "best_effort" in statement else None)
        events = [{
            "type": rng.choice(TYPES),
            "tags": rng.sample(TAGS, rng.randrange(3)),
            "id": f"{name}/{index}" if has_ids else None,
            "data": {"call": name, "size": size, "may_miss": may_miss,
                     "amount": rng.randrange(1000)},
        } for index in range(size)]
        for event in events:
            if not event["tags"] and "%(stream)s" in statement:
                event["type"] = TYPES[-1]
        try:
            conn.execute(statement, {"stream": f"s{rng.randrange(8)}",
                                     "events": Jsonb(events)})
        except psycopg.OperationalError:
            if has_ids and "decide" not in statement:
                self.to_retry.append(name)
            raise
        self.acknowledged.add(name)

    def follow(self, conn, timeout="50ms"):
        page = conn.execute(
            "SELECT global_position FROM syncsub_read_all(%s, NULL, NULL, %s)",
            [self.followed[-1] if self.followed else 0, timeout])
        self.followed += [position for position, in page]

    def load(self, pool, round):
        """Start sessions that work until they lose their connections."""
        def run(conn, session):
            with conn:
                try:
                    for number in range(10 ** 9):
                        if session == WRITERS:
                            self.follow(conn)
                        else:
                            self.write(
                                conn, f"{SEED}.{round}.{session}.{number}")
                except psycopg.OperationalError:
                    if not conn.broken:
                        raise
        return [pool.submit(run, self.db.connect(application_name="load"), n)
                for n in range(WRITERS + 1)]


def kill_one(cluster, conn, condition):
    """Kill one of the server's processes, and wait for the recovery."""
    def recoveries():
        return cluster.log().count("ready to accept connections")

    query = f"""SELECT pid FROM pg_stat_activity WHERE {condition}
                ORDER BY random() LIMIT 1"""
    before = recoveries()
    wait_until(lambda: column(conn, query))
    pid, = column(conn, query)
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: recoveries() > before, 60)
    fault, = cluster.take_faults()
    assert f"(PID {pid}) was terminated by signal 9" in fault


def check_boundaries(conn):
    for types in (TYPES[:1], TYPES[:2], TYPES[1:], None):
        for tags in (TAGS[:1], TAGS[2:], None):
            item = {key: value for key, value
                    in (("types", types), ("tags", tags)) if value}
            query = [item] if item else []
            assert outcome(read, conn, query) == (
                "55000" if is_blind(conn, query) else matches(conn, query)
            ), query


def check(conn, client):
    assert client.acknowledged <= set(
        column(conn, "SELECT data->>'call' FROM syncsub_events"))
    for fault, query in FAULTS.items():
        assert column(conn, query) == [], fault

    positions = column(
        conn, "SELECT global_position FROM syncsub_events ORDER BY 1")
    client.follow(conn, "0")
    assert client.followed == positions
    assert column(conn, "SELECT syncsub_wait('notes', NULL, '60s')") == [True]
    assert column(conn, "SELECT global_position FROM seen ORDER BY turn") == (
        column(conn, """
            SELECT global_position FROM syncsub_events
            WHERE data->>'may_miss' IS DISTINCT FROM 'imported' ORDER BY 1"""))

    conn.execute("CALL syncsub_catch_up('split')")
    assert column(conn, "SELECT syncsub_wait('split', NULL, '60s')") == [True]
    assert conn.execute(
        "SELECT stream, version FROM versions ORDER BY stream, turn"
    ).fetchall() == conn.execute("""
        SELECT stream_id COLLATE "default", stream_version FROM syncsub_events
        WHERE stream_id IS NOT NULL ORDER BY 1, 2""").fetchall()

    check_boundaries(conn)
    assert "syncsub_events_pkey" in column(conn, """
        SELECT relname FROM pg_class, bt_index_parent_check(oid, true)
        WHERE relkind = 'i' AND relnamespace = 'public'::regnamespace""")


def test_kills_under_load_lose_nothing(new_cluster):
    cluster = new_cluster()
    db = cluster.create_database("store")
    with db.connect() as conn:
        conn.execute(SETUP)
    client = Client(db)
    rng = random.Random(SEED)

    for round in range(1, ROUNDS + 1):
        victim = rng.choice([None, "application_name = 'load'",
                             "backend_type = 'syncsub worker'"])
        # A failure here stops the server, or the pool would wait for ever.
        with ThreadPoolExecutor(WRITERS + 1) as pool, db.connect() as conn:
            try:
                before = len(client.acknowledged)
                sessions = client.load(pool, round)
                wait_until(lambda: len(client.acknowledged) > before)
                if rng.random() < 0.3:
                    conn.execute("CHECKPOINT")
                time.sleep(rng.uniform(0, 0.3))
                if victim:
                    kill_one(cluster, conn, victim)
                else:
                    cluster.crash()
                    cluster.start()
            except BaseException:
                cluster.stop("immediate")
                raise
            conn.close()
        for session in sessions:
            session.result()

        with db.connect() as conn:
            while client.to_retry:
                client.write(conn, client.to_retry.pop())
            if round % 20 == 0 or round == ROUNDS:
                check(conn, client)
            elif round % 5 == 0:
                conn.execute("CALL syncsub_catch_up('split')")

    with db.connect() as conn:
        conn.execute("CALL syncsub_catch_up('totals', out_of_order => true)")
        assert column(conn, "SELECT count(*) FROM syncsub_missed") == [0]
        check(conn, client)
