"""Replaying the WAL that syncsub writes gives the pages that it wrote.

Appends change B-tree leaves and the sequence of positions by hand, and log the
change in PostgreSQL's own records. With wal_consistency_checking each record
carries the page as the primary left it, and a standby that arrives at another
page stops.
"""

import random
import re

import psycopg
import pytest
from psycopg.types.json import Jsonb

from support.cluster import wait_until
from support.helpers import SEED, column, race

pytestmark = pytest.mark.slow

WRITERS = 4
ROUNDS = 40

CHECKING = {
    "wal_consistency_checking": "all",
    # Every record holds whole pages, so the standby can fall far behind.
    "wal_keep_size": "4GB",
}

# What the workload must have logged, in the words of pg_waldump.
RECORDS = {
    "Btree/INSERT_LEAF", "Btree/SPLIT_L", "Btree/SPLIT_R", "Btree/NEWROOT",
    "Btree/VACUUM", "Btree/UNLINK_PAGE", "Heap/INSERT", "Heap/DELETE",
    "Heap2/MULTI_INSERT", "Sequence/LOG", "Transaction/ABORT",
}

# The extension's tables, with their TOAST tables.
TABLES = """
    SELECT relation::regclass::text
    FROM pg_extension e
    JOIN pg_depend ON (refclassid, refobjid) = (e.tableoid, e.oid)
    JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid),
         unnest(ARRAY[c.oid, reltoastrelid]) relation
    WHERE extname = 'syncsub' AND deptype = 'e' AND relkind = 'r'
      AND relation <> 0
"""
INDEXES = f"""
    SELECT indexrelid::regclass::text FROM pg_index
    WHERE indrelid::regclass::text IN ({TABLES})
"""
CONTENTS = [
    "SELECT global_position, md5(e::text) FROM syncsub_events e ORDER BY 1",
    "SELECT * FROM syncsub_keys ORDER BY 1, 2",
]


def some_stream(rng):
    """One of a few busy streams, or of many. Long names fill pages sooner."""
    number = rng.randrange(rng.choice([3, 500]))
    return f"{number}-" + "x" * (number * 37 % 200)


def some_events(rng, count):
    events = [{"type": rng.choice("ABC"), "data": n} for n in range(count)]
    if rng.random() < 0.3:
        for event in events:
            event["id"] = rng.randbytes(rng.randint(8, 60)).hex()
    if rng.random() < 0.3:
        for event in events:
            event["tags"] = [f"tag:{n}" for n in rng.sample(range(50), 2)]
    if rng.random() < 0.05:
        events[0]["data"] = rng.randbytes(5000).hex()  # goes to TOAST
    return Jsonb(events)


def append(conn, rng, count):
    conn.execute("SELECT syncsub_execute(%s, %s)",
                 [some_stream(rng), some_events(rng, count)])


def append_singly(conn, rng):
    for _ in range(10):
        append(conn, rng, 1)


def append_ten(conn, rng):
    append(conn, rng, 10)


def append_hundreds(conn, rng):
    append(conn, rng, rng.randint(100, 250))


def append_without_stream(conn, rng):
    conn.execute("SELECT syncsub_dcb_execute(%s)",
                 [some_events(rng, rng.choice([1, 10, 100]))])


def roll_back(conn, rng):
    with conn.transaction(force_rollback=True):
        append(conn, rng, rng.choice([1, 10, 100]))


def redact(conn, rng):
    conn.execute("""
        SELECT syncsub_redact((coalesce(max(global_position), 0) * %s)::bigint,
                              '{"data": null, "tags": ["redacted"]}')
        FROM syncsub_events
    """, [rng.random()])


def delete_stream(conn, rng):
    conn.execute("SELECT syncsub_delete_stream(%s)", [some_stream(rng)])


STEPS = [append_singly, append_ten, append_hundreds, append_without_stream,
         roll_back, redact, delete_stream]


def work(conn, session, number):
    """The writers take steps at random, while one more session tidies up."""
    rng = random.Random(f"{SEED} {session} {number}")
    if session < WRITERS:
        for step in rng.sample(STEPS, 3):
            step(conn, rng)
    elif number % 5 == 4:
        conn.execute("VACUUM (INDEX_CLEANUP ON) syncsub_events, syncsub_keys")
    elif number % 10 == 5:
        conn.execute("CHECKPOINT")


def flushed_lsn(conn):
    """A point in the WAL that all earlier work precedes."""
    return column(conn, "SELECT pg_switch_wal()")[0]


def logged_records(cluster, start, end):
    statistics = cluster.run(
        "pg_waldump", "--stats=record", "--path", cluster.data,
        "--start", start, "--end", end).stdout
    return set(re.findall(r"^(\w+/\w+) +[1-9]", statistics, re.MULTILINE))


def wait_for_replay(standby, lsn):
    try:
        with standby.connect() as conn:
            wait_until(lambda: conn.execute(
                "SELECT pg_last_wal_replay_lsn() >= %s", [lsn]).fetchone()[0],
                timeout=120)
    except psycopg.OperationalError:
        pytest.fail(f"the standby stopped:\n{standby.log()}", pytrace=False)


def check_indexes(conn, function):
    indexes = column(conn, INDEXES)
    assert {"syncsub_events_stream", "syncsub_keys_by_key"} < set(indexes)
    for index in indexes:
        conn.execute(
            f"SELECT {function}(%s::regclass, heapallindexed => true)",
            [index])


def check_tables(conn):
    for table in column(conn, TABLES):
        assert conn.execute(
            "SELECT * FROM verify_heapam(%s::regclass, check_toast => true)",
            [table]).fetchall() == [], table


def test_a_standby_arrives_at_the_same_pages(new_cluster):
    primary = new_cluster(CHECKING)
    database = primary.create_database("store")
    standby = new_cluster(standby_of=primary)
    with database.connect() as old:
        old.execute("CREATE EXTENSION amcheck")
        start = flushed_lsn(old)
        race(database, "read committed", WRITERS + 1, ROUNDS, work)
        end = flushed_lsn(old)
        contents = [old.execute(query).fetchall() for query in CONTENTS]
        last_drawn, = column(old, "SELECT last_value FROM syncsub_positions")
    assert RECORDS - logged_records(primary, start, end) == set()

    wait_for_replay(standby, end)
    with standby.connect(database.name) as new:
        assert [new.execute(q).fetchall() for q in CONTENTS] == contents
        check_indexes(new, "bt_index_check")

        primary.stop("immediate")
        assert column(new, "SELECT pg_promote()") == [True]
        check_indexes(new, "bt_index_parent_check")
        check_tables(new)
        position, = column(
            new, """SELECT syncsub_dcb_execute('{"type": "A"}')""")
        assert position > last_drawn
