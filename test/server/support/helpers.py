"""What several test files share.

SYNCSUB_STRESS_SECONDS=600 runs the stress tests longer. SYNCSUB_STRESS_SEED=7
makes other choices; the timing is the machine's own either way.
"""

import os
import threading
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import psycopg
import pytest
from psycopg.types.json import Jsonb

SECONDS = float(os.environ.get("SYNCSUB_STRESS_SECONDS", 6))
SEED = int(os.environ.get("SYNCSUB_STRESS_SEED", 0))
IN_STORE = {"options": r'-c search_path="Event\ Store",app'}
LEVELS = ["read committed", "repeatable read", "serializable"]
at_each_level = pytest.mark.parametrize("level", LEVELS)


def column(conn, query):
    return [value for value, in conn.execute(query)]


def assert_handled_once(conn):
    assert column(conn, "SELECT global_position FROM seen ORDER BY 1") == (
        column(conn, "SELECT global_position FROM syncsub_events ORDER BY 1"))


def race(db, level, sessions, rounds, work):
    """Call work(conn, session, round); all start each round together.

    If a session raises, the others end with that round, and so does this.
    """
    barrier = threading.Barrier(sessions, timeout=60)

    def run(session):
        with db.connect() as conn:
            conn.execute(
                "SELECT set_config('default_transaction_isolation', %s, false)"
                ", set_config('statement_timeout', '30s', false)", [level])
            results = []
            for number in range(rounds):
                barrier.wait()
                results.append(work(conn, session, number))
            return results

    with ThreadPoolExecutor(sessions) as pool:
        futures = [pool.submit(run, session) for session in range(sessions)]
        try:
            wait(futures, return_when=FIRST_EXCEPTION)
        finally:
            barrier.abort()

    # A broken barrier is only the echo of another session's error.
    for future in futures:
        if not isinstance(future.exception(), threading.BrokenBarrierError):
            future.result()
    return list(zip(*(future.result() for future in futures)))


def outcome(function, *arguments):
    """What the function returns, or the SQLSTATE of its failure."""
    try:
        return function(*arguments)
    except psycopg.Error as error:
        return error.sqlstate


def append(conn, stream, events, expected=None):
    """The new version, or the SQLSTATE of the failure."""
    return outcome(lambda: conn.execute(
        "SELECT syncsub_execute(%s, %s, %s)",
        [stream, Jsonb(events), expected]).fetchone()[0])


def append_in_turn(conn, level, stream, events):
    """Append, retrying 40001 only where the isolation level allows it."""
    while True:
        result = append(conn, stream, events)
        if result != "40001" or level == "read committed":
            return result


def tally(results):
    return Counter("won" if isinstance(r, int) else r for r in results)


def write(conn, stream):
    conn.execute("""SELECT syncsub_execute(%s, '{"type": "T"}')""", [stream])


def restore(source, cluster, form, *options):
    target = cluster.create_database("restored", extension=False)
    dump = cluster.home / "dump"
    source.run("pg_dump", "--format", form, "--file", dump, *options)
    if form == "plain":
        target.run("psql", "-X", "--set=ON_ERROR_STOP=1", "--file", dump)
    else:
        target.run("pg_restore", "--exit-on-error", "--jobs=2",
                   "--dbname", target.name, dump)
    return target.connect(**IN_STORE)
