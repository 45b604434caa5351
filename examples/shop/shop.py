"""The shop, for psycopg 3. Connect with autocommit=True."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

import psycopg
from psycopg.types.json import Jsonb

Connection = psycopg.Connection[tuple[Any, ...]]
Event = Mapping[str, Any]
T = TypeVar("T")

# A stale expected version, a serialization failure and a deadlock.
CONFLICTS = {"SY001", "40001", "40P01"}
# The receipt is no longer valid, and its events will be received again.
LEASE_LOST = "SY005"


class Refused(Exception):
    """The shop's rules do not allow this."""


def transact(conn: Connection, work: Callable[[], T], attempts: int = 5) -> T:
    """Run `work` in a transaction, and from its start after a conflict."""
    while True:
        try:
            with conn.transaction():
                return work()
        except psycopg.Error as error:
            attempts -= 1
            if error.sqlstate not in CONFLICTS or attempts <= 0:
                raise


def execute(conn: Connection, stream: str, events: list[Event],
            expected_version: int | None = None) -> int:
    [(version,)] = conn.execute("SELECT syncsub_execute(%s, %s, %s)",
                                [stream, Jsonb(events), expected_version])
    return int(version)


def receive_stock(conn: Connection, sku: str, quantity: int) -> int:
    return execute(conn, f"stock-{sku}", [{
        "type": "StockReceived", "subject": sku,
        "data": {"quantity": quantity}}])


def place_order(conn: Connection, order: str, lines: dict[str, int]) -> int:
    """The event has an id, so a repeat of this call reserves nothing more."""
    try:
        return execute(conn, f"order-{order}", [{
            "type": "OrderPlaced", "id": f"placed-{order}", "subject": order,
            "data": {"lines": lines}}], expected_version=0)
    except psycopg.errors.CheckViolation as error:
        if error.diag.constraint_name == "in_stock":
            raise Refused("out of stock") from error
        raise


def pay_order(conn: Connection, order: str) -> int:
    """The expected version lets only one win: the payment or its deadline."""
    try:
        return execute(conn, f"order-{order}", [{
            "type": "OrderPaid", "id": f"paid-{order}", "subject": order}],
            expected_version=1)
    except psycopg.Error as error:
        if error.sqlstate == "SY001":
            raise Refused("the order awaits no payment") from error
        raise


def close_order(conn: Connection, order: str,
                outcome: Literal["OrderShipped", "OrderCancelled"]) -> int:
    """Reads and then writes, so it can conflict: call it in transact()."""
    row = conn.execute(
        "SELECT lines, version FROM orders"
        " WHERE id = %s AND status IN ('placed', 'paid')", [order]).fetchone()
    if row is None:
        raise Refused("the order is not open")
    lines, version = row
    return execute(conn, f"order-{order}", [{
        "type": outcome, "subject": order, "data": {"lines": lines}}], version)


def send_batch(conn: Connection, send: Callable[[Event], None],
               timeout: str = "0") -> int:
    """Mail some closed orders, and return how many were received.

    If `send` raises, that event is tried again later. After a crash a mail
    may be sent twice; its id tells the repeat.
    """
    batch = conn.execute("""
        SELECT receipt, global_position, syncsub_to_cloudevent(d)
        FROM syncsub_receive('mailer', timeout => %s) d
    """, [timeout]).fetchall()
    try:
        for receipt, position, message in batch:
            try:
                send(message)
            except Exception as error:
                conn.execute("SELECT syncsub_nack(%s, %s, %s)",
                             [receipt, position, repr(error)])
                break
            # This also renews the lease on the rest.
            conn.execute("SELECT syncsub_ack(%s, %s)", [receipt, position])
    except psycopg.Error as error:
        if error.sqlstate != LEASE_LOST:
            raise
    return len(batch)


def run_mailer(conn: Connection, send: Callable[[Event], None],
               stop: threading.Event) -> None:
    """Any number of these can run, each on a connection of its own."""
    while not stop.is_set():
        send_batch(conn, send, timeout="1s")
