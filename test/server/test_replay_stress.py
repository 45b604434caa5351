"""The feed, catch-up, rebuild and the worker, under writes and interruptions.

See support/helpers.py for longer runs and other seeds.
"""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.types.json import Jsonb

from support.cluster import wait_until
from support.helpers import SECONDS, SEED, column, write

pytestmark = pytest.mark.slow

WRITERS = 8
TIMEOUT = {"options": f"-c statement_timeout={int(10 + SECONDS)}s"}

# A fold that changes if an event is lost, repeated or out of stream order.
SCHEMA = """
CREATE TABLE folds (id text, stream_id text, digest text,
                    PRIMARY KEY (id, stream_id));
CREATE TABLE arrivals (turn serial, global_position bigint);
CREATE FUNCTION mix(text, bigint) RETURNS text RETURN md5(concat($1, $2));
CREATE AGGREGATE digest(bigint) (sfunc = mix, stype = text);

CREATE FUNCTION fold(id text, e syncsub_event) RETURNS void LANGUAGE sql AS $$
  INSERT INTO folds VALUES ($1, e.stream_id, mix(NULL, e.global_position))
  ON CONFLICT (id, stream_id)
  DO UPDATE SET digest = mix(folds.digest, e.global_position) $$;

CREATE FUNCTION single(syncsub_event) RETURNS void LANGUAGE plpgsql
  AS $$ BEGIN PERFORM fold('single', $1); END $$;
CREATE FUNCTION batched(syncsub_event[]) RETURNS void LANGUAGE plpgsql
  AS $$ BEGIN PERFORM fold('batched', e) FROM unnest($1) e; END $$;
CREATE FUNCTION later(e syncsub_event) RETURNS void LANGUAGE sql AS $$
  INSERT INTO arrivals (global_position) VALUES (e.global_position);
  SELECT fold('later', e) $$;
CREATE FUNCTION reset_single() RETURNS void LANGUAGE sql
  AS $$ DELETE FROM folds WHERE id = 'single' $$;
CREATE FUNCTION reset_batched() RETURNS void LANGUAGE sql
  AS $$ DELETE FROM folds WHERE id = 'batched' $$;

SELECT syncsub_subscribe('single', 'single');
SELECT syncsub_subscribe('batched', 'batched');
SELECT syncsub_subscribe('later', 'later', mode => 'async');
"""
WRONG_STREAMS = """
    SELECT stream_id FROM (SELECT * FROM folds WHERE id = %s) kept
    FULL JOIN (SELECT stream_id,
                      digest(global_position ORDER BY stream_version)
               FROM syncsub_events GROUP BY 1) folded USING (stream_id)
    WHERE kept.digest IS DISTINCT FROM folded.digest
"""
VICTIMS = """
    SELECT pid, backend_type FROM pg_stat_activity
    WHERE datname = current_database() AND (backend_type = 'syncsub worker'
        OR state = 'active' AND starts_with(query, 'CALL'))
    ORDER BY pid
"""


def follow(conn, positions):
    """Add the feed's next page to positions; is there perhaps another?"""
    page = conn.execute(
        "SELECT global_position FROM syncsub_read_all(%s, 50, NULL, '20ms')",
        [positions[-1] if positions else 0]).fetchall()
    positions += [position for position, in page]
    return bool(page)


def assert_folded(conn, id):
    assert conn.execute(WRONG_STREAMS, [id]).fetchall() == [], id


class Stress:
    """Each role is one turn, which its thread repeats until time is up."""

    def __init__(self, db):
        self.db = db
        self.over = threading.Event()
        self.consumed = []
        self.happened = []

    def repeat(self, number, role, *arguments):
        dice = random.Random(f"{SEED} {number}")
        try:
            with self.db.connect(**TIMEOUT) as conn:
                while not self.over.is_set():
                    role(conn, dice, *arguments)
        finally:
            self.over.set()

    def write(self, conn, dice):
        # Half of the streams are contended. Sorting rules out deadlocks.
        streams = sorted(str(dice.randrange(dice.choice([20, 10**9])))
                         for _ in range(dice.randint(1, 3)))
        with conn.transaction(force_rollback=dice.random() < 0.2):
            for stream in streams:
                call = ("SELECT syncsub_execute(%s, %s)",
                        [stream, Jsonb([{"type": "T"}] * dice.randint(1, 2))])
                if dice.random() < 0.5:
                    with conn.transaction(force_rollback=dice.random() < 0.5):
                        conn.execute(*call)
                else:
                    conn.execute(*call)
                time.sleep(dice.uniform(0, 0.015))
        time.sleep(dice.uniform(0, 0.02))

    def consume(self, conn, dice):
        follow(conn, self.consumed)

    def call(self, statement, *arguments):
        """Run a procedure in a session of its own; did it finish?"""
        with self.db.connect(**TIMEOUT) as conn:
            try:
                conn.execute(statement, arguments)
            except psycopg.OperationalError as error:
                if not (conn.broken or "user request" in str(error)
                        or "has taken over" in str(error)):
                    raise
                return False
        return True

    def rebuild(self, id, delay=0):
        time.sleep(delay)
        return self.call("CALL syncsub_rebuild(%s, %s)", id, f"reset_{id}")

    def operate(self, conn, dice, id):
        action = dice.choice(["pause", "rebuild", "two rebuilds"])
        finished = False
        if action == "pause":
            conn.execute("SELECT syncsub_pause(%s)", [id])
            time.sleep(dice.uniform(0, 0.2))
        elif action == "rebuild":
            finished = self.rebuild(id)
        else:
            with ThreadPoolExecutor() as pool:
                finished = all(list(pool.map(
                    self.rebuild, [id, id], [0, dice.uniform(0, 0.1)])))
        while not finished:
            finished = self.call("CALL syncsub_catch_up(%s)", id)

        # The next rebuild would wipe out the evidence, so look now.
        assert_folded(conn, id)
        self.happened.append(action)

    def interrupt(self, conn, dice):
        time.sleep(dice.uniform(0, 0.3))
        for pid, kind in conn.execute(VICTIMS).fetchall():
            if dice.random() < 0.4:
                conn.execute(dice.choice(["SELECT pg_cancel_backend(%s)",
                                          "SELECT pg_terminate_backend(%s)"]),
                             [pid])
                self.happened.append(f"interrupted {kind}")


def test_every_event_arrives_once_and_in_order(db, conn):
    conn.execute(SCHEMA)
    stress = Stress(db)
    roles = [[stress.write]] * WRITERS + [
        [stress.consume], [stress.interrupt],
        [stress.operate, "single"], [stress.operate, "batched"]]
    with ThreadPoolExecutor(len(roles)) as pool:
        threads = [pool.submit(stress.repeat, number, *role)
                   for number, role in enumerate(roles)]
        stress.over.wait(SECONDS)
        stress.over.set()
    for thread in threads:
        thread.result()

    stored = column(
        conn, "SELECT global_position FROM syncsub_events ORDER BY 1")
    print(len(stored), "events;", Counter(stress.happened))
    assert stored and stress.happened
    while follow(conn, stress.consumed):
        pass
    assert stress.consumed == stored
    assert column(conn, "SELECT syncsub_wait('later', NULL, '30s')") == [True]
    assert column(
        conn, "SELECT global_position FROM arrivals ORDER BY turn") == stored
    for id in "single", "batched", "later":
        assert_folded(conn, id)
    assert conn.execute("SELECT DISTINCT state, missed FROM syncsub_status"
                        ).fetchall() == [("running", 0)]


def test_a_rebuild_that_was_taken_over_stays_out(db, conn):
    """Even if its rival is cancelled, which chance seldom shows above."""
    def waiting():
        return column(conn, """
            SELECT pid FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'virtualxid'
            ORDER BY backend_start""")

    conn.execute(SCHEMA)
    rebuild = Stress(db).rebuild
    with ThreadPoolExecutor() as pool, db.connect(autocommit=False) as writer:
        write(writer, "a")
        first = pool.submit(rebuild, "single")
        wait_until(lambda: len(waiting()) == 1, 10)
        second = pool.submit(rebuild, "single")
        wait_until(lambda: len(waiting()) == 2, 10)
        conn.execute("SELECT pg_cancel_backend(%s)", [waiting()[1]])
        assert not second.result()
    assert not first.result()
    conn.execute("CALL syncsub_catch_up('single')")
    assert_folded(conn, "single")
