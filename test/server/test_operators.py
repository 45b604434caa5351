"""Operators at work: nothing that they do to a store in use loses an event.

A seeded script takes each of the OPERATIONS once. After each, every stored
event must have been delivered exactly once, to handlers and to a pull
subscription's consumers, and the feed's consumer must have skipped none. All
along, the alert must have a row when delivery stands still. During most
operations, a subscription with partitions has a dead letter, which must still
hold up its stream afterwards, and no other. During each, a required projection
is in the middle of a rebuild stream by stream, and a decider reads it.

To add an operation, write a function of the Site and mark it @operation. What
runs beside the operations is in support/site.py, and the handlers are in
support/trails.py.
"""

from contextlib import contextmanager, nullcontext
from random import Random

import pytest
from psycopg.types.json import Jsonb

from support import trails
from support.cluster import Database
from support.fuzz import with_each_seed
from support.helpers import column, outcome
from support.sample import wait_for
from support.servers import (
    ARCHIVING, LOGICAL, Backup, flush, promote, replicate, stopped_standby,
    wait_for_subscriber)
from support.site import Site

OPERATIONS = []


def operation(function):
    OPERATIONS.append(function)
    return function


def settings(rng):
    return {**LOGICAL, **ARCHIVING, "max_prepared_transactions": 2,
            "shared_preload_libraries": rng.choice(["", "syncsub"])}


def run_far_ahead(site):
    """Have the consumer see more than a sequence logs in advance."""
    with site.database.connect() as conn:
        last = trails.write_many(conn, 30, 50)
    site.wait_until(lambda: site.consumer.checkpoint >= last)


def stand_still(site):
    site.wait_until(site.watcher.has_seen_a_long_stall)


def assert_only_held_up(conn, stream):
    wait_for(conn, "split")
    missed = conn.execute("""
        SELECT global_position, reason FROM syncsub_missed
        WHERE subscription_id = 'split' ORDER BY 1
    """).fetchall()
    assert [reason for _, reason in missed] == (
        ["failed"] + ["held"] * (len(missed) - 1))
    found = trails.delivered(conn, "split")
    found.setdefault(stream, []).extend(position for position, _ in missed)
    assert found == trails.stored(conn)
    assert "after 2 attempts, and is a dead letter" in (
        trails.alert(conn)["split"].problem)


@contextmanager
def dead_letter(site):
    """It is in a stream that a writer goes on writing to."""
    stream = f"first-{site.rng.randrange(20)}"
    with site.clients_away(), site.database.connect() as conn:
        conn.execute("INSERT INTO bad_streams VALUES (%s)", [stream])
        trails.write(conn, stream, 3)
        assert_only_held_up(conn, stream)
    yield
    with site.database.connect() as conn:
        with site.clients_away():
            trails.write(conn, stream)
            assert_only_held_up(conn, stream)
        conn.execute("DELETE FROM bad_streams")
        conn.execute("CALL syncsub_catch_up('split')")


@contextmanager
def interrupted_rebuild(site):
    """Afterwards the ledger forgets on both sides of where it has got to."""
    first, *_, last = trails.LEDGER_STREAMS
    stale = "SELECT stream FROM ledger WHERE stale"
    with site.database.connect() as conn:
        with site.clients_away():
            secrets = [trails.pay(conn, s, "secret") for s in (first, last)]
            conn.execute("UPDATE ledger SET stale = true")
        conn.execute("SELECT set_config('test.stumble', %s, false)", [last])
        assert outcome(
            conn.execute, "CALL syncsub_rebuild('ledger')") == "P0004"
        assert first not in column(conn, stale)
        flush(conn)
    yield
    with site.database.connect() as conn:
        # A subscriber to the events alone has made a ledger of its own.
        if column(conn, stale):
            assert "interrupted" in trails.status(conn, "ledger").problem
        for position in secrets:
            conn.execute("""
                SELECT syncsub_redact(global_position,
                    jsonb_build_object('data', data - 'note'))
                FROM syncsub_events WHERE global_position = %s""", [position])
        assert column(conn, "SELECT DISTINCT notes FROM ledger") == [""]
        conn.execute("CALL syncsub_catch_up('ledger')")
        assert column(conn, stale) == []


@operation
def rebuild_stream_by_stream(site):
    with site.database.connect() as conn:
        for id in "sync", "async":
            conn.execute(f"""
                CREATE FUNCTION forget_{id}(text) RETURNS void BEGIN ATOMIC
                    DELETE FROM trails
                    WHERE (subscription, stream) = ('{id}', $1);
                END""")
            conn.execute(f"CALL syncsub_rebuild('{id}', 'forget_{id}')")
            conn.execute(f"DROP FUNCTION forget_{id}")
            site.work()


@operation
def change_the_number_of_partitions(site):
    for count in site.rng.sample([None, 1, 2, 5, 16, 256], 4) + [3]:
        site.work()
        with site.database.connect() as conn:
            conn.execute("SELECT syncsub_configure('split', %s)",
                         [Jsonb({"partitions": count})])
    crash(site)


@operation
def crash(site):
    site.database.cluster.crash()
    site.database.cluster.start()


@operation
def restore_a_dump(site):
    old = site.database
    dump = old.cluster.home / "dump"
    with old.connect() as conn, conn.transaction():
        trails.write(conn, "open while the dump is made")
        site.work()
        old.run("pg_dump", "--format=custom", "--file", dump)
    run_far_ahead(site)

    new = old.cluster.create_database(f"{old.name}_restored", extension=False)
    with site.clients_away():
        new.run("pg_restore", "--exit-on-error", "--dbname", new.name,
                f"--jobs={site.rng.choice([1, 3])}", dump)
        with new.connect() as conn:
            site.consumer.checkpoint = min(
                site.consumer.checkpoint, trails.head(conn))
        site.go_back_to(new)
        old.cluster.run("dropdb", "--force", old.name)


@operation
def copy_from_a_template_and_crash(site):
    old = site.database
    with site.clients_away():
        site.database = Database(old.cluster, f"{old.name}_copy")
        old.cluster.run(
            "createdb", "--template", old.name, site.database.name,
            "--strategy", site.rng.choice(["wal_log", "file_copy"]))
    site.work()
    crash(site)


@operation
def promote_a_lagging_standby(site):
    standby = stopped_standby(site.new_cluster, site.database)
    run_far_ahead(site)
    site.database.cluster.crash()
    standby.cluster.start()
    promote(standby.cluster)
    with site.clients_away():
        site.go_back_to(standby)


@operation
def recover_to_a_point_in_time(site):
    backup = Backup(site.new_cluster, site.database)
    site.work()
    backup.mark("before the mistake")
    for _ in range(site.rng.randint(1, 2)):
        run_far_ahead(site)
        with site.clients_away():
            site.database.cluster.stop("immediate")
            site.go_back_to(backup.recover("before the mistake"))


@operation
def switch_over_to_a_logical_subscriber(site):
    publisher = site.database
    subscriber = trails.create(site.new_cluster(settings(site.rng)))
    everything = site.rng.random() < 0.5
    with publisher.connect() as old, subscriber.connect() as new:
        new.execute(trails.SPLIT_SCHEMA + trails.LEDGER_SCHEMA)
        if not everything:
            trails.subscribe(new, "async")
            new.execute(trails.SUBSCRIBE_SPLIT)
            new.execute(trails.SUBSCRIBE_PULL)
        replicate(old, new, "ALL TABLES" if everything
                  else "TABLE syncsub_events, bad_streams")

        with publisher.connect() as late, late.transaction():
            trails.write(late, "committed while the subscriber is away")
            site.work()
            wait_for_subscriber(old)
            new.execute("ALTER SUBSCRIPTION store DISABLE")
        assert outcome(new.execute, "SELECT syncsub_wait('async')") == "55000"
        trails.wait_for_problem(new, "async", "logical subscription")
        new.execute("ALTER SUBSCRIPTION store ENABLE")
        site.work()

        with site.clients_away():
            wait_for_subscriber(old)
            new.execute("DROP SUBSCRIPTION store")
            if not everything:
                new.execute(
                    "SELECT syncsub_subscribe('sync', 'note_sync');"
                    "CREATE FUNCTION nothing() RETURNS void"
                    " LANGUAGE sql AS ''")
                new.execute("CALL syncsub_rebuild('sync', 'nothing')")
                new.execute(trails.SUBSCRIBE_LEDGER)
                new.execute("CALL syncsub_rebuild('ledger')")
            site.database = subscriber
    publisher.cluster.stop("immediate")


@operation
def forget_a_transaction(site):
    with site.database.connect() as conn:
        conn.execute("BEGIN")
        trails.write(conn, "forgotten")
        end = site.rng.choice(["COMMIT", "ROLLBACK"])
        if site.rng.random() < 0.5:
            conn.execute("PREPARE TRANSACTION 'forgotten'")
            end += " PREPARED 'forgotten'"
            crash(site)
            with site.database.connect() as later:
                stand_still(site)
                later.execute(end)
        else:
            stand_still(site)
            conn.execute(end)


@operation
def lock_the_projection(site):
    with site.database.connect() as conn, conn.transaction():
        conn.execute(
            "SELECT FROM trails WHERE subscription = 'async' FOR UPDATE")
        stand_still(site)


@pytest.mark.slow
@with_each_seed
def test_operators_at_work(new_cluster, seed):
    rng = Random(seed)
    database = trails.create(new_cluster(settings(rng)), "sync", "async")
    with database.connect() as conn:
        conn.execute(trails.SPLIT_SCHEMA + trails.SUBSCRIBE_SPLIT)
        conn.execute(trails.SUBSCRIBE_PULL)
        conn.execute(trails.LEDGER_SCHEMA + trails.SUBSCRIBE_LEDGER)
        for stream in trails.LEDGER_STREAMS:
            trails.pay(conn, stream)
    with Site(database, new_cluster, rng) as site:
        site.work()
        for operate in rng.sample(OPERATIONS, len(OPERATIONS)):
            print(operate.__name__)  # shown if the test fails
            with (interrupted_rebuild(site),
                  dead_letter(site) if rng.random() < 0.75 else nullcontext()):
                operate(site)
                site.work()
            site.check()
