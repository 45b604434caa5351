"""Boundary reads and conditions agree with a plain SQL matcher."""

import random

import pytest

from support.boundaries import execute, is_blind, matches, random_query, read
from support.helpers import SECONDS, SEED, append, outcome

# Some are prefixes of others, differ only in case, or are both type and tag.
TYPES = {"A": 60, "AB": 30, "a": 9, "rare": 1}
TAGS = {"dense": 0.9, "half": 0.5, "half:1": 0.5, "A": 0.2, "Half": 0.1,
        "é ü": 0.05, "rare": 0.005, "rarer": 0.001}
UNTAGGED = "AB"  # the one type that has stream events without tags


@pytest.fixture
def rng():
    return random.Random(SEED)


@pytest.fixture
def last(conn, rng):
    """Fill the store, with streams, without and with gaps; its end."""
    def event():
        return {"type": rng.choices(list(TYPES), TYPES.values())[0],
                "tags": [tag for tag in TAGS if rng.random() < TAGS[tag]]}

    for number in range(150):
        events = [event() for _ in range(rng.randint(1, 20))]
        with conn.transaction(force_rollback=rng.random() < 0.1):
            if rng.random() < 0.5:
                execute(conn, events)
            else:
                for e in events:
                    e["type"] = e["type"] if e["tags"] else UNTAGGED
                assert append(conn, f"s-{number}", events) == len(events)
    assert append(conn, "s", {"type": UNTAGGED}) == 1
    return execute(conn, event())


def queries(rng):
    yield []
    yield [{"tags": ["dense"]}, {"types": ["absent", UNTAGGED]}]
    for _ in range(int(25 * SECONDS)):
        yield random_query(rng, [*TYPES, "absent"], [*TAGS, "absent"])


def test_random_reads(conn, rng, last):
    for query in queries(rng):
        if is_blind(conn, query):
            assert outcome(read, conn, query) == "55000", query
            continue
        expected = matches(conn, query)
        assert read(conn, query) == expected, query

        after = rng.choice([0, last, rng.randrange(last), *expected[-2:]])
        count = rng.choice([None, 1, 2, 50, last])
        assert read(conn, query, after, count) == (
            [p for p in expected if p > after][:count]), (query, after, count)


def test_a_condition_fails_up_to_its_last_match(conn, rng, last):
    def attempt(query, after):
        with conn.transaction(force_rollback=True):
            return outcome(execute, conn, {"type": "New"}, query, after)

    for query in queries(rng):
        highest = max(matches(conn, query), default=0)
        if is_blind(conn, query):
            assert attempt(query, highest) == "55000", query
            continue
        assert isinstance(attempt(query, highest), int), query
        if highest:
            assert attempt(query, highest - 1) == "SY003", query
            assert attempt(query, rng.randrange(highest)) == "SY003", query


@pytest.mark.parametrize("events, tags", [(1000, 100), (20000, 5)])
def test_one_transaction_writes_100000_tags(conn, events, tags):
    """With a lock for each tag, the server's lock table would overflow."""
    with conn.transaction():
        for first in range(0, events, 100):
            execute(conn, [
                {"type": "T", "tags": [f"{n}:{i}" for i in range(tags)]}
                for n in range(first, first + 100)
            ], [{"tags": [f"{first}:0"]}])
        locks, = conn.execute(
            "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()"
        ).fetchone()

    assert locks < 64
    assert conn.execute(
        "SELECT count(DISTINCT tag) FROM syncsub_events, unnest(tags) tag"
    ).fetchone() == (100000,)
    for n in range(0, events, events // 10):
        assert read(conn, [{"tags": [f"{n}:0", f"{n}:{tags - 1}"]}]) == [n + 1]
