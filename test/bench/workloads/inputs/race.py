"""Time a fixed number of appends in syncsub and in each peer.

Every run has a new copy of its store, with the client and the backend on one
core, and the stores take turns to go first. The ratio is taken within each
round, against the peer with the lower median.
"""

from collections.abc import Callable, Iterator
from statistics import median

from model import Figure, Store
from runner import (SEEDED_PER_STREAM, STREAMS, BenchmarkError, Connection,
                    Runner)
from stores import PAYLOAD, PEER_NAMES, PEERS, SYNCSUB

ROUNDS = 3
# For pgbench: one stream after another.
NEXT_STREAM = f":stream % {STREAMS} + 1"

# Makes this many appends, and returns the seconds that one took.
Client = Callable[[Connection, Store, int], float]


def race(runner: Runner, name: str, client: Client, calls: int,
         payload: str = PAYLOAD) -> Iterator[Figure]:
    field = [SYNCSUB, *PEERS]
    times: dict[str, list[float]] = {store.name: [] for store in field}
    wanted = calls + (STREAMS * SEEDED_PER_STREAM if payload == PAYLOAD else 0)
    runner.pin(clients=1)
    for _ in range(ROUNDS):
        for store in field:
            with runner.copy_of(store) as connection:
                times[store.name].append(client(connection, store, calls))
                [(found,)] = connection.execute(
                    f"SELECT count(*) FROM ({store.events}) AS events"
                    " WHERE data = %s::jsonb", [payload])
            if found != wanted:
                raise BenchmarkError(f"{name}: {store.name} holds {found}"
                                     f" events, not {wanted}")
        field.append(field.pop(0))
    ours = times[SYNCSUB.name]
    rival = min(PEER_NAMES, key=lambda peer: median(times[peer]))
    yield Figure(name, 1e6 * median(ours), "µs")
    yield Figure(f"{name}, over {rival}",
                 median(a / b for a, b in zip(ours, times[rival])),
                 "times", 1.0)
