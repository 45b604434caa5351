"""Deciders on overlapping boundaries all get through."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

DECIDE = """SELECT count(*) FROM syncsub_dcb_decide(
    %s, %s, '{"type": "T", "tags": ["a"]}')"""
BY_TAG = '[{"tags": ["a"]}]'


def create_decider(conn, name, body):
    conn.execute(f"""
        CREATE FUNCTION {name}(history syncsub_event[], command jsonb)
        RETURNS jsonb LANGUAGE plpgsql
        AS $$ BEGIN {body}; RETURN command; END $$""")


def test_a_slow_decider_gets_past_a_quick_one(db, conn):
    create_decider(conn, "quick", "PERFORM pg_sleep(0.005)")
    create_decider(conn, "slow", "PERFORM pg_sleep(0.2)")
    started, done = Event(), Event()

    def keep_deciding():
        with db.connect() as rival:
            while not done.is_set():
                rival.execute(
                    DECIDE, ['[{"types": ["T"], "tags": ["a"]}]', "quick"])
                started.set()

    with ThreadPoolExecutor() as pool:
        rival = pool.submit(keep_deciding)
        try:
            assert started.wait(20)
            conn.execute("SET statement_timeout = '20s'")
            assert conn.execute(DECIDE, [BY_TAG, "slow"]).fetchone() == (1,)
        finally:
            done.set()
        rival.result()


def test_deciders_that_lock_a_row_do_not_deadlock(db, conn):
    conn.execute("CREATE TABLE shared AS SELECT 1")
    create_decider(conn, "locking", "PERFORM FROM shared FOR UPDATE")

    def decide_often(_):
        with db.connect() as client:
            for _ in range(25):
                client.execute(DECIDE, [BY_TAG, "locking"])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(decide_often, range(6)))
    assert conn.execute(
        "SELECT count(*) FROM syncsub_events").fetchone() == (150,)
