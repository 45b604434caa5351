"""Work that pgbench cannot time. Each measurement yields figures."""

from collections.abc import Callable, Iterator

from measurements import (boundary, consumers, latency, long_streams, rebuild,
                          shapes, storage, timers, workers)
from model import Figure
from runner import Runner

# The number multiplies the measurement's large sizes.
Measurement = Callable[[Runner, float], Iterator[Figure]]

MEASUREMENTS: dict[str, Measurement] = {
    "storage": storage.bytes_per_event,
    "rebuild": rebuild.against_select,
    "rebuild-pause": rebuild.writers_pause,
    "rebuild-streams": rebuild.streams_against_whole,
    "rebuild-streams-pause": rebuild.writers_pause_by_stream,
    "decide-long": long_streams.against_short,
    "decide-emmett": long_streams.against_emmett,
    "shapes": shapes.against_undefined,
    "async-latency": latency.commit_to_handler,
    "workers": workers.scaling,
    "worker-costs": workers.costs,
    "consume": consumers.against_rivals,
    "consume-backlog": consumers.under_strain,
    "timer-lateness": timers.lateness,
    "timer-backlog": timers.backlog,
    "timers-pending": timers.among_many,
    "lookup": timers.lookup,
    "conditional-append": boundary.conditional_append,
}
