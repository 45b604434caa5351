"""Turn rates and figures into Markdown tables."""

from collections.abc import Mapping, Sequence
from statistics import median

from model import Comparison, Figure, Workload

# Events a second, by contestant's name and then by round.
Rates = Mapping[str, Sequence[float]]
Results = Sequence[tuple[Workload, Rates]]


def table(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table whose first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, row, widths)) + " |"
        for row in (rows[0], rule, *rows[1:]))


def rates_table(results: Results) -> str:
    names = list(dict.fromkeys(name for _, rates in results for name in rates))
    return table([["events a second", *names]] + [
        [workload.name] + [f"{median(rates[name]):,.0f}" if name in rates
                           else "" for name in names]
        for workload, rates in results])


def verdict(target: float, met: bool) -> str:
    return f"{target} {'met' if met else 'MISSED'}"


def ratio_row(workload: Workload, rates: Rates,
              comparison: Comparison) -> list[str]:
    """Ratios are taken within each round, so that slow drift cancels out."""
    rival = max(comparison.rivals, key=lambda name: median(rates[name]))
    ratios = [ours / theirs for ours, theirs
              in zip(rates[workload.contestants[0].name], rates[rival])]
    ratio = median(ratios)
    target = comparison.target
    return [workload.name, rival, f"{ratio:.2f}",
            f"{min(ratios):.2f} to {max(ratios):.2f}",
            "" if target is None else verdict(target, ratio >= target)]


def ratios_table(results: Results) -> str:
    return table([["workload", "against", "ratio", "range", "target"]] + [
        ratio_row(workload, rates, comparison)
        for workload, rates in results for comparison in workload.comparisons])


def figures_table(figures: Sequence[Figure]) -> str:
    return table([["measurement", "figure", "unit", "at most"]] + [
        [figure.name, f"{figure.value:,.2f}", figure.unit,
         "" if figure.target is None
         else verdict(figure.target, figure.value <= figure.target)]
        for figure in figures])
