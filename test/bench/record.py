"""Write results into docs/performance.md, its chart and the README."""

import json
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

import chart
import report
from report import Row
from runner import ALL_CORES, Connection
from stores import PEERS_DIRECTORY

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/performance.md"
BEGIN, END = "<!-- begin: scripts/bench --record -->", "<!-- end -->"

# A workload, which of its comparisons, and the words for that.
HEADLINES = (
    ("append-1", 0, "append 1 event"),
    ("append-10", 0, "append 10 events"),
    ("append-100", 0, "append 100 events"),
    ("projection-1", 0, "1 event and a projection"),
    ("projection-1", 1, "1 event and a projection"),
    ("projection-100", 0, "100 events and a projection"),
    ("projection-8-durable", 0, "8 durable clients and a projection"),
    ("read-stream-10", 0, "read a stream of 10"),
    ("read-feed-100", 0, "read 100 from the feed"),
)


def conditions(admin: Connection, options: str) -> str:
    """The command, the versions and the hardware, in a sentence."""
    [(version,)] = admin.execute("SHOW server_version")
    peers = json.loads((PEERS_DIRECTORY / "package.json").read_text())
    versions = peers["dependencies"]
    models = re.findall(r"^model name\s*: (.*)",
                        Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"`scripts/bench --record {options}`: PostgreSQL {version.split()[0]},"
        f" Message DB {versions['@eventide/message-db']},"
        f" Emmett {versions['@event-driven-io/emmett-postgresql']};"
        f" {platform.freedesktop_os_release()['PRETTY_NAME']};"
        f" {len(ALL_CORES)} cores of {[*models, platform.machine()][0]},"
        f" {memory / 2**30:.0f} GB of memory.")


def split(page: Path) -> tuple[str, str, str]:
    """The text before, between and after the markers."""
    before, rest = page.read_text().split(BEGIN)
    between, after = rest.split(END)
    return before, between, after


def rewrite(page: Path, text: str) -> None:
    before, _, after = split(page)
    page.write_text(f"{before}{BEGIN}\n\n{text}\n\n{END}{after}")


def recorded() -> list[tuple[Row, str]]:
    """The page's rows, each with the conditions of its run."""
    _, text, _ = split(PAGE)
    runs = dict(re.findall(r"^(\d+)\. (.*)", text, re.MULTILINE))
    return [(Row(*cells), runs[run]) for *cells, run in report.body(text)]


def headlines(rows: Sequence[Row]) -> list[tuple[str, Row]]:
    return [(label, row) for work, index, label in HEADLINES
            for row in [row for row in rows if row.work == work][index:][:1]]


def record(rows: Sequence[Row], run: str) -> None:
    """Replace the rows of the work that ran, and keep all others."""
    old = recorded()
    ran = {row.work for row in rows}
    entries = ([entry for entry in old if entry[0].work not in ran]
               + [(row, run) for row in rows])
    order = [*(work for work, _, _ in HEADLINES),
             *(row.work for row, _ in old + entries)]
    entries.sort(key=lambda entry: order.index(entry[0].work))
    runs = list(dict.fromkeys(run for _, run in entries))

    rewrite(PAGE, report.table(
        [[*Row._fields, "run"]]
        + [[*row, str(runs.index(run) + 1)] for row, run in entries])
        + "\n\nRuns:\n\n"
        + "\n".join(f"{number}. {run}" for number, run in enumerate(runs, 1)))
    chosen = headlines([row for row, _ in entries])
    rewrite(ROOT / "README.md", report.table(
        [["work", "against", "ratio"]]
        + [[label, row.against, row.ratio] for label, row in chosen]))
    PAGE.with_suffix(".svg").write_text(chart.draw(
        [chart.Bar(label, row.against, float(row.ratio))
         for label, row in chosen]))
