"""Many sessions send one batch at once: one copy, delivered once."""

import psycopg
import pytest
from psycopg.types.json import Jsonb

from support.helpers import assert_handled_once, at_each_level, column, race

SESSIONS = 6
ROUNDS = 15
SIZE = 50
IDS = [f"{number}-{i}" for number in range(ROUNDS) for i in range(SIZE)]


@pytest.fixture(autouse=True)
def subscription(conn):
    conn.execute("""
        CREATE TABLE seen (global_position bigint);
        CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
            AS $$ INSERT INTO seen VALUES (e.global_position) $$;
        SELECT syncsub_subscribe('notes', 'note');
    """)


def send_together(db, level, call):
    """Every round's answers. Odd sessions roll back, whether first or not."""
    def work(conn, session, number):
        events = Jsonb([{"type": "T", "id": name}
                        for name in IDS[number * SIZE:][:SIZE]])
        with conn.transaction(force_rollback=session % 2 == 1):
            return conn.execute(
                f"SELECT {call}", {"events": events, "version": number * SIZE}
            ).fetchone()[0]

    def persist(*arguments):
        try:
            return work(*arguments)
        except psycopg.errors.SerializationFailure:
            assert level != "read committed"
            return persist(*arguments)

    return race(db, level, SESSIONS, ROUNDS, persist)


def stored_ids(conn):
    return column(
        conn, "SELECT id FROM syncsub_events ORDER BY global_position")


@at_each_level
@pytest.mark.parametrize("expected", ["%(version)s", "NULL"])
def test_in_a_stream(db, conn, level, expected):
    rounds = send_together(
        db, level, f"syncsub_execute('s', %(events)s, {expected})")

    assert rounds == [
        (SIZE * (number + 1),) * SESSIONS for number in range(ROUNDS)]
    assert stored_ids(conn) == IDS
    assert_handled_once(conn)


@at_each_level
def test_imported_without_a_stream(db, conn, level):
    rounds = send_together(db, level, """syncsub_last_position()
        FROM syncsub_import(NULL, %(events)s)""")

    positions = column(
        conn, "SELECT global_position FROM syncsub_events ORDER BY 1")
    assert [set(results[::2]) for results in rounds] == [
        {last} for last in positions[SIZE - 1::SIZE]]
    assert stored_ids(conn) == IDS
    assert column(
        conn, "SELECT global_position FROM syncsub_missed ORDER BY 1"
    ) == positions
    assert column(conn, "TABLE seen") == []
