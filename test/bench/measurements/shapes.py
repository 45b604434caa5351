"""What a type's definition costs to events that already have its shape."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from statistics import median

from model import Contestant, Figure, Workload
from runner import SEEDED_PER_STREAM, Runner
from stores import STREAM, SYNCSUB, TYPE
from workloads.read import OURS, reader

ROUNDS = 7
SECONDS = 1

SHAPE = '$.amount.type() == "number" && $.amount > 0'
UNDEFINED = "no definition"
DEFINITIONS = {
    UNDEFINED: "",
    "a shape": f"SELECT syncsub_define('{TYPE}', '{SHAPE}')",
    "a shape and an unneeded upcast": f"""
        CREATE FUNCTION upcast(data jsonb) RETURNS jsonb IMMUTABLE
        LANGUAGE plpgsql AS $$ BEGIN RAISE 'it was needed'; END $$;
        SELECT syncsub_define('{TYPE}', '{SHAPE}', 'upcast')""",
}


def under_each_definition(contestant: Contestant) -> list[Contestant]:
    return [replace(contestant, name=name, setup=setup)
            for name, setup in DEFINITIONS.items()]


WORKLOADS = [
    Workload("append 1 event", under_each_definition(
        Contestant(SYNCSUB.name, SYNCSUB, SYNCSUB.append(1))), []),
    Workload(f"read a stream of {SEEDED_PER_STREAM}", under_each_definition(
        reader(SYNCSUB.name, SYNCSUB, f"{OURS} syncsub_read({STREAM})",
               SEEDED_PER_STREAM)), [], SEEDED_PER_STREAM, appends=False),
]


def against_undefined(runner: Runner, scale: float) -> Iterator[Figure]:
    """Ratios are taken within each round, so that slow drift cancels out."""
    for workload in WORKLOADS:
        field = list(workload.contestants)
        rates: dict[str, list[float]] = {name: [] for name in DEFINITIONS}
        for _ in range(ceil(ROUNDS * scale)):
            for contestant in field:
                rates[contestant.name].append(
                    runner.measure(workload, contestant, SECONDS))
            field.append(field.pop(0))
        undefined = rates.pop(UNDEFINED)
        for name, defined in rates.items():
            yield Figure(
                f"{workload.name} with {name}, over the rate without",
                median(a / b for a, b in zip(defined, undefined)), "times",
                0.93, at_least=True)
