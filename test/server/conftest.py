"""Fixtures. A crash or a leak in a server's log fails the test behind it."""

import itertools
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import old_store  # noqa: E402
from support.cluster import Cluster  # noqa: E402
from support.release import Installation  # noqa: E402

database_numbers = itertools.count(1)


def pytest_terminal_summary(terminalreporter, config):
    left_out = terminalreporter.stats.get("deselected", [])
    if config.option.markexpr == "not slow":
        slow = sum(1 for test in left_out if test.get_closest_marker("slow"))
        terminalreporter.line(f"{slow} slow tests left to scripts/test --all")


def check_log(cluster):
    faults = cluster.take_faults()
    if faults:
        pytest.fail("\n".join(["the server logged:", *faults]), pytrace=False)


@pytest.fixture(scope="session")
def older_bindir():
    """The programs of a PostgreSQL 15 that the 18 can upgrade from."""
    return Path(os.environ["SYNCSUB_OLDER_BINDIR"])


@pytest.fixture(scope="session")
def newer_bindir():
    """The programs of a PostgreSQL 18 with syncsub, for tests marked slow."""
    return Path(os.environ["SYNCSUB_NEWER_BINDIR"])


@pytest.fixture(scope="session")
def session_cluster():
    cluster = Cluster({"max_prepared_transactions": 10})
    cluster.start()
    yield cluster
    cluster.destroy()


@pytest.fixture
def cluster(session_cluster):
    """The running server that all tests share; leave its settings alone."""
    session_cluster.wait_ready()
    yield session_cluster
    check_log(session_cluster)


@pytest.fixture
def db(cluster):
    """A new Database in the shared server, with the extension created."""
    database = cluster.create_database(f"test_{next(database_numbers)}")
    yield database
    cluster.wait_ready()
    cluster.run("dropdb", "--force", database.name)


@pytest.fixture
def conn(db):
    """A superuser's autocommit connection to `db`."""
    with db.connect() as connection:
        yield connection


@pytest.fixture
def new_cluster():
    """Start a server for this test alone; takes Cluster's arguments."""
    with ExitStack() as stack:
        def start(*arguments, **options):
            cluster = Cluster(*arguments, **options)
            stack.callback(cluster.destroy)
            stack.callback(check_log, cluster)
            cluster.start()
            return cluster
        yield start


@pytest.fixture(scope="session")
def session_installation():
    return Installation()


@pytest.fixture
def installation(session_installation):
    """A PostgreSQL apart from the shared one, with the release installed."""
    session_installation.install_release()
    return session_installation


@pytest.fixture
def store(installation, new_cluster):
    """A Database that the release has filled, in a server of its own."""
    return old_store.create(new_cluster(
        {"max_prepared_transactions": 2}, bindir=installation.bindir))
