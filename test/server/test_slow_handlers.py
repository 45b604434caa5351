"""A handler that is slow, blocked or interrupted harms nobody else."""

import psycopg
import pytest

from support.cluster import wait_until

EVENTS = """(SELECT jsonb_agg(jsonb_build_object('type', 'T', 'data', n))
             FROM generate_series(1, %s) AS n)"""


def value(conn, query):
    return conn.execute(query).fetchone()[0]


def subscribe(conn, name, body, options=""):
    conn.execute(f"""
        CREATE FUNCTION {name}(e syncsub_event) RETURNS void
        LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
        SELECT syncsub_subscribe('{name}', '{name}', '{{T}}' {options})""")


def test_a_slow_catch_up_holds_the_writers_for_one_write(conn):
    conn.execute("CREATE TABLE held (writers boolean)")
    subscribe(conn, "slow", """
        PERFORM pg_sleep(0.03);
        INSERT INTO held SELECT EXISTS (
          SELECT FROM pg_locks WHERE relation = 'syncsub_writers'::regclass
                                 AND mode = 'ShareRowExclusiveLock')""")
    for _ in range(6):
        conn.execute(f"SELECT syncsub_import('s', {EVENTS})", [2])
    conn.execute("CALL syncsub_catch_up('slow')")
    assert conn.execute("SELECT count(*), count(*) FILTER (WHERE writers)"
                        " FROM held").fetchone() == (12, 2)


def test_an_interrupted_catch_up_shows_in_the_status(conn):
    subscribe(conn, "fussy", "ASSERT e.data <> '150'")
    conn.execute(f"SELECT syncsub_import('s', {EVENTS})", [200])
    with pytest.raises(psycopg.errors.AssertFailure):
        conn.execute("CALL syncsub_catch_up('fussy')")
    state, problem = conn.execute(
        "SELECT state, problem FROM syncsub_status").fetchone()
    assert state == "paused" and "interrupted" in problem


def test_a_blocked_handler_holds_up_no_other_and_skips_nothing(db, conn):
    conn.execute("CREATE TABLE seen (position bigint)")
    subscribe(conn, "blocked", "INSERT INTO seen VALUES (e.global_position)",
              ", mode => 'async', on_error => 'skip'")
    subscribe(conn, "free", "NULL", ", mode => 'async'")
    with db.connect() as locker, locker.transaction():
        locker.execute("LOCK seen")
        conn.execute(f"SELECT syncsub_execute('s', {EVENTS})", [3])
        assert value(conn, "SELECT syncsub_wait('free', timeout => '20s')")
        wait_until(lambda: value(conn, "SELECT count(problem) = 1"
                                       " FROM syncsub_status"))
    assert value(conn, "SELECT syncsub_wait('blocked', timeout => '20s')")
    assert value(conn, "SELECT count(*) FROM seen") == 3


def test_the_worker_skips_a_deferred_constraint(conn):
    conn.execute("CREATE TABLE seen (n int UNIQUE INITIALLY DEFERRED)")
    subscribe(conn, "halves", "INSERT INTO seen VALUES (e.data::int / 2)",
              ", mode => 'async', on_error => 'skip'")
    conn.execute(f"SELECT syncsub_execute('s', {EVENTS})", [4])
    assert value(conn, "SELECT syncsub_wait('halves', timeout => '20s')")
    assert value(conn, "SELECT array_agg(n ORDER BY n) FROM seen") == [0, 1, 2]
    assert value(conn, "SELECT array_agg(global_position)"
                       " FROM syncsub_missed") == [3]
