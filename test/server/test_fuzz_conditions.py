"""Random queries and filters match what plain SQL does, or are refused."""

import random

import pytest
from psycopg.types.json import Jsonb

from support.boundaries import execute, matches, random_query, read
from support.fuzz import PIECES, damage, garble, name, with_each_seed
from support.helpers import append, column, outcome

ATOMS = [
    "type = 'A'", "type IN ('B', E'it\\'s \\\\')", "type ~* '^a'",
    "type COLLATE \"C\" < 'B'", "type = ANY ('{A,NULL}')",
    "stream_id LIKE 's-%'", "stream_version % 2 = 0", "subject = 'é'",
    "stream_version BETWEEN SYMMETRIC 9 AND -3", "subject IS NULL",
    "subject IS DISTINCT FROM type", "nullif(type, 'A') IS NULL",
    "tags && '{x,y}'", "tags[1] = 'x'", "tags[1:2] = ARRAY['x', 'y']",
    "data @@ '$.n > 4'", "data @> '{\"n\": 1}'", "data ? 'n'",
    "(data->>'n')::float8 > 0.1 + 2.9", "data['n'] < '3'", "metadata IS NULL",
    "(type, stream_version) < ('B', 5)", "greatest(subject, type) = 'B'",
    "time > '2020-01-01 00:00+05'", "time - recorded_at < '-1 day 2 hours'",
    "extract(year FROM time AT TIME ZONE 'UTC') = 2019", "NULL::boolean",
    "substring(type FROM 1 FOR 1) = 'i'", "trim(BOTH 'A' FROM type) = ''",
    "true", "false",
]
FORMS = ["({}) AND ({})", "({}) OR ({})", "NOT ({})", "({}) IS NOT TRUE",
         "({}) = ({})", "coalesce({}, {})", "({}) IS UNKNOWN",
         "CASE WHEN {} THEN {} ELSE {} END", "CASE {} WHEN {} THEN {} END"]
INTRUDERS = [*PIECES, *(f" {words} " for words in [
    "$1", "(SELECT true)", "FROM pg_class", "UNION SELECT true", "INTO t",
    "; SELECT 1", "count(*)", "OVER ()", "generate_series(1, 2)", "DEFAULT",
    "now()", "syncsub_events", "ctid", ".*", "ROW()", "::void", "::regclass",
    "::syncsub_event", "a.b.c.d.e", "COLLATE \"C\"", "GROUPING(type)", "1/0",
    "ORDER BY 1", "AS x", "DISTINCT", "current_user", "syncsub_head()"])]


def is_query(query):
    def is_list(names):
        return isinstance(names, list) and names and all(
            isinstance(n, str) and 0 < len(n.encode()) <= 1000 for n in names)

    def is_item(item):
        if not isinstance(item, dict) or item.keys() - {"types", "tags"}:
            return False
        lists = [names for names in item.values() if names is not None]
        return lists and all(map(is_list, lists))

    return isinstance(query, list) and all(map(is_item, query))


@with_each_seed
def test_queries(conn, seed):
    rng = random.Random(seed)
    names = list(dict.fromkeys(name(rng) for _ in range(8)))
    execute(conn, [{"type": rng.choice(names), "tags": rng.sample(names, 3)}
                   for _ in range(40)])
    for _ in range(120):
        query = random_query(rng, names, names)
        if rng.random() < 0.7:
            query = damage(rng, query)
        if is_query(query):
            assert read(conn, query) == matches(conn, query), query
        else:
            refusal = outcome(read, conn, query)
            assert refusal in ("22023", "54000"), query
            assert refusal == outcome(
                conn.execute, "SELECT syncsub_dcb_execute(%s, %s)",
                [Jsonb({"type": "T"}), Jsonb(query)]), query


def random_filter(rng, depth=3):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(ATOMS)
    return rng.choice(FORMS).format(
        *(random_filter(rng, depth - 1) for _ in range(3)))


def random_event(rng):
    return {"type": rng.choice(["A", "B", "it's \\"]),
            "subject": rng.choice([None, "A", "é"]),
            "tags": rng.sample("xyz", rng.randrange(4)),
            "data": rng.choice([None, [], {"n": rng.randrange(9)}]),
            "time": rng.choice([None, "2019-12-31T19:00:00Z"])}


@pytest.fixture
def try_filter(conn):
    """Refuses a filter, or checks it against WHERE; was it accepted?"""
    conn.execute("""
        CREATE TABLE seen (global_position bigint);
        CREATE FUNCTION note(e syncsub_event) RETURNS void
            LANGUAGE sql AS 'INSERT INTO seen VALUES (e.global_position)';
    """)

    def attempt(rng, text):
        with conn.transaction(force_rollback=True):
            subscribed = outcome(
                conn.execute,
                "SELECT syncsub_subscribe('f', 'note', filter => %s)", [text])
            if isinstance(subscribed, str):
                assert subscribed == "22023", text
                return False
            written = append(conn, "s-1",
                             [random_event(rng) for _ in range(12)])
            if written != 12:
                # It raised: on a value, or for want of a jsonpath variable.
                assert written.startswith(("22", "42704")), text
                return False
            assert column(conn, "TABLE seen") == column(
                conn, "SELECT global_position FROM syncsub_events"
                f" WHERE {text}\n ORDER BY 1"), text
            return True
    return attempt


@with_each_seed
def test_valid_filters(try_filter, seed):
    rng = random.Random(seed)
    for _ in range(60):
        text = random_filter(rng)
        assert try_filter(rng, text), text


@with_each_seed
def test_garbled_filters(try_filter, seed):
    rng = random.Random(seed)
    assert {try_filter(rng, garble(rng, random_filter(rng, 1), INTRUDERS))
            for _ in range(300)} == {True, False}
