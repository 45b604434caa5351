"""Erasing while writers, the worker and other erasers are at work."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import wait_until
from support.helpers import SEED, append, at_each_level, column, outcome, race

REDACT = """
    SELECT count(syncsub_redact(global_position, '{"tags": ["t", "erased"]}'))
    FROM (SELECT global_position FROM syncsub_read('hot')
          ORDER BY 1 DESC OFFSET %s LIMIT 1) AS chosen"""


def value(conn, query, *parameters):
    return outcome(lambda: conn.execute(query, parameters).fetchone()[0])


@at_each_level
def test_appends_against_redactions_and_deletions(db, conn, level):
    def work(conn, session, number):
        choose = random.Random(f"{SEED}-{session}-{number}")
        results = []
        for _ in range(25):
            if session == 0 and choose.random() < 0.3:
                result = value(conn, "SELECT syncsub_delete_stream('hot')")
                results.append(-result if isinstance(result, int) else result)
            elif session <= 1:
                result = value(conn, REDACT, choose.randrange(3))
                results.append(0 if isinstance(result, int) else result)
            else:
                result = append(conn, "hot", [{"type": "T", "tags": ["t"]}])
                results.append(1 if isinstance(result, int) else result)
            assert value(conn, """
                SELECT count(*) = coalesce(max(stream_version), 0)
                FROM syncsub_read('hot')""") in (True, "40001")
        return results

    changes = [change for results in race(db, level, 5, 8, work)
               for result in results for change in result]

    failures = {change for change in changes if isinstance(change, str)}
    assert failures <= (set() if level == "read committed" else {"40001"})
    assert 1 in changes
    left = sum(change for change in changes if change not in failures)
    versions = list(range(1, left + 1))
    for source in ("syncsub_read('hot')", "syncsub_read_all()",
                   """syncsub_dcb_read('[{"tags": ["t"]}]')"""):
        assert column(conn, f"SELECT stream_version FROM {source}") == versions


@pytest.mark.parametrize("erase", [
    """syncsub_redact(1, '{"data": null}')""",
    "syncsub_delete_stream('s')",
    "syncsub_truncate()",
])
def test_erasing_the_event_that_the_worker_is_stuck_on(conn, erase):
    conn.execute("""
        CREATE TABLE seen (n int);
        CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
            AS $$ INSERT INTO seen VALUES ((e.data->>0)::int) $$;
        SELECT syncsub_subscribe('notes', 'note', mode => 'async')""")
    append(conn, "s", {"type": "T", "data": ["secret"]})

    def problem():
        return value(conn, "SELECT problem FROM syncsub_status")
    wait_until(lambda: "secret" in (problem() or ""))

    conn.execute(f"SELECT {erase}")

    assert "secret" not in (problem() or "")
    append(conn, "s", {"type": "T", "data": [7]})
    assert column(conn, "SELECT syncsub_wait('notes', NULL, '30s')") == [True]
    assert column(conn, "SELECT n FROM seen WHERE n IS NOT NULL") == [7]


@pytest.fixture
def quoting_handler(conn):
    """It takes a while, then fails with the event's data in its message."""
    conn.execute("""
        CREATE FUNCTION quote(e syncsub_event) RETURNS void LANGUAGE plpgsql
            AS $$ BEGIN PERFORM pg_sleep(0.5); RAISE 'bad %', e.data; END $$
    """)


SECRET = """'{"type": "T", "data": "secret"}'"""
ERASE = """SELECT syncsub_redact(1, '{"data": null}')"""


@pytest.mark.parametrize("options, write", [
    ("mode => 'async', on_error => 'skip'", "SELECT syncsub_execute"),
    ("mode => 'sync'", "CALL syncsub_execute_best_effort"),
], ids=["async", "best effort"])
def test_a_running_handler_leaves_no_copy(
        db, conn, quoting_handler, options, write):
    conn.execute(f"SELECT syncsub_subscribe('quotes', 'quote', {options})")
    with db.connect() as writer, ThreadPoolExecutor(1) as pool:
        pool.submit(outcome, writer.execute, f"{write}('s', {SECRET})")
        wait_until(lambda: value(conn, """
            SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'PgSleep'"""))
        assert value(conn, ERASE) is True

    assert value(conn, "SELECT syncsub_wait('quotes')") is True
    miss, = conn.execute("SELECT reason, error FROM syncsub_missed")
    assert miss[0] == "failed" and "secret" not in (miss[1] or "")


def test_a_snapshot_that_hides_an_error_text_cannot_erase(
        db, conn, quoting_handler):
    conn.execute("""SELECT syncsub_subscribe(
        'quotes', 'quote', mode => 'async', on_error => 'skip')""")
    conn.execute("SELECT syncsub_pause('quotes')")
    conn.execute(f"SELECT syncsub_execute('s', {SECRET})")
    with db.connect() as eraser:
        eraser.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        conn.execute("SELECT syncsub_resume('quotes')")
        assert value(conn, "SELECT syncsub_wait('quotes')") is True
        assert "secret" in value(conn, "SELECT error FROM syncsub_missed")
        assert value(eraser, ERASE) == "40001"
