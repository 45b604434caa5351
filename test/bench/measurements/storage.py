"""How many bytes an event takes, on disk and in the WAL."""

from collections.abc import Iterator
from math import ceil

from model import Contestant, Figure, Store
from runner import DATABASE, STREAMS, Runner, pgbench, verify
from stores import PEERS, SYNCSUB

# Events a call, and calls.
SIZES = ((1, 20_000), (100, 1_000))
PLACES = ("disk", "wal")
BYTES = """
SELECT sum(pg_total_relation_size(relid))::bigint,
       (pg_current_wal_insert_lsn() - '0/0')::bigint
FROM pg_stat_user_tables
"""


def growth(runner: Runner, store: Store, count: int,
           calls: int) -> dict[str, float]:
    """Bytes an event, by place. Disk includes indexes and TOAST."""
    script = store.append(count)
    with runner.copy_of(store) as connection:
        [before] = connection.execute(BYTES)
        pgbench(DATABASE, script, f"random(1, {STREAMS})",
                f"--transactions={calls}", "--random-seed=1")
        [after] = connection.execute(BYTES)
        verify(connection, Contestant(store.name, store, script),
               count * calls)
    return {place: (end - start) / (count * calls)
            for place, start, end in zip(PLACES, before, after)}


def bytes_per_event(runner: Runner, scale: float) -> Iterator[Figure]:
    runner.pin(clients=1)
    for count, calls in SIZES:
        found = {store: growth(runner, store, count, ceil(calls * scale))
                 for store in (SYNCSUB, *PEERS)}
        for place in PLACES:
            size, peer = min((found[peer][place], peer.name) for peer in PEERS)
            yield Figure(f"{place}-{count}", found[SYNCSUB][place], "bytes",
                         target=size, rival=peer)
