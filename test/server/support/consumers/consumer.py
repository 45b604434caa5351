"""A consumer for test_consumers.py, which makes the functions that it calls.

consumer.mjs does the same. The PG* variables say where to connect.
"""

import os
import random
import signal
import time

import psycopg
from psycopg.rows import namedtuple_row

# A lost lease, a deadlock, and what the pooler says while the server is down.
EXPECTED = {"SY005", "40P01", "08P01", "57P01", "57P02", "57P03", None}


def handle(conn, events, is_last):
    """Work and answer in one transaction. False if it gave the rest back."""
    with conn.transaction():
        for event in events:
            if event.type == "Killer":
                os.kill(os.getpid(), signal.SIGKILL)
            if event.type == "Flaky" and event.attempt == 1:
                conn.execute("SELECT nack(%s, %s)",
                             [event.receipt, event.global_position])
                return False
            conn.execute("SELECT work('python', %s, %s, %s)", [
                event.stream_id, event.global_position, event.data])
        conn.execute("SELECT ack(%s, %s)", [
            event.receipt, None if is_last else event.global_position])
    return True


def consume(conn):
    events = conn.execute("SELECT * FROM receive()").fetchall()
    while events:
        time.sleep(random.uniform(0, 0.02))
        count = random.choice([2, len(events)])
        part, events = events[:count], events[count:]
        if not handle(conn, part, not events):
            return


while True:
    try:
        with psycopg.connect(autocommit=True, prepare_threshold=None,
                             row_factory=namedtuple_row) as connection:
            while True:
                consume(connection)
    except psycopg.Error as error:
        if error.sqlstate not in EXPECTED:
            raise
        print(error.sqlstate, flush=True)
        time.sleep(0.05)
