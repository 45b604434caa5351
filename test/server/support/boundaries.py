"""Random boundary queries, and what they should match in plain SQL."""

from psycopg.types.json import Jsonb

MATCHES = """
    SELECT global_position FROM syncsub_events e
    WHERE (tags <> '{}' OR stream_id IS NULL) AND (%(query)s = '[]' OR EXISTS (
        SELECT FROM jsonb_to_recordset(%(query)s) i (types text[], tags text[])
        WHERE (i.types IS NULL OR e.type = ANY (i.types))
          AND (i.tags IS NULL OR e.tags @> i.tags)))
    ORDER BY 1
"""
UNSEEN = """
    SELECT FROM syncsub_events e,
        jsonb_to_recordset(%s) i (types text[], tags text[])
    WHERE e.tags = '{}' AND stream_id IS NOT NULL
      AND i.tags IS NULL AND e.type = ANY (i.types) LIMIT 1
"""


def matches(conn, query):
    return [position for position, in conn.execute(
        MATCHES, {"query": Jsonb(query)})]


def is_blind(conn, query):
    """Does an item without tags name a type with untagged stream events?"""
    return conn.execute(UNSEEN, [Jsonb(query)]).rowcount > 0


def read(conn, query, after=0, max_count=None):
    return [position for position, in conn.execute(
        "SELECT global_position FROM syncsub_dcb_read(%s, %s, %s)",
        [Jsonb(query), after, max_count])]


def execute(conn, events, query=None, after=0):
    return conn.execute(
        "SELECT syncsub_dcb_execute(%s, %s, %s)",
        [Jsonb(events), None if query is None else Jsonb(query), after]
    ).fetchone()[0]


def random_query(rng, types, tags):
    """Up to three items of types, tags or both; now and then, no item."""
    def item():
        lists = {"types": rng.choices(types, k=rng.choice([1, 1, 2, 3])),
                 "tags": rng.choices(tags, k=rng.choice([1, 1, 1, 2, 2, 3]))}
        keys = rng.choice([["types"], ["tags"], ["tags"], ["types", "tags"]])
        return {key: lists[key] for key in keys}

    size, = rng.choices([0, 1, 2, 3], [1, 12, 5, 2])
    return [item() for _ in range(size)]
