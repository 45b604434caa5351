"""Racing deciders all succeed, on the true history, and once per command."""

import pytest
from psycopg.types.json import Jsonb

from support.helpers import (
    append, assert_handled_once, at_each_level, column, outcome, race)

pytestmark = pytest.mark.slow

SESSIONS = 16
HOT = {"type": "Plain", "tags": ["hot"]}
CALLS = {
    "stream": "syncsub_decide('hot', 'witness', %s, %s)",
    "boundary":
        """syncsub_dcb_decide('[{"tags": ["hot"]}]', 'witness', %s, %s)""",
}
for_both = pytest.mark.parametrize("kind", CALLS)


@pytest.fixture(autouse=True)
def decider(conn):
    """It writes two events that list the positions in its history."""
    conn.execute("""
        CREATE TABLE seen (global_position bigint);
        CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql
            AS $$ INSERT INTO seen VALUES (e.global_position) $$;
        SELECT syncsub_subscribe('notes', 'note');
        CREATE SEQUENCE calls;
        CREATE FUNCTION witness(history syncsub_event[], command jsonb)
        RETURNS jsonb LANGUAGE sql AS $$
            SELECT nextval('calls'), pg_sleep((command->'sleep')::float);
            SELECT jsonb_build_array(
                jsonb_build_object('type', 'Decided', 'tags', '{hot}'::text[],
                    'data',
                    ARRAY(SELECT global_position FROM unnest(history))),
                '{"type": "Second", "tags": ["hot"]}'::jsonb) $$;
    """)
    yield
    assert_handled_once(conn)


def decide(conn, kind, sleep=0, command_id=None):
    return conn.execute(
        f"SELECT global_position, id, type, data FROM {CALLS[kind]}",
        [Jsonb({"sleep": sleep}), command_id]).fetchall()


def decide_in_turn(conn, level, *arguments):
    """Decide, retrying 40001 only where the isolation level allows it."""
    while True:
        result = outcome(decide, conn, *arguments)
        if result != "40001" or level == "read committed":
            return result


def assert_true_histories(conn, answers):
    """The answers are the stored decisions, and each saw all before it."""
    assert [answer for answer in answers if isinstance(answer, str)] == []
    log = conn.execute("""
        SELECT global_position, id, type, data FROM syncsub_events ORDER BY 1
    """).fetchall()
    assert sorted(event for answer in answers for event in answer) == [
        event for event in log if event[2] != "Plain"]
    positions = [event[0] for event in log]
    for (position, _, _, saw), _ in answers:
        assert saw == positions[:positions.index(position)]


@for_both
@at_each_level
def test_sixteen_sessions_all_succeed(db, conn, level, kind):
    rounds = race(db, level, SESSIONS, 4,
                  lambda conn, *_: decide_in_turn(conn, level, kind))

    assert_true_histories(conn, sum(rounds, ()))


@for_both
def test_among_plain_writers_rollbacks_and_a_slow_decider(db, conn, kind):
    def work(conn, session, _):
        if session == 0:
            return [decide(conn, kind, sleep=0.02) for _ in range(3)]
        if session % 4 == 1:
            for _ in range(20):
                assert isinstance(append(conn, "hot", HOT), int)
            return []
        with conn.transaction(force_rollback=True):
            decide(conn, kind)
        return [decide(conn, kind) for _ in range(5)]

    answers, = race(db, "read committed", SESSIONS, 1, work)

    assert_true_histories(conn, sum(answers, []))
    assert column(
        conn, "SELECT count(*) FROM syncsub_events WHERE type = 'Plain'"
    ) == [4 * 20]


@for_both
def test_a_repeated_command_is_not_decided_again(conn, kind):
    first = decide(conn, kind, command_id="one")
    append(conn, "hot", HOT)
    second = decide(conn, kind, command_id="two")

    assert decide(conn, kind, command_id="one") == first
    assert decide(conn, kind, command_id="two") == second
    assert column(conn, "SELECT last_value FROM calls") == [2]
    assert_true_histories(conn, [first, second])


@for_both
@at_each_level
def test_a_command_sent_by_all_at_once_is_decided_once(db, conn, level, kind):
    rounds = race(db, level, 8, 8, lambda conn, _, number: decide_in_turn(
        conn, level, kind, 0.002, f"command-{number}"))

    for answers in rounds:
        assert answers == (answers[0],) * 8
    assert_true_histories(conn, [answers[0] for answers in rounds])
    assert column(conn, "SELECT last_value FROM calls") == [8]
