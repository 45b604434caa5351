"""Many sessions at once: what test/specs shows step by step, under load."""

from collections import Counter

import pytest
from psycopg.types.json import Jsonb

from support.helpers import (
    append, append_in_turn, assert_handled_once, at_each_level, column,
    outcome, race, tally)


@pytest.fixture(autouse=True)
def handler(conn):
    conn.execute("""
        CREATE TABLE seen (global_position bigint);
        CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
            AS $$ INSERT INTO seen VALUES (e.global_position) $$;
    """)


@pytest.fixture
def subscribed(conn, handler):
    """Afterwards, every stored event must have been handled once."""
    conn.execute("SELECT syncsub_subscribe('notes', 'note')")
    yield
    assert_handled_once(conn)


def versions(conn):
    return column(conn, """
        SELECT stream_version FROM syncsub_events ORDER BY global_position""")


def batch(size):
    """A long append, for the scheduler to interrupt even on one core."""
    return [{"type": "T"}] * size


@at_each_level
def test_twenty_sessions_start_one_stream(db, conn, subscribed, level):
    results, = race(db, level, 20, 1, lambda conn, *_: append_in_turn(
        conn, level, "new", {"type": "T"}))

    assert Counter(results) == Counter(range(1, 21))
    assert versions(conn) == list(range(1, 21))


@at_each_level
def test_one_winner_for_each_expected_version(db, conn, subscribed, level):
    rounds = race(db, level, 8, 40, lambda conn, _, number: append(
        conn, "hot", batch(100), expected=100 * number))

    losses = {"SY001"} if level == "read committed" else {"SY001", "40001"}
    for results in rounds:
        assert tally(results)["won"] == 1
        assert set(tally(results)) <= {"won", *losses}
    assert versions(conn) == list(range(1, 4001))


@at_each_level
def test_hot_stream_with_rollbacks(db, conn, subscribed, level):
    conn.execute("""
        CREATE PROCEDURE write(session int) LANGUAGE plpgsql AS $$
        DECLARE
            first bigint;
        BEGIN
            FOR i IN 1..150 LOOP
                BEGIN
                    first := syncsub_execute('hot', '{"type": "First"}');
                    BEGIN
                        PERFORM syncsub_execute('hot', '{"type": "Undone"}');
                        RAISE SQLSTATE 'U0000';
                    EXCEPTION WHEN SQLSTATE 'U0000' THEN
                    END;
                    PERFORM syncsub_execute('hot', '{"type": "Next"}', first);
                    INSERT INTO acknowledged VALUES (first);
                EXCEPTION WHEN serialization_failure THEN
                END;
                IF (session + i) % 3 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
            END LOOP;
        END $$;
        CREATE TABLE acknowledged (version bigint);
    """)
    race(db, level, 8, 1, lambda conn, session, _: conn.execute(
        "CALL write(%s)", [session]))

    firsts = column(conn, "SELECT version FROM acknowledged ORDER BY 1")
    commits = len(firsts)
    assert commits == 800 if level == "read committed" else commits > 0
    assert firsts == list(range(1, 2 * commits, 2))
    assert versions(conn) == list(range(1, 2 * commits + 1))
    assert column(
        conn, "SELECT type FROM syncsub_events ORDER BY stream_version"
    ) == ["First", "Next"] * commits


@at_each_level
def test_different_streams_never_fail(db, conn, subscribed, level):
    def work(conn, session, number):
        events = [{"type": "T", "id": f"{number}-{i}-{session}"}
                  for i in range(20)]
        conn.execute("BEGIN")
        results = (append(conn, f"old-{session}", events, 20 * number),
                   append(conn, f"new-{number}-{session}", batch(1), 0))
        conn.execute("COMMIT")
        return results

    assert race(db, level, 8, 30, work) == [
        ((20 * (number + 1), 1),) * 8 for number in range(30)]


@at_each_level
def test_one_winner_for_each_id(db, conn, subscribed, level):
    def work(conn, session, number):
        events = [{"type": "T", "id": f"{number}-{i}"} for i in range(100)]
        return append(conn, f"stream-{session}", events)

    for results in race(db, level, 8, 40, work):
        assert tally(results) == {"won": 1, "SY002": 7}
    assert conn.execute(
        "SELECT count(*), count(DISTINCT id) FROM syncsub_events"
    ).fetchone() == (4000, 4000)


@at_each_level
def test_backfill_is_exact_under_load(db, conn, level):
    def write(conn, stream):
        with conn.transaction():
            conn.execute("SELECT syncsub_execute(%s, %s)",
                         [stream, Jsonb(batch(5))])
            conn.execute("SELECT pg_sleep(0.01)")

    def work(conn, session, number):
        if session > 0:
            for _ in range(10):
                failure = outcome(write, conn, f"stream-{session}")
                if failure:
                    # Its snapshot is from before the backfill.
                    assert failure == "40001" and level != "read committed"
                    write(conn, f"stream-{session}")
        elif number == 1:
            conn.execute("""
                BEGIN ISOLATION LEVEL READ COMMITTED;
                SELECT pg_sleep(0.02);
                SELECT syncsub_subscribe('notes', 'note');
                INSERT INTO seen SELECT global_position FROM syncsub_events;
                SELECT pg_sleep(0.02);
                COMMIT""")

    race(db, level, 6, 3, work)

    assert len(versions(conn)) == 5 * 3 * 10 * 5
    assert_handled_once(conn)
