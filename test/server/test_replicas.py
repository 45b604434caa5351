"""Streaming standbys, logical subscribers and logical decoding."""

import re

import pytest

from support import sample, trails
from support.cluster import Database, wait_until
from support.helpers import append, column, outcome
from support.servers import (
    JUMP, LOGICAL, replicate, wait_for_standby, wait_for_subscriber)

EVENT = """'{"type": "T", "data": 9}'"""
READS = [
    "SELECT * FROM syncsub_events ORDER BY global_position",
    "SELECT * FROM syncsub_read('a')",
    "SELECT syncsub_stream_version('b')",
]
REPORTS = [
    "SELECT * FROM syncsub_models ORDER BY 1",
    "SELECT * FROM syncsub_missed ORDER BY 1, 2",
    "SELECT id, state, missed FROM syncsub_status ORDER BY 1",
    "SELECT id, done, total FROM syncsub_status WHERE id = 'rebuilt'",
    """SELECT id, problem FROM syncsub_status
       WHERE id NOT IN ('pull', 'rebuilt') ORDER BY 1""",
]
# Its leased event is still owed, which a logical subscriber reports after 2 s.
PULL_PROBLEM = ["SELECT problem FROM syncsub_status WHERE id = 'pull'"]
FEED = [
    "SELECT syncsub_read_all()",
    "SELECT syncsub_head()",
    "SELECT syncsub_dcb_read('[]')",
    "SELECT syncsub_wait('async')",
]
CONSUMING = [
    "SELECT syncsub_receive('pull')",
    "SELECT syncsub_ack(receipt) FROM in_hand",
    "SELECT syncsub_nack(receipt, global_position, 'no') FROM in_hand",
]
EVENT_WRITES = [
    f"SELECT syncsub_execute('a', {EVENT})",
    f"SELECT syncsub_import('a', {EVENT})",
    f"SELECT syncsub_dcb_execute({EVENT})",
    f"CALL syncsub_execute_best_effort('a', {EVENT})",
    f"CALL syncsub_dcb_execute_best_effort({EVENT})",
    """SELECT syncsub_redact(1, '{"data": null}')""",
    "SELECT syncsub_delete_stream('a')",
    "SELECT syncsub_truncate()",
]
WRITES = [
    *EVENT_WRITES,
    *CONSUMING,
    f"SELECT syncsub_decide('a', 'obey', {EVENT})",
    f"SELECT syncsub_decide('a', 'sum_up', {EVENT})",
    f"SELECT syncsub_dcb_decide('[]', 'obey', {EVENT})",
    "SELECT syncsub_subscribe('new', 'note_new')",
    """SELECT syncsub_configure('split', '{"partitions": 2}')""",
    "SELECT syncsub_pause('filtered')",
    "SELECT syncsub_resume('paused')",
    "SELECT syncsub_cancel('paused')",
    "SELECT syncsub_stop()",
    "SELECT syncsub_start('reports')",
    "SELECT syncsub_shutdown()",
    "SELECT syncsub_create_model('new')",
    "SELECT syncsub_forget_missed('paused')",
    "CALL syncsub_catch_up('paused')",
    "CALL syncsub_rebuild('filtered', 'start_over')",
    "CALL syncsub_rebuild('rebuilt')",
    "CALL syncsub_catch_up('rebuilt')",
    "SELECT syncsub_define('U', 'true')",
    "SELECT syncsub_grant('sample_reader', 'writer')",
    "SELECT syncsub_revoke('sample_reader')",
]


def answers(conn, queries):
    return {query: conn.execute(query).fetchall() for query in queries}


def not_refused(conn, statements, sqlstate):
    results = {s: outcome(conn.execute, s) for s in statements}
    return {s: result for s, result in results.items() if result != sqlstate}


def test_standby_reads_refuses_the_rest_and_takes_over(new_cluster):
    primary = new_cluster()
    database = sample.create(primary, history=False)
    standby = new_cluster(standby_of=primary)
    with (sample.connect(database) as old,
          sample.connect(Database(standby, database.name)) as new):
        assert column(new, "SELECT syncsub_stream_version('a')") == [0]
        sample.create_history(old)
        old.execute("""
            CREATE FUNCTION obey(syncsub_event[], jsonb) RETURNS jsonb
                RETURN $2;
            CREATE FUNCTION start_over() RETURNS void LANGUAGE sql
                AS 'DELETE FROM seen';
        """)
        wait_for_standby(old, new)

        assert sample.contents(new) == sample.contents(old)
        new.execute("SET ROLE sample_reader")
        assert answers(new, READS + REPORTS) == answers(old, READS + REPORTS)
        assert answers(new, PULL_PROBLEM) == answers(old, PULL_PROBLEM)
        assert column(new, "SELECT DISTINCT lag FROM syncsub_status") == [None]
        new.execute("RESET ROLE")
        assert not_refused(new, FEED, "55000") == {}
        assert not_refused(new, WRITES, "25006") == {}

        primary.stop("immediate")
        assert column(new, "SELECT pg_promote()") == [True]
        sample.assert_carries_on(new)
        assert column(new, """
            SELECT global_position FROM syncsub_read('a')
        """) == [1, 2, JUMP + 1, JUMP + 2]


@pytest.fixture
def pair(new_cluster):
    """Connections to two servers that have the sample's schema, and no rows.
    """
    first, second = (sample.create(new_cluster(LOGICAL), history=False)
                     for _ in range(2))
    with sample.connect(first) as old, sample.connect(second) as new:
        yield old, new


def fill_and_replicate(old, new, tables, arrival):
    if tables != "ALL TABLES":
        new.execute(sample.DEFINE)
    if arrival == "copied":
        sample.create_history(old)
    replicate(old, new, tables)
    if arrival == "streamed":
        sample.create_history(old)
    wait_for_subscriber(old)


by_arrival = pytest.mark.parametrize(
    "arrival", ["streamed", pytest.param("copied", marks=pytest.mark.slow)])


@by_arrival
def test_subscriber_to_all_tables_takes_over(pair, arrival):
    old, new = pair
    fill_and_replicate(old, new, "ALL TABLES", arrival)

    assert sample.contents(new) == sample.contents(old)
    assert answers(new, READS + REPORTS) == answers(old, READS + REPORTS)
    assert not_refused(new, FEED + CONSUMING + EVENT_WRITES, "55000") == {}
    if arrival == "copied":  # only the slow test waits for this
        trails.wait_for_problem(new, "pull", "until the logical subscription")

    new.execute("ALTER SUBSCRIPTION store DISABLE")
    assert not_refused(new, FEED + CONSUMING + EVENT_WRITES, "55000") == {}

    new.execute("DROP SUBSCRIPTION store")
    sample.assert_carries_on(new)


@pytest.mark.slow
@by_arrival
def test_subscriber_to_the_events_alone_takes_over(pair, arrival):
    old, new = pair
    new.execute("""
        SELECT syncsub_subscribe('sync', 'note_filtered', '{T}'),
               syncsub_subscribe('async', 'note_async', '{T}', mode => 'async')
    """)
    fill_and_replicate(old, new, "TABLE syncsub_events", arrival)

    assert answers(new, READS) == answers(old, READS)
    assert not_refused(new, FEED + EVENT_WRITES, "55000") == {}
    assert sample.seen(new) == {}

    # The last position was rolled back, so the subscriber never heard of it.
    new.execute("DROP SUBSCRIPTION store")
    sample.assert_store_carries_on(new, after=sample.HEAD - 1)
    sample.wait_for(new, "async")
    assert sample.seen(new)["filtered"] == [6, -7]
    assert sample.seen(new)["async"] == [1, 2, -3, 4, 5, 6, -7]


@pytest.mark.slow
@pytest.mark.parametrize("tables", ["ALL TABLES", "TABLE syncsub_events"])
def test_erasure_reaches_a_subscriber(pair, tables):
    old, new = pair

    def copies_of_the_secret():
        wait_for_subscriber(old)
        assert answers(new, READS) == answers(old, READS)
        return {name for name, rows in sample.contents(new).items()
                if "secret" in str(rows)}

    fill_and_replicate(old, new, tables, "streamed")
    event = {"type": "U", "data": "secret", "tags": ["secret"]}
    assert append(old, "redacted", event) == append(old, "deleted", event) == 1
    assert copies_of_the_secret() == {"syncsub_events", "syncsub_keys"}

    old.execute("""
        SELECT syncsub_redact(global_position, '{"data": null, "tags": ["z"]}')
        FROM syncsub_read('redacted');
        SELECT syncsub_delete_stream('deleted');
    """)
    assert append(old, "deleted", {"type": "U", "tags": ["z"]}) == 1
    assert copies_of_the_secret() == set()
    keys = ["SELECT * FROM syncsub_keys ORDER BY 1, 2"]
    assert answers(new, keys) == answers(old, keys)

    old.execute("SELECT syncsub_truncate()")
    wait_for_subscriber(old)
    assert column(new, "SELECT count(*) FROM syncsub_events") == [0]
    assert answers(new, keys) == answers(old, keys)


@pytest.fixture
def replicating(new_cluster):
    """Two Databases; the second gets the events, and subscribes to them."""
    publisher = trails.create(new_cluster(LOGICAL))
    subscriber = trails.create(
        new_cluster({**LOGICAL, "shared_preload_libraries": "syncsub"}))
    with publisher.connect() as old, subscriber.connect() as new:
        trails.subscribe(new, "async")
        replicate(old, new, "TABLE syncsub_events, gates")
    return publisher, subscriber


def assert_is_replica(conn):
    assert not_refused(conn, FEED + EVENT_WRITES, "55000") == {}
    assert trails.delivered(conn, "async") == {}


def take_over(old, new):
    new.execute("ALTER SUBSCRIPTION store ENABLE")
    wait_for_subscriber(old)
    new.execute("DROP SUBSCRIPTION store")
    assert trails.stored(new) == trails.stored(old)
    trails.write(new, "a")
    trails.assert_delivered(new, "async")


@pytest.mark.slow
def test_subscription_disabled_for_a_moment_loses_nothing(replicating):
    publisher, subscriber = replicating
    with publisher.connect() as old, publisher.connect() as late:
        with late.transaction():
            trails.write(late, "late")
            trails.write(old, "a")
            wait_for_subscriber(old)
            with subscriber.connect() as new:
                new.execute("ALTER SUBSCRIPTION store DISABLE")
            subscriber.cluster.restart()
        with subscriber.connect() as new:
            assert_is_replica(new)
            trails.wait_for_problem(
                new, "async", "until the logical subscription .* is dropped")
            assert_is_replica(new)
            take_over(old, new)
            assert trails.stored(new) == {"late": [1], "a": [2, 3]}


@pytest.mark.slow
def test_subscription_disabled_while_it_applies_loses_nothing(replicating):
    publisher, subscriber = replicating
    with (publisher.connect() as old, subscriber.connect() as new,
          subscriber.connect() as obstacle):
        with obstacle.transaction():
            obstacle.execute("LOCK gates")
            with old.transaction():
                trails.write(old, "a", 3)
                old.execute("INSERT INTO gates VALUES (1000)")
            wait_until(lambda: new.execute("""
                SELECT FROM pg_locks
                WHERE relation = 'gates'::regclass AND NOT granted
            """).rowcount)
            new.execute("ALTER SUBSCRIPTION store DISABLE")
            new.execute("SET lock_timeout = '1s'")
            exceptions = not_refused(new, FEED + EVENT_WRITES, "55000")
            new.execute("RESET lock_timeout")
        take_over(old, new)
        assert trails.stored(new) == {"a": [1, 2, 3, 4]}
        assert exceptions == {}


@pytest.mark.slow
def test_template_copy_of_a_subscriber_takes_writes(replicating):
    publisher, subscriber = replicating
    with publisher.connect() as old, subscriber.connect() as new:
        trails.write(old, "a", 2)
        wait_for_subscriber(old)
        new.execute("ALTER SUBSCRIPTION store DISABLE")
    subscriber.cluster.run("createdb", "--template", subscriber.name, "copy")

    with subscriber.cluster.connect("copy") as copy:
        trails.write(copy, "a")
        trails.assert_delivered(copy, "async")
        assert trails.stored(copy) == {"a": [1, 2, 3]}
    with subscriber.connect() as new:
        assert_is_replica(new)


def test_logical_decoding_sees_every_append(new_cluster):
    with sample.connect(
            sample.create(new_cluster(LOGICAL), history=False)) as conn:
        conn.execute(
            "SELECT pg_create_logical_replication_slot('s', 'test_decoding')")
        sample.create_history(conn)
        toasted, = column(conn, """
            SELECT string_agg(md5(i::text), '') FROM generate_series(1, 999) i
        """)
        batch = [{"type": "U", "data": toasted if n % 500 == 0 else n}
                 for n in range(2500)]
        assert append(conn, "batch", batch) == 2500
        conn.execute(f"CALL syncsub_execute_best_effort('a', {EVENT})")

        changes = "\n".join(column(conn, """
            SELECT data FROM pg_logical_slot_get_changes('s', NULL, NULL)
        """))
        decoded = re.findall(
            r"syncsub_events: INSERT: global_position\[bigint\]:(\d+) "
            r".* data\[jsonb\]:(?:null|'(.*?)') ", changes)
        assert decoded == conn.execute("""
            SELECT global_position::text, coalesce(data::text, '')
            FROM syncsub_events e ORDER BY e.global_position
        """).fetchall()
        assert len(decoded) == 7 + 2500 + 1
