"""Boundaries under load: overlapping ones are exact, disjoint ones free.

See support/helpers.py for longer runs and other seeds.
"""

import random
import threading
import time
from bisect import bisect_left
from collections import Counter

import pytest
from psycopg.types.json import Jsonb

from support.boundaries import execute, matches, random_query, read
from support.helpers import (
    SECONDS, SEED, append, assert_handled_once, at_each_level, column, outcome,
    race, tally)

pytestmark = pytest.mark.slow

TYPES = list("ABCDEF")
TAGS = list("uvwxyz")


@pytest.fixture(autouse=True)
def subscribed(conn):
    conn.execute("""
        CREATE TABLE seen (global_position bigint);
        CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
            AS $$ INSERT INTO seen VALUES (e.global_position) $$;
        SELECT syncsub_subscribe('notes', 'note');

        -- The command is the events; the first records what was seen.
        CREATE FUNCTION witness(history syncsub_event[], command jsonb)
        RETURNS jsonb LANGUAGE sql AS $$
            SELECT jsonb_set(command, '{0,data,saw}', jsonb_build_array(
                count(*), coalesce(sum(global_position), 0)))
            FROM unnest(history) $$;
    """)
    yield
    assert_handled_once(conn)


def decide(conn, query, events):
    return conn.execute(
        "SELECT max(global_position)"
        " FROM syncsub_dcb_decide(%s, 'witness', %s)",
        [Jsonb(query), Jsonb(events)]).fetchone()[0]


def digest(positions):
    return [len(positions), sum(positions)]


class Client:
    """Each action makes one write, and returns a number if it succeeded."""

    def __init__(self, conn, session, queries):
        self.conn = conn
        self.rng = random.Random(f"{SEED}-{session}")
        self.queries = queries

    def events(self):
        """Mostly short; a long batch keeps drawn positions unwritten."""
        return [{"type": self.rng.choice(TYPES),
                 "tags": self.rng.sample(TAGS, self.rng.randint(0, 2))}
                for _ in range(self.rng.choice([1, 1, 1, 1, 1, 2, 3, 20]))]

    def decision(self):
        number = self.rng.randrange(len(self.queries))
        events = self.events()
        events[0]["data"] = {"query": number}
        return self.queries[number], events

    def end_somehow(self, write):
        """Write, perhaps dawdle, and commit or roll back."""
        self.conn.execute("BEGIN")
        try:
            result = write()
            time.sleep(self.rng.choice([0, 0, 0, 0.002]))
            if self.rng.random() < 0.8:
                self.conn.commit()
            return result
        finally:
            self.conn.rollback()

    def read_for(self, query, events):
        positions = read(self.conn, query)
        events[0]["data"]["saw"] = digest(positions)
        return max(positions, default=0)

    def decide(self):
        return self.end_somehow(lambda: decide(self.conn, *self.decision()))

    def read_and_append(self):
        query, events = self.decision()
        return self.end_somehow(lambda: execute(
            self.conn, events, query, self.read_for(query, events)))

    def read_earlier(self):
        query, events = self.decision()
        after = self.read_for(query, events)
        return self.end_somehow(
            lambda: execute(self.conn, events, query, after))

    def best_effort(self):
        query, events = self.decision()
        after = self.read_for(query, events)
        return self.conn.execute(
            "CALL syncsub_dcb_execute_best_effort(%s, %s, %s)",
            [Jsonb(events), Jsonb(query), after]).fetchone()[0]

    def unconditional(self):
        return self.end_somehow(lambda: execute(self.conn, self.events()))

    def stream(self):
        """A query that names the type of an untagged one would be refused."""
        events = [event if event["tags"] else {"type": "Unnamed"}
                  for event in self.events()]
        return self.end_somehow(lambda: append(
            self.conn, f"s-{self.rng.randrange(20)}", events))


def wrong_decisions(conn, queries):
    """Those that did not see exactly the matching events before them."""
    matching = [matches(conn, query) for query in queries]
    decisions = conn.execute("""
        SELECT global_position, data->'query', data->'saw'
        FROM syncsub_events WHERE data ? 'query'""").fetchall()
    assert decisions
    wrong = []
    for position, number, saw in decisions:
        before = matching[number][:bisect_left(matching[number], position)]
        if saw != digest(before):
            wrong.append((position, queries[number], saw, digest(before)))
    return wrong


@at_each_level
def test_every_decision_saw_all_that_came_before(db, conn, level):
    rng = random.Random(SEED)
    queries = [[], *(random_query(rng, TYPES, TAGS) for _ in range(30))]
    conditional = ["read_and_append", "read_earlier"]
    fixed = level != "read committed"
    if not fixed:
        conditional.append("best_effort")
    actions = ["decide", "decide", "unconditional", "stream", *conditional]
    deadline = time.monotonic() + SECONDS / (12 if fixed else 2)

    def work(conn, session, _):
        client = Client(conn, session, queries)
        results = Counter()
        while time.monotonic() < deadline or results.total() < 30:
            action = client.rng.choice(actions)
            how, = tally([outcome(getattr(client, action))])
            results[action, how] += 1
        return results

    results = sum(race(db, level, 8, 1, work)[0], Counter())

    assert wrong_decisions(conn, queries) == []
    assert [(action, how) for action, how in results if not (
        how == "won" or (how == "SY003" and action in conditional)
        or (how == "40001" and fixed))] == []
    assert {action for action, how in results if how == "won"} == set(actions)


def test_a_read_misses_no_position_that_is_drawn_but_unwritten(db, conn):
    """A long batch ends in a match; quick writers overtake it and read."""
    query = [{"tags": ["x"]}]
    match = {"type": "T", "tags": ["x"]}
    done = threading.Event()

    def work(conn, session, _):
        reads = []
        try:
            if session == 0:
                for _ in range(10):
                    execute(conn, [{"type": "Filler"}] * 2000 + [match])
            while session > 0 and not done.is_set():
                execute(conn, match)
                reads.append(read(conn, query))
        finally:
            done.set()
        return reads

    reads = sum(race(db, "read committed", 3, 1, work)[0], [])

    log = matches(conn, query)
    assert reads
    assert [seen[-1] for seen in reads if seen != log[:len(seen)]] == []


@pytest.mark.parametrize("level", ["read committed", "repeatable read"])
def test_disjoint_boundaries_neither_fail_nor_wait(db, conn, level):
    """Nobody commits until all have written, so a wait would never end."""
    written = threading.Barrier(8, timeout=10)

    def work(conn, session, number):
        # They share types and a tag; only the combinations are their own.
        own = [f"own:{session}:{number}:{i}" for i in range(20)]
        query = [{"types": ["T"], "tags": ["shared", tag]} for tag in own] + [
            {"types": [f"T{session}"], "tags": ["shared"]},
            {"types": [f"U{session}"]}]
        events = [{"type": kind, "tags": ["shared", *own], "data": {}}
                  for kind in ("T", f"T{session}", f"U{session}")]
        with conn.transaction():
            conn.execute("SET LOCAL lock_timeout = '5s'")
            after = max(read(conn, query), default=0)
            execute(conn, events, query, after)
            written.wait()
            decide(conn, query, events)
            written.wait()
            return len(read(conn, query))

    assert race(db, level, 8, 8, work) == [
        (4 * number + 6,) * 8 for number in range(8)]


@at_each_level
@pytest.mark.parametrize("stagger", [0, 0.002])
def test_one_of_sixteen_takes_the_last_seat(db, conn, level, stagger):
    """The race that Marten's issue 4591 reports."""
    query = [{"tags": ["course:1"]}]
    have_read = threading.Barrier(16, timeout=30)

    def work(conn, session, number):
        events = [{"type": "Enrolled", "data": number,
                   "tags": ["course:1", f"student:{session}"]}] * 20
        after = max(read(conn, query), default=0)
        have_read.wait()
        time.sleep(stagger * session)
        return outcome(execute, conn, events, query, after)

    losses = {"SY003"} if level == "read committed" else {"SY003", "40001"}
    for results in race(db, level, 16, 5, work):
        assert tally(results)["won"] == 1
        assert set(tally(results)) <= {"won", *losses}
    assert column(
        conn, "SELECT data FROM syncsub_events ORDER BY global_position"
    ) == [number for number in range(5) for _ in range(20)]
