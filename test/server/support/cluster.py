"""Throwaway PostgreSQL servers, inside the set-up that scripts/test makes."""

from __future__ import annotations

import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

import psycopg

if "SYNCSUB_BINDIR" not in os.environ:
    raise RuntimeError("run these tests through scripts/test")

BINDIR = Path(os.environ["SYNCSUB_BINDIR"])
WORK = Path(os.environ["SYNCSUB_WORK"])
USER = pwd.getpwnam(os.environ["SYNCSUB_SERVER_USER"])
AS_USER: dict[str, Any] = (
    {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []}
    if os.geteuid() == 0 else {}
)
FAULT = re.compile("|".join(
    Path(__file__).with_name("log_faults.txt").read_text().splitlines()))
STOP_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}

Connection = psycopg.Connection[Any]


def wait_until(condition: Callable[[], object], timeout: float = 30) -> None:
    """Poll until the condition is true."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {timeout} s: {condition}")
        time.sleep(0.02)


class Cluster:
    """A server whose superuser is postgres. It is made stopped.

    `home` holds its socket, log and `data`. Programs run there, as the
    server's user, so it is also the place for dumps and pgbench scripts.
    With `standby_of`, the data is a base backup of that running cluster.
    """

    def __init__(
        self,
        config: Mapping[str, object] | None = None,
        initdb: Sequence[str] = (),
        bindir: Path = BINDIR,
        standby_of: Cluster | None = None,
    ) -> None:
        self.bindir = bindir
        self.home = Path(tempfile.mkdtemp(prefix="cluster", dir=WORK))
        self.data = self.home / "data"
        self._log = self.home / "log"
        self._log_checked = 0
        self._postmaster: subprocess.Popen[bytes] | None = None
        self._log.touch()
        shutil.chown(self.home, USER.pw_uid)
        if standby_of:
            self.run("pg_basebackup", "--pgdata", self.data, "--no-sync",
                     "--host", standby_of.home, "--checkpoint=fast",
                     "--write-recovery-conf")
        else:
            self.run("initdb", "--pgdata", self.data, "--no-sync",
                     "--username=postgres", "--auth=trust",
                     "--encoding=UTF8", "--locale=C", *initdb)
        self.configure({
            "listen_addresses": "",
            "unix_socket_directories": self.home,
            "fsync": "off",
            **(config or {}),
        })

    def configure(self, settings: Mapping[str, object]) -> None:
        """Add settings, which hold from the next start or reload."""
        with open(self.data / "postgresql.conf", "a") as file:
            for name, value in settings.items():
                text = str(value).replace("\\", "\\\\").replace("'", "''")
                file.write(f"{name} = '{text}'\n")

    def start(self) -> None:
        # As our own child, a killed postmaster is reaped at once, and so
        # leaves no zombie that would make its lock file look live.
        with open(self._log, "ab") as log:
            self._postmaster = subprocess.Popen(
                [self.bindir / "postgres", "-D", self.data], cwd=self.home,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, **AS_USER)
        self.wait_ready()

    def wait_ready(self) -> None:
        """Wait until the server accepts connections."""
        def ready() -> bool:
            if not self._postmaster or self._postmaster.poll() is not None:
                raise RuntimeError(f"the server is down:\n{self.log()}")
            return self.run("pg_isready", check=False).returncode == 0
        wait_until(ready, timeout=60)

    def stop(self, mode: str = "fast") -> None:
        if self._postmaster:
            self._postmaster.send_signal(STOP_SIGNALS[mode])
            self._postmaster.wait(timeout=60)
            self._postmaster = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def crash(self) -> None:
        """Kill the postmaster and its children; start() then recovers."""
        assert self._postmaster
        pid = self._postmaster.pid
        os.kill(pid, signal.SIGSTOP)  # from here it forks and reaps no child
        os.waitpid(pid, os.WUNTRACED)
        children = subprocess.run(
            ["pgrep", "--parent", str(pid)], check=False, capture_output=True)
        for child in children.stdout.split():
            os.kill(int(child), signal.SIGKILL)
            stat = Path(f"/proc/{int(child)}/stat")
            wait_until(lambda: ") Z " in stat.read_text())
        self._postmaster.kill()
        self._postmaster.wait()
        self._postmaster = None

    def destroy(self) -> None:
        self.stop("immediate")
        shutil.rmtree(self.home)

    def connect(self, dbname: str = "postgres", **options: Any) -> Connection:
        """Connect, by default as postgres and in autocommit mode."""
        options = {"user": "postgres", "autocommit": True, **options}
        return psycopg.connect(host=str(self.home), dbname=dbname, **options)

    def create_database(self, name: str, extension: bool = True) -> Database:
        self.run("createdb", "--", name)
        database = Database(self, name)
        if extension:
            with database.connect() as connection:
                connection.execute("CREATE EXTENSION syncsub")
        return database

    def run(
        self,
        program: str,
        *arguments: str | Path,
        dbname: str = "postgres",
        input: str = "",
        check: bool = True,
        timeout: float = 120,
    ) -> subprocess.CompletedProcess[str]:
        """Run one of PostgreSQL's programs against this server."""
        result = subprocess.run(
            [self.bindir / program, *arguments], cwd=self.home, input=input,
            env={**os.environ, "HOME": str(self.home), "PGUSER": "postgres",
                 "PGHOST": str(self.home), "PGDATABASE": dbname},
            capture_output=True, text=True, timeout=timeout, **AS_USER)
        if check and result.returncode != 0:
            raise RuntimeError(
                f"{program} failed:\n{result.stdout}{result.stderr}")
        return result

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def take_faults(self) -> list[str]:
        """The crashes and leaks logged since the last call.

        A test that kills a backend on purpose calls this to account for it.
        """
        lines = self.log().splitlines()
        new, self._log_checked = lines[self._log_checked:], len(lines)
        return [line for line in new if FAULT.search(line)]


@dataclass
class Database:
    """One database of a cluster."""

    cluster: Cluster
    name: str

    def connect(self, **options: Any) -> Connection:
        return self.cluster.connect(self.name, **options)

    def run(
        self, program: str, *arguments: str | Path, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        return self.cluster.run(
            program, *arguments, dbname=self.name, **options)
