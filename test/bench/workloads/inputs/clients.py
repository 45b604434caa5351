"""Append one event a call from other clients, beside the peers.

All send the statement that pgbench sends, with bound values, and wait for
each answer. psycopg and node-postgres prepare it, and their own time counts.
Unprepared, pgbench has it parsed and planned on every call. A first call is
the median over new psycopg connections, without the time to connect.
"""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from math import ceil
from pathlib import Path
from random import randrange
from statistics import median

from model import Figure, Store
from runner import (DATABASE, OPTIONS, STREAMS, Connection, Runner, connect,
                    pgbench)
from stores import ID_LOW, ID_SPAN
from workloads.inputs.race import NEXT_STREAM, Client, race

VARIABLE = re.compile(r"(?<!:):(\w+)")
NOT_DURABLE = "synchronous_commit=off"


def statement(store: Store, calls: int) -> tuple[str, list[list[str]]]:
    """A store's append with %s for each variable, and each call's values."""
    script = store.append(1)
    text = script.text.splitlines()[-1]
    rows = []
    for number in range(calls):
        values = {**script.variables, "stream": str(number % STREAMS + 1),
                  "head": str(ID_LOW + randrange(ID_SPAN)),
                  "tail": str(ID_LOW + randrange(ID_SPAN))}
        rows.append([values[name] for name in VARIABLE.findall(text)])
    return VARIABLE.sub("%s", text), rows


def timed(connection: Connection, text: str, rows: list[list[str]],
          prepare: bool) -> float:
    connection.execute(f"SET {NOT_DURABLE}")
    start = time.perf_counter()
    for row in rows:
        connection.execute(text, row, prepare=prepare).fetchall()
    return (time.perf_counter() - start) / len(rows)


def from_psycopg(connection: Connection, store: Store, calls: int) -> float:
    return timed(connection, *statement(store, calls), prepare=True)


def first_call(_: Connection, store: Store, calls: int) -> float:
    text, rows = statement(store, calls)
    times = []
    for row in rows:
        with connect(DATABASE) as connection:
            times.append(timed(connection, text, [row], prepare=False))
    return median(times)


def from_node(_: Connection, store: Store, calls: int) -> float:
    text, rows = statement(store, calls)
    text %= tuple(f"${n + 1}" for n in range(len(rows[0])))
    return float(subprocess.check_output(
        ["node", Path(__file__).with_name("client.mjs")], text=True,
        input=json.dumps({"text": text, "rows": rows}),
        env=os.environ | {"PGDATABASE": DATABASE,
                          "PGOPTIONS": f"{OPTIONS} -c {NOT_DURABLE}"}))


def unprepared(_: Connection, store: Store, calls: int) -> float:
    return 1 / pgbench(DATABASE, store.append(1), NEXT_STREAM,
                       "--protocol=extended", f"--transactions={calls}")[1]


# A name, the client, and the calls in a run.
CLIENTS: list[tuple[str, Client, int]] = [
    ("append from psycopg", from_psycopg, 2000),
    ("append from node-postgres", from_node, 3000),
    ("append unprepared", unprepared, 3000),
    ("a connection's first append", first_call, 20),
]


def against_peers(runner: Runner, scale: float) -> Iterator[Figure]:
    for name, client, calls in CLIENTS:
        yield from race(runner, name, client, ceil(calls * scale))
