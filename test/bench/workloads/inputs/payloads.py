"""Append one event of 20 bytes to 1 MB a call, beside the peers.

A payload is an object with one string of random hexadecimal digits, which
does not compress, or else with an order's lines, which do. pgbench binds it
on every call. It is too long for a command line, so the first transaction of
every store fetches it from a table, inside the timing.
"""

import json
from collections.abc import Iterator
from functools import partial
from math import ceil
from random import Random

from model import Figure, Script, Store
from runner import DATABASE, Connection, Runner, pgbench
from stores import PAYLOAD, array
from workloads.inputs.race import NEXT_STREAM, race

# A name, the bytes of JSON, and the calls in a run.
SIZES = [("20 bytes", 20, 5000), ("10 kB", 10_000, 1000),
         ("1 MB", 1_000_000, 20)]


def payload_of(size: int) -> str:
    digits = size - len(json.dumps({"body": ""}))
    return json.dumps({"body": Random(size).randbytes(digits).hex()[:digits]})


def order_of(lines: int) -> str:
    random = Random(lines)
    return json.dumps({"lines": [
        {"sku": f"SKU-{random.randrange(10**6)}", "currency": "EUR",
         "quantity": random.randrange(1, 9),
         "warehouse": random.choice(["Lisbon", "Porto", "Faro"])}
        for _ in range(lines)]})


def append(payload: str, connection: Connection, store: Store,
           calls: int) -> float:
    usual = store.append(1)
    swapped = {name: value.replace(PAYLOAD, payload)
               .replace(array([PAYLOAD]), array([payload]))
               for name, value in usual.variables.items()}
    [name] = [key for key in swapped if swapped[key] != usual.variables[key]]
    connection.execute("CREATE TABLE argument (value text); ALTER TABLE"
                       " argument ALTER value SET STORAGE external")
    connection.execute("INSERT INTO argument VALUES (%s)", [swapped[name]])
    script = Script(
        f"\\if :first\nSELECT value AS {name}, 0 AS first FROM argument"
        f" \\gset\n\\endif\n{usual.text}", {**usual.variables, "first": "1"})
    _, rate = pgbench(DATABASE, script, NEXT_STREAM, f"--transactions={calls}")
    return 1 / rate


def against_peers(runner: Runner, scale: float) -> Iterator[Figure]:
    payloads = [(name, payload_of(size), calls) for name, size, calls in SIZES]
    for name, payload, calls in [*payloads,
                                 ("1,000 order lines", order_of(1000), 100)]:
        yield from race(runner, f"append {name}", partial(append, payload),
                        ceil(calls * scale), payload)
