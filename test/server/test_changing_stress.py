"""Projections are rebuilt, replaced and made to forget, and nobody notices.

The projections and the roles around them are in support/accounts.py.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.types.json import Jsonb

from support import accounts
from support.accounts import ERASURES, Load, Projection
from support.cluster import wait_until
from support.helpers import (
    LEVELS, append, at_each_level, column, outcome, race)
from support.servers import flush
from support.workers import problem, value

pytestmark = pytest.mark.slow

SUBSCRIPTIONS = {
    "required": {"required": True},
    "async": {"mode": "async"},
    "partitions": {"mode": "async", "partitions": 4},
}
WORK = [*LEVELS, *ERASURES, "read"] * 3


def set_up(conn, kind):
    conn.execute(accounts.SCHEMA)
    projection = Projection(conn, "accounts", **SUBSCRIPTIONS[kind])
    projection.show(conn)
    conn.execute(accounts.PAST)
    projection.assert_complete(conn)
    return projection


def surround(load, projection):
    load.add_writers(guarded=projection.required)
    load.add(accounts.erase)
    if projection.required:
        load.add(accounts.read)
    else:
        load.add(accounts.read_behind, projection.id)


def assert_sound(conn, projection):
    projection.assert_complete(conn)
    assert projection.editions(conn) == [projection.edition]
    if projection.required:
        accounts.assert_rules_held(conn)
    accounts.assert_all_is_well(conn)


@pytest.mark.parametrize("kind", SUBSCRIPTIONS)
def test_rebuilding_stream_by_stream(db, conn, kind):
    projection = set_up(conn, kind)
    with Load(db) as load:
        surround(load, projection)
        load.add(accounts.rebuild, projection)
        load.run_until(*WORK, *["rebuild"] * 3,
                       *["overdraft"] * projection.required)
    assert_sound(conn, projection)


@pytest.mark.parametrize("kind", ["required", "partitions"])
def test_a_crash_in_the_middle_of_a_rebuild(new_cluster, kind):
    db = new_cluster().create_database("store")
    with db.connect() as conn, db.connect() as rebuilder:
        projection = set_up(conn, kind)
        # Nobody else touches the first stream, or the last.
        for stream in "a", "b":
            append(conn, stream, {"type": "Moved", "data": {"amount": 1}})
        projection.assert_complete(conn)
        projection.change_handler(conn)
        conn.execute("INSERT INTO gates VALUES ('b')")

        with ThreadPoolExecutor() as pool, Load(db) as load:
            surround(load, projection)
            load.run_until(*LEVELS, seconds=0)
            pool.submit(rebuilder.execute, "CALL syncsub_rebuild('accounts')")
            try:
                wait_until(lambda: load.over.is_set() or value(conn, """
                    SELECT count(*) FROM syncsub_progress
                    WHERE last_stream > 'account-2'"""), accounts.PATIENCE)
                flush(conn)
            finally:
                load.crashing = True
                db.cluster.crash()

    db.cluster.start()
    with db.connect() as conn:
        conn.execute("DELETE FROM gates")
        projection.assert_complete(conn)
        assert projection.editions(conn) == [0, 1]
        assert "rebuild was interrupted" in problem(conn, "accounts")
        first = "SELECT xmin::text FROM accounts WHERE stream = 'a'"
        rebuilt_by = value(conn, first)

        with Load(db) as load:
            surround(load, projection)
            load.run_until(*LEVELS, "read", seconds=0)
            conn.execute("CALL syncsub_catch_up('accounts')")
        assert value(conn, first) == rebuilt_by
        assert_sound(conn, projection)


def test_replacing_a_required_projection(db, conn):
    projections = [set_up(conn, "required")]

    def replace(conn, dice):
        old = projections[-1]
        new = Projection(conn, f"successor{len(projections)}", replay=True)
        conn.execute("CALL syncsub_catch_up(%s)", [new.id])
        with conn.transaction():
            new.required = True
            new.subscribe(conn)
            new.show(conn)
        conn.execute("SELECT syncsub_cancel(%s)", [old.id])
        projections.append(new)
        return "replacement"

    with Load(db) as load:
        surround(load, projections[0])
        load.add(replace)
        load.run_until(*WORK, *["replacement"] * 3, "overdraft")
    assert_sound(conn, projections[-1])


def test_a_dump_lacks_what_was_erased(db, conn):
    guard = set_up(conn, "required")
    others = [
        Projection(conn, "later", "async", replay=True),
        Projection(conn, "split", "async", replay=True, partitions=4),
        Projection(conn, "resting", replay=True)]
    conn.execute("CALL syncsub_catch_up('resting')")
    numbers = itertools.count()
    erased = []

    def confide(conn, stream, note):
        conn.execute("SELECT syncsub_decide(%s, 'move', %s, %s)", [
            stream, Jsonb({"amount": 1, "note": note}), str(next(numbers))])

    def confide_and_erase(conn, dice):
        # A stream of its own, among those that the rebuilds go through.
        secret = f"secret-{next(numbers)}-"
        stream = f"{accounts.some_stream(dice)}-person-{next(numbers)}"
        confide(conn, stream, secret)
        confide(conn, stream, "public")
        if dice.random() < 0.5:
            conn.execute("SELECT syncsub_wait(%s)", [dice.choice(others).id])
        pauses = dice.random() < 0.3
        if pauses:
            conn.execute("SELECT syncsub_pause('resting')")
        name = dice.choice(ERASURES)
        (accounts.redact if name == "redaction" else accounts.delete)(
            conn, stream)
        erased.append(secret)
        # The next rebuild would wipe out the evidence, so look now.
        for projection in guard, *others:
            assert value(conn, f"""
                SELECT count(*) FROM {projection.id} WHERE notes ~ %s
            """, secret) == 0, projection.id
        if pauses:
            conn.execute("CALL syncsub_catch_up('resting')")
        return name

    def dump(conn, dice):
        gone = list(erased)
        text = db.run("pg_dump").stdout
        assert [secret for secret in gone if secret in text] == []
        assert text.count("remembered") == 1 + len([guard, *others])
        return "dump" if gone else None

    confide(conn, "witness", "remembered")
    for projection in others:
        projection.assert_complete(conn)
    with Load(db) as load:
        load.add_writers(guarded=True)
        load.add(confide_and_erase)
        load.add(accounts.rebuild, guard)
        load.add(accounts.rebuild, others[1])
        load.add(dump)
        load.run_until(*ERASURES * 5, "rebuild", "dump")
    for projection in guard, *others:
        assert_sound(conn, projection)
    dump(conn, None)


@at_each_level
@pytest.mark.parametrize("with_ids", [False, True], ids=["no ids", "ids"])
def test_racing_deciders_read_an_exact_projection(db, conn, level, with_ids):
    """With ids, each command is sent by two sessions at once."""
    sessions, rounds, funds = 6, 24, 50
    conn.execute(accounts.SCHEMA)
    Projection(conn, "accounts", required=True).show(conn)
    append(conn, "hot", {"type": "Moved", "data": {"amount": funds}})

    def withdraw(conn, session, number):
        command_id = f"{number}-{session // 2}" if with_ids else None
        while True:
            result = outcome(lambda: [version for version, in conn.execute("""
                SELECT stream_version
                FROM syncsub_decide('hot', 'move', '{"amount": -1}', %s)
            """, [command_id])])
            if result != "40001" or level == "read committed":
                assert isinstance(result, list), result
                return result

    versions = []
    for results in race(db, level, sessions, rounds, withdraw):
        if with_ids:
            assert results[0::2] == results[1::2]
            results = results[0::2]
        versions += itertools.chain(*results)
    assert sorted(versions) == list(range(2, funds + 2))
    assert column(conn, "SELECT balance FROM balances") == [0]
    accounts.assert_right(conn, "balances")
    accounts.assert_rules_held(conn)
