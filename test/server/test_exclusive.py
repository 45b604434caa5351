"""Exclusive subscriptions under load: no lost update, and position order."""

import pytest

from support.helpers import append_in_turn, at_each_level, column, race

SESSIONS = 16
ROUNDS = 5


@pytest.fixture(autouse=True)
def counter(conn):
    """A handler that reads a shared row, dawdles, and writes it back."""
    conn.execute("""
        CREATE TABLE counter AS SELECT 0 AS n;
        CREATE TABLE seen (global_position bigint, n int);
        CREATE FUNCTION count_up(e syncsub_event) RETURNS void
        LANGUAGE plpgsql AS $$
        DECLARE
            previous int := (SELECT n FROM counter);
        BEGIN
            PERFORM pg_sleep(0.001);
            UPDATE counter SET n = previous + 1;
            INSERT INTO seen VALUES (e.global_position, previous + 1);
        END $$;
        SELECT syncsub_subscribe('counter', 'count_up', exclusive => true);
    """)


def counts(conn):
    return column(conn, "SELECT n FROM seen ORDER BY global_position")


@at_each_level
def test_no_update_is_lost(db, conn, level):
    rounds = race(db, level, SESSIONS, ROUNDS, lambda conn, session, _: (
        append_in_turn(conn, level, f"stream-{session}", {"type": "T"})))

    assert rounds == [(number + 1,) * SESSIONS for number in range(ROUNDS)]
    assert counts(conn) == list(range(1, SESSIONS * ROUNDS + 1))


@at_each_level
def test_best_effort_deliveries_take_turns(db, conn, level):
    race(db, level, SESSIONS, ROUNDS, lambda conn, session, _: (
        conn.execute("CALL syncsub_execute_best_effort(%s, %s)",
                     [f"stream-{session}", '{"type": "T"}'])))

    assert sorted(counts(conn)) == list(range(1, SESSIONS * ROUNDS + 1))


def test_two_subscriptions_never_deadlock(db, conn):
    """Turns are taken in one order, whichever type a call has first."""
    conn.execute("""
        SELECT syncsub_cancel('counter');
        CREATE FUNCTION dawdle(syncsub_event) RETURNS void LANGUAGE sql
            AS 'SELECT pg_sleep(0.001)';
        SELECT syncsub_subscribe(type, 'dawdle', ARRAY[type],
                                 exclusive => true)
        FROM unnest('{A,B}'::text[]) type;
    """)
    level = "read committed"

    rounds = race(db, level, 8, 10, lambda conn, session, _: append_in_turn(
        conn, level, f"stream-{session}",
        [{"type": name} for name in ("AB", "BA")[session % 2]]))

    assert rounds == [(2 * (number + 1),) * 8 for number in range(10)]
