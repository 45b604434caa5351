"""Work that pgbench cannot time. Each measurement yields figures."""

from collections.abc import Callable, Iterator

from measurements import (boundary, consumers, latency, rebuild, storage,
                          workers)
from model import Figure
from runner import Runner

# The number multiplies the measurement's large sizes.
Measurement = Callable[[Runner, float], Iterator[Figure]]

MEASUREMENTS: dict[str, Measurement] = {
    "storage": storage.bytes_per_event,
    "rebuild": rebuild.against_select,
    "rebuild-pause": rebuild.writers_pause,
    "async-latency": latency.commit_to_handler,
    "workers": workers.scaling,
    "worker-costs": workers.costs,
    "consume": consumers.against_rivals,
    "consume-backlog": consumers.under_strain,
    "conditional-append": boundary.conditional_append,
}
