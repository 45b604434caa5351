"""The vocabulary in which the modules of workloads/ describe their work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Script:
    """One timed transaction: pgbench commands and the values bound to them.

    The runner also sets :stream, the number of the stream to work on.
    """

    text: str
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Store:
    """An event store, and how its own users would call it."""

    name: str
    # Creates the store in the named, empty database.
    install: Callable[[str], None]
    # The transaction that appends this many events in one statement.
    append: Callable[[int], Script]
    # A query for the stored events, with columns stream and data.
    events: str


@dataclass(frozen=True)
class Contestant:
    """One way of doing a workload's work."""

    name: str
    store: Store
    script: Script
    # SQL that runs before the clock starts.
    setup: str = ""
    # A query that must return true afterwards. The runner has checked the
    # number of events by then.
    check: str = "SELECT true"


@dataclass(frozen=True)
class Comparison:
    """The first contestant's speed over that of the fastest rival named."""

    rivals: Sequence[str]
    target: float | None = None


@dataclass(frozen=True)
class Workload:
    """The same work, done by several contestants. Ours comes first."""

    name: str
    contestants: Sequence[Contestant]
    comparisons: Sequence[Comparison]
    # How many events one transaction handles, and whether it stores them.
    events: int = 1
    appends: bool = True
    clients: int = 1
    durable: bool = False


@dataclass(frozen=True)
class Figure:
    """A result that is not a rate of pgbench."""

    name: str
    value: float
    unit: str
    # The most that the value should be.
    target: float | None = None
    # Whose figure the target is, if it is another contestant's.
    rival: str = ""
    # Whether the target is instead the least that the value should be.
    at_least: bool = False
