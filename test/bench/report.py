"""Turn rates and figures into Markdown tables."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from model import Comparison, Figure, Workload

# Events a second, by contestant's name and then by round.
Rates = Mapping[str, Sequence[float]]
Results = Sequence[tuple[Workload, Rates]]


class Row(NamedTuple):
    """A line of the table of results. The fields are its headings."""

    work: str
    syncsub: str
    against: str
    theirs: str
    ratio: str
    range: str
    target: str


def table(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table whose first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, row, widths)) + " |"
        for row in (rows[0], rule, *rows[1:]))


def body(text: str) -> list[list[str]]:
    """The cells of the one table in a text, without its heading."""
    return [[cell.strip() for cell in line.split("|")[1:-1]]
            for line in text.splitlines() if line.startswith("|")][2:]


def rates_table(results: Results) -> str:
    names = list(dict.fromkeys(name for _, rates in results for name in rates))
    return table([["events a second", *names]] + [
        [workload.name] + [f"{median(rates[name]):,.0f}" if name in rates
                           else "" for name in names]
        for workload, rates in results])


def verdict(target: str, met: bool) -> str:
    return f"{target} {'met' if met else 'MISSED'}"


def ratio_row(workload: Workload, rates: Rates, comparison: Comparison) -> Row:
    """Ratios are taken within each round, so that slow drift cancels out."""
    rival = max(comparison.rivals, key=lambda name: median(rates[name]))
    ours, theirs = rates[workload.contestants[0].name], rates[rival]
    ratios = [a / b for a, b in zip(ours, theirs)]
    ratio = median(ratios)
    target = comparison.target
    return Row(
        workload.name, f"{median(ours):,.0f}/s", rival,
        f"{median(theirs):,.0f}/s", f"{ratio:.2f}",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
        "" if target is None else verdict(f"≥ {target}", ratio >= target))


def figure_row(figure: Figure) -> Row:
    row = Row(figure.name, f"{figure.value:,.2f} {figure.unit}", figure.rival,
              "", "", "", "")
    if figure.target is None:
        return row
    if figure.at_least:
        return row._replace(target=verdict(
            f"≥ {figure.target}", figure.value >= figure.target))
    met = figure.value <= figure.target
    if not figure.rival:
        return row._replace(target=verdict(f"≤ {figure.target}", met))
    return row._replace(theirs=f"{figure.target:,.2f} {figure.unit}",
                        ratio=f"{figure.value / figure.target:.2f}",
                        target=verdict("≤ 1.0", met))


def ratio_rows(results: Results) -> list[Row]:
    return [ratio_row(workload, rates, comparison)
            for workload, rates in results
            for comparison in workload.comparisons]
