"""Partitioned subscriptions under failures, changes, erasure and crashes.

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
from support.helpers import SECONDS, SEED, column

SESSION = {"application_name": "stress", "connect_timeout": 60,
           "options": "-c statement_timeout=60s"}
OPTIONS = {
    "patient": {"partitions": 4},
    "strict": {"partitions": 16, "max_attempts": 2, "timeout": "200ms"},
    "skipping": {"partitions": 3, "max_attempts": 2, "timeout": "200ms"},
    "batched": {"partitions": 8, "max_attempts": 3, "timeout": "200ms"},
}
TYPES = {"Plain": 400, "Flaky": 20, "Poison": 3, "Hanging": 1}

# The types in "troubles" fail or hang, and the message quotes the event. The
# rows of "totals" are shared by streams, so partitions wait and deadlock.
SCHEMA = """
CREATE TABLE trails (id text, stream_id text, positions bigint[],
                     PRIMARY KEY (id, stream_id));
CREATE TABLE totals AS SELECT generate_series(0, 63) AS bucket, 0 AS events;
CREATE TABLE copies (global_position bigint, secret text);
CREATE TABLE forgotten (id text, global_position bigint);
CREATE TABLE erased (secret text, xact xid8 DEFAULT pg_current_xact_id());
CREATE TABLE troubles AS SELECT unnest('{Flaky,Poison,Hanging}'::text[]) type;

CREATE FUNCTION follow(sub text, e syncsub_event) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO trails
  VALUES (sub, coalesce(e.stream_id, ''), ARRAY[e.global_position])
  ON CONFLICT (id, stream_id)
  DO UPDATE SET positions = trails.positions || e.global_position;
  INSERT INTO copies VALUES (e.global_position, e.data->>0);
  IF sub = 'strict' AND e.global_position % 8 = 0 THEN
    UPDATE totals SET events = events + 1
    WHERE bucket = e.global_position % 64;
  END IF;
  IF e.type NOT IN (TABLE troubles) THEN
    RETURN;
  ELSIF e.type = 'Poison' OR e.type = 'Flaky' AND random() < 0.5 THEN
    RAISE 'cannot take %', e.data;
  ELSIF e.type = 'Hanging' AND random() < 0.5
        AND current_setting('application_name') <> 'stress' THEN
    PERFORM pg_sleep(3600);
  END IF;
END $$;

CREATE FUNCTION patient(syncsub_event) RETURNS void LANGUAGE sql
  AS $$ SELECT follow('patient', $1) $$;
CREATE FUNCTION strict(syncsub_event) RETURNS void LANGUAGE sql
  AS $$ SELECT follow('strict', $1) $$;
CREATE FUNCTION skipping(syncsub_event) RETURNS void LANGUAGE sql
  AS $$ SELECT follow('skipping', $1) $$;
CREATE FUNCTION batched(syncsub_event[]) RETURNS void LANGUAGE plpgsql
  AS $$ BEGIN PERFORM follow('batched', e) FROM unnest($1) e; END $$;

SELECT syncsub_subscribe('patient', 'patient', mode => 'async'),
       syncsub_subscribe('strict', 'strict', mode => 'async'),
       syncsub_subscribe('batched', 'batched', mode => 'async'),
       syncsub_subscribe('skipping', 'skipping', mode => 'async',
                         on_error => 'skip');

CREATE VIEW fates AS
SELECT id, unnest(positions) AS global_position, 'handled' AS fate FROM trails
UNION ALL SELECT subscription_id, global_position, reason FROM syncsub_missed
UNION ALL SELECT id, global_position, 'forgotten' FROM forgotten;

CREATE VIEW misses AS
SELECT subscription_id AS id, coalesce(stream_id, '') AS stream_id,
       global_position, type, reason
FROM syncsub_missed LEFT JOIN syncsub_events USING (global_position);
"""
FAULTS = {
    "lost or repeated": """
        SELECT id, global_position, array_agg(fate)
        FROM (SELECT s.id, e.global_position
              FROM syncsub_subscriptions s, syncsub_events e) due
        LEFT JOIN fates USING (id, global_position)
        GROUP BY 1, 2 HAVING count(fate) <> 1""",
    "out of order": """
        SELECT * FROM trails WHERE positions <> ARRAY(
            SELECT DISTINCT unnest(positions) ORDER BY 1)
          -- A catch-up checks the order of streams only.
          AND (id, stream_id) <> ('skipping', '')""",
    "overtaken": """
        SELECT * FROM misses JOIN trails USING (id, stream_id)
        WHERE global_position < ANY (positions)
          AND (id, reason) <> ('skipping', 'failed')""",
    "missed, though deleted": "SELECT * FROM misses WHERE type IS NULL",
    "committed after its erasure": """
        SELECT * FROM copies JOIN erased USING (secret)""",
}
QUOTED = """
    SELECT message FROM (
        SELECT error FROM syncsub_missed
        UNION ALL SELECT problem FROM syncsub_status) messages (message)
    WHERE substring(message FROM 'secret-[0-9a-f]+')
          IN (SELECT secret FROM erased)
"""

# Each stream's first miss that is neither a dead letter nor an import, nor
# poison that is retried for ever. Workers must get rid of these by themselves.
UNSETTLED = """
    SELECT * FROM (
        SELECT DISTINCT ON (id, stream_id) * FROM misses
        WHERE (id, reason) <> ('skipping', 'failed')
        ORDER BY id, stream_id, global_position) first
    WHERE reason NOT IN ('failed', 'imported')
      AND (id, reason, type) <> ('patient', 'retrying', 'Poison')
"""


def some_events(dice):
    types = dice.choices(list(TYPES), TYPES.values(), k=dice.randint(1, 3))
    return Jsonb([{"type": type, "data": [f"secret-{dice.getrandbits(64):x}"]}
                  for type in types])


def some_stream(dice):
    """A few streams are hot. They change, so that not all end up held."""
    return f"{int(time.monotonic()) // 2}-{dice.randrange(30)}"


class Stress:
    """Each role is one turn, which its thread repeats until time is up."""

    def __init__(self, db, crashes):
        self.db = db
        self.crashes = crashes
        self.over = threading.Event()
        self.happened = []

    def repeat(self, number, role, pause):
        dice = random.Random(f"{SEED} {number}")
        try:
            while not self.over.is_set():
                try:
                    with self.db.connect(**SESSION) as conn:
                        while not self.over.wait(dice.uniform(0, pause)):
                            self.happened.append(role(conn, dice))
                except psycopg.OperationalError as error:
                    if error.sqlstate == "40P01":
                        self.happened.append(f"deadlock in {role.__name__}")
                    elif error.sqlstate or not self.crashes:
                        raise
                    time.sleep(0.05)
        finally:
            self.over.set()

    def write(self, conn, dice):
        with conn.transaction(force_rollback=dice.random() < 0.1):
            if dice.random() < 0.03:
                conn.execute("SELECT syncsub_dcb_execute(%s)",
                             [some_events(dice)])
            else:
                conn.execute("SELECT syncsub_execute(%s, %s)",
                             [some_stream(dice), some_events(dice)])
            time.sleep(dice.uniform(0, 0.01))
        return "write"

    def import_events(self, conn, dice):
        conn.execute("SELECT syncsub_import(%s, %s)",
                     [some_stream(dice), some_events(dice)])
        return "import"

    def pause(self, conn, dice):
        id = dice.choice(list(OPTIONS))
        conn.execute("SELECT syncsub_pause(%s)", [id])
        time.sleep(dice.uniform(0, 0.2))
        conn.execute("SELECT syncsub_resume(%s)", [id])
        return "pause"

    def repartition(self, conn, dice):
        options = {"partitions": dice.choice([None, 1, 2, 3, 7, 16, 256])}
        conn.execute("SELECT syncsub_configure(%s, %s)",
                     [dice.choice(list(OPTIONS)), Jsonb(options)])
        return "repartition"

    def catch_up(self, conn, dice):
        id = dice.choice(list(OPTIONS))
        try:
            conn.execute("CALL syncsub_catch_up(%s)", [id])
        except psycopg.Error as error:
            # Without partitions, a failing event of the feed stops it. Only
            # "skip" lets events overtake, so that it is out of order.
            if error.sqlstate != "P0001" and (
                    id != "skipping" or error.sqlstate != "55000"):
                raise
            conn.execute("SELECT syncsub_resume(%s)", [id])
            return f"catch-up failed with {error.sqlstate}"
        return "catch-up"

    def forget(self, conn, dice):
        reason = dice.choice(["failed", "imported", "retrying", "held"])
        conn.execute("""
            WITH chosen AS MATERIALIZED (
                SELECT id, global_position FROM misses WHERE reason = %s
                ORDER BY random() LIMIT 1)
            INSERT INTO forgotten SELECT * FROM chosen
            WHERE syncsub_forget_missed(id, ARRAY[global_position]) = 1
        """, [reason])
        return "forget"

    def erase(self, conn, dice):
        """Aim at the events that batches are reading, or have failed on."""
        action = dice.choice(["redact", "delete"])
        targets = conn.execute(dice.choice([
            "SELECT global_position, stream_id FROM syncsub_events",
            "SELECT global_position, stream_id FROM syncsub_events"
            " WHERE type <> 'Plain'"]) + " ORDER BY 1 DESC LIMIT 5").fetchall()
        with conn.transaction():
            for position, stream in targets[:1 if action == "delete" else 5]:
                whole = action == "delete" and stream is not None
                conn.execute("""
                    INSERT INTO erased
                    SELECT data->>0 FROM syncsub_events
                    WHERE global_position = %s OR %s AND stream_id = %s
                """, [position, whole, stream])
                if whole:
                    conn.execute("SELECT syncsub_delete_stream(%s)", [stream])
                else:
                    conn.execute("SELECT syncsub_redact(%s, %s)",
                                 [position, Jsonb({"data": None})])

            # From here no batch may add a copy, so any later one is a fault.
            conn.execute("""
                DELETE FROM copies WHERE secret IN (
                    SELECT secret FROM erased
                    WHERE xact = pg_current_xact_id())
            """)
        assert column(conn, QUOTED) == []
        return action

    def interrupt(self, conn, dice):
        pids = column(conn, """SELECT pid FROM pg_stat_activity
                               WHERE backend_type LIKE 'syncsub %'""")
        if not pids:
            return "nobody to interrupt"
        action = dice.choice(["cancel", "terminate"])
        conn.execute(f"SELECT pg_{action}_backend(%s)", [dice.choice(pids)])
        return action


def assert_sound(conn):
    for fault, query in FAULTS.items():
        assert conn.execute(query).fetchall() == [], fault
    assert column(conn, QUOTED) == []


def settle(conn):
    # Pausing ends the calls that hang without a timeout.
    conn.execute("SELECT syncsub_pause(id) FROM syncsub_subscriptions")
    conn.execute("SELECT syncsub_resume(id) FROM syncsub_subscriptions")
    try:
        wait_until(lambda: column(conn, f"""
            SELECT bool_and(lag = 0) AND NOT EXISTS ({UNSETTLED})
            FROM syncsub_status""") == [True], 60 + SECONDS)
    finally:
        print(*conn.execute("TABLE syncsub_status"),
              *conn.execute(UNSETTLED), sep="\n")


@pytest.mark.slow
@pytest.mark.parametrize("crashes", [0, 3])
def test_every_event_takes_effect_once_or_is_missed(new_cluster, crashes):
    cluster = new_cluster()
    db = cluster.create_database("store")
    with db.connect() as conn:
        conn.execute(SCHEMA)
        for id, options in OPTIONS.items():
            conn.execute("SELECT syncsub_configure(%s, %s)",
                         [id, Jsonb(options)])

    stress = Stress(db, crashes)
    roles = [(stress.write, 0.03)] * 3 + [
        (stress.import_events, 0.5), (stress.pause, 1), (stress.forget, 0.1),
        (stress.repartition, 0.7), (stress.catch_up, 1.5), (stress.erase, 1.5),
        (stress.interrupt, 0.7)]
    with ThreadPoolExecutor(len(roles)) as pool:
        threads = [pool.submit(stress.repeat, number, *role)
                   for number, role in enumerate(roles)]
        try:
            for _ in range(crashes):
                stress.over.wait(2 * SECONDS / (crashes + 1))
                cluster.crash()
                cluster.start()
            stress.over.wait(2 * SECONDS / (crashes + 1))
        finally:
            stress.over.set()
    for thread in threads:
        thread.result()
    print(Counter(stress.happened))

    with db.connect(**SESSION) as conn:
        # Poison must hold up no more than its own streams.
        conn.execute("DELETE FROM troubles WHERE type <> 'Poison'")
        for id, options in OPTIONS.items():
            conn.execute("SELECT syncsub_configure(%s, %s)",
                         [id, Jsonb({**options, "timeout": None})])
        settle(conn)
        fates = dict(conn.execute(
            "SELECT fate, count(*) FROM fates GROUP BY 1").fetchall())
        print(fates)
        assert fates["handled"] > 0
        assert_sound(conn)

        # Once that is gone too, all that was held up arrives.
        conn.execute("""
            DELETE FROM troubles;
            INSERT INTO forgotten SELECT id, global_position FROM misses
            WHERE (id, reason) = ('skipping', 'failed');
            SELECT syncsub_forget_missed('skipping', ARRAY(
                SELECT global_position FROM forgotten WHERE id = 'skipping'))
        """)
        for id in OPTIONS:
            conn.execute("CALL syncsub_catch_up(%s)", [id])
        settle(conn)
        assert_sound(conn)
        assert conn.execute("TABLE syncsub_missed").fetchall() == []


def test_erasing_a_forgotten_event_clears_the_errors_of_its_write(conn):
    """Chance seldom shows this above."""
    conn.execute(SCHEMA)
    conn.execute("""
        SELECT syncsub_cancel(id) FROM syncsub_status WHERE id <> 'batched';
        SELECT syncsub_configure('batched', '{"max_attempts": 1}');
        SELECT syncsub_execute('a', '[{"type": "Poison", "data": ["secret-1"]},
                                      {"type": "Plain"}]')""")
    assert column(conn, "SELECT syncsub_wait('batched', NULL, '30s')") == [
        True]
    conn.execute("""
        SELECT syncsub_pause('batched');
        SELECT syncsub_forget_missed('batched', '{1}');
        SELECT syncsub_redact(1, '{"data": null}');
        INSERT INTO erased VALUES ('secret-1')""")
    assert column(conn, QUOTED) == []


def test_a_catch_up_does_not_return_to_what_it_skipped(conn):
    """The import makes it follow the feed, where the first event fails."""
    conn.execute("""
        CREATE TABLE seen (turn serial, global_position bigint);
        CREATE FUNCTION note(e syncsub_event) RETURNS void LANGUAGE sql AS $$
            INSERT INTO seen (global_position) VALUES (e.global_position);
            SELECT 1 / count(*) FROM seen
            WHERE e.type <> 'Early' OR global_position = 2 $$;
        SELECT syncsub_subscribe('p', 'note', mode => 'async',
                                 on_error => 'skip');
        SELECT syncsub_pause('p');
        SELECT syncsub_execute('a', '[{"type": "Early"}, {"type": "T"}]');
        SELECT syncsub_import('b', '{"type": "T"}')""")
    conn.execute("CALL syncsub_catch_up('p')")
    assert column(
        conn, "SELECT global_position FROM seen ORDER BY turn") == [2, 3]
