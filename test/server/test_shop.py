"""examples/shop works, and the traps in docs/drivers.md are real."""

import json
import os
import runpy
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from psycopg.types.json import Json, Jsonb

from support import npm
from support.helpers import column, outcome, race

SHOP = Path(__file__).parents[2] / "examples" / "shop"
shop = SimpleNamespace(**runpy.run_path(str(SHOP / "shop.py")))
EVENTS = [{"type": "T"}]


def migrate(db):
    db.run("psql", "-X", "--single-transaction", "--set=ON_ERROR_STOP=1",
           "--file=-", input=(SHOP / "migration.sql").read_text())


@pytest.fixture
def conn(db, conn):
    migrate(db)
    shop.receive_stock(conn, "ink", 5)
    shop.receive_stock(conn, "pen", 5)
    return conn


def stock(conn):
    return dict(conn.execute("SELECT * FROM stock").fetchall())


def bind(conn, events):
    return conn.execute(
        "SELECT syncsub_execute('s', %s)", [events]).fetchone()[0]


def conflicts_of(conn, work):
    """Run work(attempt) in transact(); return the SQLSTATEs that it met."""
    met = []

    def watched():
        try:
            work(len(met))
        except psycopg.Error as error:
            met.append(error.sqlstate)
            raise

    shop.transact(conn, watched)
    return met


def test_an_order_reserves_once_and_a_cancellation_gives_back(conn):
    for _ in range(2):
        assert shop.place_order(conn, "o'1", {"ink": 2, "pen": 1}) == 1
    assert stock(conn) == {"ink": 3, "pen": 4}
    assert shop.close_order(conn, "o'1", "OrderCancelled") == 2
    assert stock(conn) == {"ink": 5, "pen": 5}
    assert column(conn, "SELECT status FROM orders") == ["cancelled"]
    with pytest.raises(shop.Refused):
        shop.close_order(conn, "o'1", "OrderShipped")


def test_an_unpaid_order_is_cancelled_after_14_days(conn):
    def fired_within(time):
        return conn.execute(
            "SELECT syncsub_fast_forward(now() + %s)", [time]).fetchone()[0]

    with conn.transaction(force_rollback=True):
        shop.place_order(conn, "prompt", {"ink": 1})
        shop.place_order(conn, "tardy", {"ink": 2, "pen": 1})
        shop.place_order(conn, "withdrawn", {"pen": 3})
        assert fired_within("13 days") == 0
        for _ in range(2):
            assert shop.pay_order(conn, "prompt") == 2
        shop.close_order(conn, "withdrawn", "OrderCancelled")
        assert fired_within("15 days") == 1
        assert column(conn, "SELECT status FROM orders ORDER BY id") == [
            "paid", "cancelled", "cancelled"]
        assert stock(conn) == {"ink": 4, "pen": 5}
        assert shop.close_order(conn, "prompt", "OrderShipped") == 3
        with pytest.raises(shop.Refused):
            shop.pay_order(conn, "tardy")


@pytest.mark.parametrize("pens, error", [
    (6, shop.Refused), (-1, psycopg.errors.InvalidParameterValue)])
def test_a_refused_order_leaves_nothing(conn, pens, error):
    with pytest.raises(error):
        shop.place_order(conn, "1", {"ink": 1, "pen": pens})
    assert stock(conn) == {"ink": 5, "pen": 5}
    assert column(conn, "SELECT count(*) FROM syncsub_events") == [2]
    assert column(conn, "SELECT id FROM orders") == []


def test_racing_orders_do_not_oversell(db, conn):
    def order(buyer, session, number):
        try:
            shop.place_order(buyer, str(session), {"ink": 1, "pen": 2})
        except shop.Refused:
            pass

    race(db, "read committed", 6, 1, order)
    assert stock(conn) == {"ink": 3, "pen": 1}
    assert column(conn, "SELECT status FROM orders") == ["placed"] * 2


def test_the_mailer_tries_a_failed_mail_again(conn):
    def fail(message):
        raise ConnectionError

    def send(message):
        sent.append(message["type"])
        stop.set()

    shop.place_order(conn, "1", {"ink": 1})
    shop.close_order(conn, "1", "OrderShipped")
    assert shop.send_batch(conn, fail) == 1
    assert conn.execute("SELECT reason, error FROM syncsub_missed"
                        ).fetchall() == [("retrying", "ConnectionError()")]
    sent, stop = [], threading.Event()
    deadline = threading.Timer(30, stop.set)
    deadline.start()
    try:
        shop.run_mailer(conn, send, stop)
    finally:
        deadline.cancel()
    assert sent == ["OrderShipped"]
    assert column(conn, "SELECT syncsub_wait('mailer', NULL, '0')") == [True]


def test_the_mailer_outlives_its_receipt(conn):
    def erase(message):
        conn.execute("SELECT syncsub_delete_stream('order-1')")

    shop.place_order(conn, "1", {"ink": 1})
    shop.close_order(conn, "1", "OrderShipped")
    assert shop.send_batch(conn, erase) == 1


def test_the_migration_repeats_beside_an_open_writer(db, conn):
    with conn.transaction():
        shop.place_order(conn, "1", {"ink": 1})
        migrate(db)
    shop.place_order(conn, "2", {"ink": 1})
    assert stock(conn) == {"ink": 3, "pen": 5}


def test_trap_events_need_jsonb(conn):
    with pytest.raises(psycopg.ProgrammingError, match="cannot adapt"):
        bind(conn, EVENTS[0])
    assert outcome(bind, conn, Json(EVENTS)) == "42883"
    with pytest.raises(psycopg.DataError, match="a string that holds JSON"):
        bind(conn, Jsonb(json.dumps(EVENTS)))
    assert bind(conn, Jsonb(EVENTS)) == 1


def test_trap_a_connection_begins_a_transaction(db, conn):
    call = "CALL syncsub_execute_best_effort('s', %s)"
    with db.connect() as other:
        other.autocommit = False
        bind(other, Jsonb(EVENTS))
        shop.receive_stock(conn, "ink", 1)
        assert column(conn, "SELECT count(*) FROM syncsub_read_all()") == [2]
        assert outcome(other.execute, call, [Jsonb(EVENTS)]) == "55000"
        other.rollback()
    assert conn.execute(call, [Jsonb(EVENTS)]).fetchone() == (1,)


def test_trap_sy001_when_the_stream_has_moved(db, conn):
    def work(attempt):
        [version] = column(conn, "SELECT syncsub_stream_version('s')")
        if attempt == 0:
            with db.connect() as rival:
                shop.execute(rival, "s", EVENTS)
        assert shop.execute(conn, "s", EVENTS, version) == 2

    assert conflicts_of(conn, work) == ["SY001"]


def test_a_lasting_conflict_is_given_up_and_has_no_class(conn):
    with pytest.raises(psycopg.Error) as raised:
        shop.transact(conn, lambda: shop.execute(conn, "s", EVENTS, 7))
    assert raised.value.sqlstate == "SY001"
    assert type(raised.value) is psycopg.DatabaseError


def test_trap_40001_under_a_fixed_snapshot(db, conn):
    def work(attempt):
        stock(conn)
        if attempt == 0:
            with db.connect() as rival:
                shop.receive_stock(rival, "ink", 1)
        shop.place_order(conn, "1", {"ink": 2})

    conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    assert conflicts_of(conn, work) == ["40001"]
    assert stock(conn) == {"ink": 4, "pen": 5}


def test_trap_40p01_from_streams_in_opposite_orders(db, conn):
    both_hold_one = threading.Barrier(2, timeout=30)

    def restock(skus):
        def work(attempt):
            first, second = reversed(skus) if attempt else skus
            shop.receive_stock(own, first, 1)
            if attempt == 0:
                both_hold_one.wait()
            shop.receive_stock(own, second, 1)

        with db.connect() as own:
            own.execute("SET deadlock_timeout = '50ms'")
            return conflicts_of(own, work)

    with ThreadPoolExecutor(2) as pool:
        met = pool.map(restock, [("ink", "pen"), ("pen", "ink")])
    assert sorted(met) == [[], ["40P01"]]
    assert stock(conn) == {"ink": 7, "pen": 7}


@pytest.mark.slow
def test_node_postgres(conn, tmp_path):
    npm.install(SHOP, tmp_path)
    info = conn.info
    subprocess.run(["npm", "test"], cwd=tmp_path, check=True, timeout=60, env={
        **os.environ, "PGHOST": info.host, "PGPORT": str(info.port),
        "PGUSER": info.user, "PGDATABASE": info.dbname})
