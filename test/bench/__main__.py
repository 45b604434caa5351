"""Compare syncsub with other event stores in one throwaway server."""

import argparse
import sys

import record
import report
import workloads
from measurements import MEASUREMENTS
from model import Workload
from runner import BenchmarkError, Runner, connect


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def factor(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("must be more than 0")
    return float(text)


def parse_arguments() -> tuple[argparse.Namespace, list[Workload]]:
    groups = workloads.groups()
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="groups and their workloads:\n" + "\n".join(
            f"  {group}: {' '.join(workload.name for workload in members)}"
            for group, members in groups.items())
        + f"\n\nmeasurements:\n  {' '.join(MEASUREMENTS)}")
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help="what to run (default: everything)")
    parser.add_argument("--rounds", type=positive, default=3,
                        help="runs of each contestant (default: %(default)s)")
    parser.add_argument("--seconds", type=positive, default=1,
                        help="length of a run (default: %(default)s)")
    parser.add_argument("--scale", type=factor, default=1.0,
                        help="multiplies the sizes of the measurements")
    purpose = parser.add_mutually_exclusive_group()
    purpose.add_argument("--only", metavar="CONTESTANT",
                         help="run this contestant alone, as for a profile")
    purpose.add_argument("--record", action="store_true",
                         help="write the results into docs/performance.md,"
                         " its chart and the README")
    parser.add_argument("--dry-run", action="store_true",
                        help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    everything = {workload.name: workload
                  for members in groups.values() for workload in members}
    choices = groups | {name: [one] for name, one in everything.items()}
    chosen: list[Workload] = []
    arguments.names = arguments.names or [*groups, *MEASUREMENTS]
    for name in arguments.names:
        if name in MEASUREMENTS:
            continue
        if name not in choices:
            parser.error(f"{name} is not one of:"
                         f" {', '.join([*choices, *MEASUREMENTS])}")
        chosen += choices[name]
    for workload in chosen:
        names = [contestant.name for contestant in workload.contestants]
        if arguments.only not in (None, *names):
            parser.error(f"the contestants of {workload.name} are:"
                         f" {', '.join(names)}")
    return arguments, chosen


def compete(runner: Runner, workload: Workload,
            arguments: argparse.Namespace) -> report.Rates:
    """Give each contestant one run a round, taking turns to go first."""
    field = [contestant for contestant in workload.contestants
             if arguments.only in (None, contestant.name)]
    rates: dict[str, list[float]] = {each.name: [] for each in field}
    for number in range(1, arguments.rounds + 1):
        for contestant in field:
            rates[contestant.name].append(
                runner.measure(workload, contestant, arguments.seconds))
        latest = "  ".join(f"{name} {rates[name][-1]:,.0f}" for name in rates)
        print(f"{workload.name}, round {number}: {latest}", file=sys.stderr)
        field.append(field.pop(0))
    return rates


def main() -> None:
    arguments, chosen = parse_arguments()
    if arguments.dry_run:
        return
    with connect("postgres") as admin:
        runner = Runner(admin)
        results = [
            (workload, compete(runner, workload, arguments))
            for workload in chosen]
        if results:
            print(f"\n{report.rates_table(results)}")
        rows = [] if arguments.only else report.ratio_rows(results)
        rows += [report.figure_row(figure)
                 for name in arguments.names if name in MEASUREMENTS
                 for figure in MEASUREMENTS[name](runner, arguments.scale)]
        if rows:
            print(f"\n{report.table([report.Row._fields, *rows])}")
        if arguments.record:
            record.record(rows, record.conditions(
                admin, f"--rounds {arguments.rounds} --seconds"
                f" {arguments.seconds} --scale {arguments.scale:g}"))


try:
    main()
except BenchmarkError as error:
    sys.exit(f"scripts/bench: {error}")
