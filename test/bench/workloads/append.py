"""Append events to a stream, with no subscription."""

from model import Comparison, Contestant, Workload
from stores import BARE, PEER_NAMES, PEERS, SYNCSUB


def append(count: int, target: float | None) -> Workload:
    return Workload(
        f"append-{count}",
        [Contestant(store.name, store, store.append(count))
         for store in (SYNCSUB, *PEERS, BARE)],
        [Comparison(PEER_NAMES, target), Comparison([BARE.name])],
        events=count)


WORKLOADS = [append(1, 1.5), append(10, None), append(100, 1.2)]
