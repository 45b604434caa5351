"""Time one contestant with pgbench, and verify what it stored.

Each run gets a new copy of its store's template database, so all runs begin
with the same events in the same streams.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import sql
from psycopg.rows import TupleRow

from model import Contestant, Script, Store, Workload
from stores import PAYLOAD

STREAMS = 1000
SEEDED_PER_STREAM = 10
DATABASE = "bench"
# Message DB's functions find each other through the search path.
OPTIONS = "-c search_path=public,message_store"
ALL_CORES = os.sched_getaffinity(0)

Connection = psycopg.Connection[TupleRow]


class BenchmarkError(Exception):
    """A run that failed, or whose result cannot be trusted."""


def connect(database: str) -> Connection:
    return psycopg.connect(dbname=database, autocommit=True, options=OPTIONS)


def pgbench(database: str, script: Script, stream: str, *arguments: str,
            durable: bool = False) -> tuple[int, float]:
    """Run a script, with :stream set by the given pgbench expression.

    Returns the number of transactions, and how many ran in a second.
    """
    variables = {"stream": "0", **script.variables}
    commit = "on" if durable else "off"
    result = subprocess.run(
        ["pgbench", "--no-vacuum", "--protocol=prepared", "--file=-",
         *(f"--define={name}={value}" for name, value in variables.items()),
         *arguments, database],
        input=f"\\set stream {stream}\n{script.text}\n",
        env=os.environ | {
            "PGOPTIONS": f"{OPTIONS} -c synchronous_commit={commit}"},
        capture_output=True, text=True)
    figures = re.search(r"actually processed: (\d+).*^tps = ([\d.]+)",
                        result.stdout, re.DOTALL | re.MULTILINE)
    if result.returncode != 0 or figures is None:
        raise BenchmarkError(f"pgbench failed:\n{result.stderr}")
    return int(figures[1]), float(figures[2])


class Runner:
    """Runs contestants in the throwaway server of the PG* variables."""

    def __init__(self, admin: Connection) -> None:
        self.admin = admin
        self.templates: set[str] = set()
        [(pid_file,)] = admin.execute("SELECT pg_read_file('postmaster.pid')")
        self.postmaster = int(pid_file.split()[0])

    def measure(self, workload: Workload, contestant: Contestant,
                seconds: int) -> float:
        """Events a second, over one run. A 40001 is retried, not counted."""
        # Each client has streams of its own, since a peer may refuse a race.
        share = STREAMS // workload.clients
        with self.copy_of(contestant.store) as connection:
            connection.execute(contestant.setup)
            self.pin(workload.clients)
            transactions, rate = pgbench(
                DATABASE, contestant.script,
                f":client_id * {share} + random(1, {share})",
                f"--time={seconds}", f"--client={workload.clients}",
                f"--jobs={min(workload.clients, len(ALL_CORES))}",
                "--max-tries=0", durable=workload.durable)
            added = transactions * workload.events if workload.appends else 0
            verify(connection, contestant, added)
        return rate * workload.events

    def pin(self, clients: int) -> None:
        """Keep a lone client and its backend on one core.

        On two, they would mostly measure how fast an idle core wakes up.
        pgbench inherits the choice from us, the backend from the postmaster.
        """
        self.use_cores({max(ALL_CORES)} if clients == 1 else ALL_CORES)

    def unpin(self) -> None:
        self.use_cores(ALL_CORES)

    def use_cores(self, cores: set[int]) -> None:
        os.sched_setaffinity(0, cores)
        os.sched_setaffinity(self.postmaster, cores)

    @contextmanager
    def copy_of(self, store: Store) -> Iterator[Connection]:
        if store.name not in self.templates:
            self.create_template(store)
        self.create_database(DATABASE, template=store.name)
        with connect(DATABASE) as connection:
            yield connection
        self.admin.execute(f"DROP DATABASE {DATABASE} WITH (FORCE)")

    def create_template(self, store: Store) -> None:
        self.create_database(store.name, template="template0")
        store.install(store.name)
        pgbench(store.name, store.append(SEEDED_PER_STREAM), ":stream + 1",
                f"--transactions={STREAMS}")
        with connect(store.name) as connection:
            connection.execute("VACUUM ANALYZE")
        self.templates.add(store.name)

    def create_database(self, name: str, template: str) -> None:
        self.admin.execute(sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(
            sql.Identifier(name), sql.Identifier(template)))


def verify(connection: Connection, contestant: Contestant,
           added: int) -> None:
    """Refuse a run in which the contestant did not do the work."""
    [found] = connection.execute(
        "SELECT count(*), count(DISTINCT stream)"
        f" FROM ({contestant.store.events}) AS events WHERE data = %s::jsonb",
        [PAYLOAD])
    wanted = (STREAMS * SEEDED_PER_STREAM + added, STREAMS)
    if found != wanted:
        raise BenchmarkError(f"{contestant.name} holds (events, streams)"
                             f" {found}, not {wanted}")
    require(connection, contestant.check)


def require(connection: Connection, check: str) -> None:
    if connection.execute(check).fetchall() != [(True,)]:
        raise BenchmarkError(f"a run failed its check: {check}")
