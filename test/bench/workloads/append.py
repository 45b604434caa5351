"""Append events to a stream, with no subscription."""

from model import Comparison, Contestant, Workload
from stores import BARE, PEER_NAMES, PEERS, SYNCSUB


def append(count: int, of_bare: float | None = None) -> Workload:
    return Workload(
        f"append-{count}",
        [Contestant(store.name, store, store.append(count))
         for store in (SYNCSUB, *PEERS, BARE)],
        [Comparison(PEER_NAMES, 2.0), Comparison([BARE.name], of_bare)],
        events=count)


WORKLOADS = [append(1, of_bare=0.75), append(10), append(100)]
