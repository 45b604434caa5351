"""Projections of accounts, and the writers, readers and erasers around them.

A projection has one row for each stream, which its handler updates. No key is
unique, so a handler that cannot see its row goes wrong in silence. See
support/helpers.py for longer runs and other seeds.
"""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
from psycopg import errors
from psycopg.types.json import Jsonb

from support.cluster import wait_until
from support.helpers import LEVELS, SECONDS, SEED, column

PATIENCE = 60 + SECONDS
TIMEOUT = {"options": f"-c statement_timeout={int(PATIENCE)}s"}
STREAMS = sorted(f"account-{number}" for number in range(100))
ERASURES = ["redaction", "deletion"]

# The decider notes how many events its projection had, and never overdraws.
SCHEMA = """
    CREATE FUNCTION mix(digest text, input text) RETURNS text
    RETURN md5(concat(digest, input));
    CREATE AGGREGATE digest(text) (sfunc = mix, stype = text);
    CREATE TABLE gates (stream text);
    CREATE TABLE out_of_turn (id text, stream text, version bigint, turn int);
    CREATE VIEW balances AS SELECT '' AS stream, 0 AS events, 0 AS balance,
        '' AS digest, 0::bigint AS last WHERE false;

    CREATE FUNCTION move(stream_id text, command jsonb) RETURNS jsonb
    LANGUAGE sql STABLE AS $$
        SELECT jsonb_build_object('type', 'Moved', 'data',
            command || jsonb_build_object('saw', coalesce(max(events), 0)))
        FROM balances WHERE stream = stream_id
        HAVING coalesce(max(balance), 0) + (command->'amount')::int >= 0 $$;
"""
PAST = f"""
    SELECT syncsub_execute('account-' || n, (
        SELECT jsonb_agg('{{"type": "Moved", "data": {{"amount": 1}}}}'::jsonb)
        FROM generate_series(1, CASE n WHEN 7 THEN 1200 ELSE 3 END)))
    FROM generate_series(0, {len(STREAMS) - 1}) n
"""

# The reset is slow, so that a rebuild takes many batches, and writers meet it.
# It waits for as long as its stream is in `gates`.
PROJECTION = """
    CREATE TABLE {id} (stream text, events int, balance int CHECK ({rule}),
                       digest text, last bigint, notes text, edition int);
    CREATE INDEX ON {id} (stream);
    CREATE FUNCTION reset_{id}(stream_id text) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        DELETE FROM {id} WHERE stream = stream_id;
        LOOP
            PERFORM pg_sleep(0.001);
            EXIT WHEN stream_id NOT IN (TABLE gates);
        END LOOP;
    END $$;
"""
# A row's edition is that of the oldest handler that has had a part in it.
# The next rebuild mends a wrong row, so the handler keeps the evidence apart.
HANDLER = """
    CREATE OR REPLACE FUNCTION {name}(e syncsub_event) RETURNS void
    LANGUAGE plpgsql AS $$
    DECLARE
        amount int := e.data->'amount';
        input text := concat(e.global_position, e.data);
        turn int;
    BEGIN
        UPDATE {id} SET events = events + 1, balance = balance + amount,
            digest = mix(digest, input), last = e.global_position,
            notes = concat(notes, e.data->'note'),
            edition = least(edition, {edition})
        WHERE stream = e.stream_id RETURNING events INTO turn;
        IF NOT FOUND THEN
            INSERT INTO {id} VALUES (e.stream_id, 1, amount, mix(NULL, input),
                e.global_position, e.data->'note', {edition});
        END IF;
        INSERT INTO out_of_turn
        SELECT '{id}', e.stream_id, e.stream_version, turn
        WHERE coalesce(turn, 1) <> e.stream_version;
    END $$
"""
SHOW = """
    CREATE OR REPLACE VIEW balances AS
    SELECT stream, events, balance, digest, last FROM {id}
"""

# A row must have its stream's events up to `floor`, and up to its own last.
DIFFERENCES = """
    WITH kept AS (SELECT stream, events, balance, digest, last FROM {table}),
    folded AS (
        SELECT stream_id, count(*), sum((data->'amount')::int),
            digest(concat(global_position, data) ORDER BY stream_version),
            max(global_position)
        FROM syncsub_events LEFT JOIN kept ON stream = stream_id
        WHERE global_position <= greatest(%(floor)s, last) GROUP BY 1)
    SELECT 'kept', * FROM (TABLE kept EXCEPT ALL TABLE folded) d UNION ALL
    SELECT 'folded', * FROM (TABLE folded EXCEPT ALL TABLE kept) d
    ORDER BY 2, 1 LIMIT 6
"""
BROKEN_RULES = """
    SELECT stream_id, stream_version, data, balance FROM (
        SELECT *, sum((data->'amount')::int) OVER (
            PARTITION BY stream_id ORDER BY stream_version) AS balance
        FROM syncsub_events) e
    WHERE balance < 0 OR (data->'saw')::int <> stream_version - 1 LIMIT 6
"""


class Projection:
    """Its id also names its table. A synchronous one refuses overdrafts."""

    def __init__(self, conn, id, mode="sync", required=False, replay=False,
                 **options):
        self.id, self.mode, self.required = id, mode, required
        self.handler, self.edition = f"{id}_0", 0
        with conn.transaction():
            conn.execute(PROJECTION.format(
                id=id, rule="balance >= 0" if mode == "sync" else "true"))
            self.write_handler(conn)
            self.subscribe(conn, replay=replay)
            conn.execute("SELECT syncsub_configure(%s, %s)",
                         [id, Jsonb({"reset": f"reset_{id}", **options})])

    def write_handler(self, conn):
        conn.execute(HANDLER.format(
            name=self.handler, id=self.id, edition=self.edition))

    def subscribe(self, conn, replay=False):
        conn.execute("""
            SELECT syncsub_subscribe(%s, %s::text::regproc, mode => %s,
                required => %s, replay => %s, replace => true)
        """, [self.id, self.handler, self.mode, self.required, replay])

    def change_handler(self, conn):
        """By turns, edit the function, and replace it with another."""
        self.edition += 1
        self.handler = f"{self.id}_{self.edition // 2}"
        self.write_handler(conn)
        self.subscribe(conn)

    def show(self, conn):
        conn.execute(SHOW.format(id=self.id))

    def editions(self, conn):
        return column(
            conn, f"SELECT DISTINCT edition FROM {self.id} ORDER BY 1")

    def assert_complete(self, conn):
        assert conn.execute("SELECT syncsub_wait(%s, NULL, '60s')",
                            [self.id]).fetchone() == (True,)
        assert_right(conn, self.id)


def assert_right(conn, table, floor=2 ** 63 - 1):
    assert conn.execute(DIFFERENCES.format(table=table),
                        {"floor": floor}).fetchall() == []


def assert_rules_held(conn):
    assert conn.execute(BROKEN_RULES).fetchall() == []


def assert_all_is_well(conn):
    assert conn.execute("TABLE out_of_turn").fetchall() == []
    assert conn.execute("""
        SELECT id, state, missed, problem, done FROM syncsub_status
        WHERE (state, missed) <> ('running', 0) OR problem IS NOT NULL
           OR done IS NOT NULL""").fetchall() == []


def some_stream(dice):
    return dice.choice(STREAMS)


def pick_stream(conn, dice):
    """It may be new, and is often one that a rebuild is about to take."""
    if dice.random() < 0.1:
        return f"{some_stream(dice)}-{dice.randrange(10 ** 9)}"
    ahead = [stream for last in column(conn, """
        SELECT last_stream FROM syncsub_progress WHERE last_stream IS NOT NULL
    """) for stream in [s for s in STREAMS if s > last][:10]]
    return dice.choice(ahead if ahead and dice.random() < 0.6 else STREAMS)


class Load:
    """Each role is one turn, which its thread repeats until the load ends.

    A turn may return a name for what it has done. Any error ends the load.
    """

    def __init__(self, db):
        self.db = db
        self.over = threading.Event()
        self.crashing = False
        self.happened = []
        self.pool = ThreadPoolExecutor(32)
        self.threads = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.over.set()
        self.pool.shutdown()
        print(Counter(self.happened))
        for thread in self.threads:
            thread.result()

    def add(self, role, *arguments):
        dice = random.Random(f"{SEED} {len(self.threads)}")
        self.threads.append(
            self.pool.submit(self.repeat, dice, role, *arguments))

    def add_writers(self, guarded):
        for level in [LEVELS[0], *LEVELS]:
            self.add(write, level, guarded)

    def repeat(self, dice, role, *arguments):
        try:
            with self.db.connect(**TIMEOUT) as conn:
                while not self.over.is_set():
                    self.happened.append(role(conn, dice, *arguments))
        except psycopg.OperationalError:
            if not self.crashing:
                raise
        finally:
            self.over.set()

    def run_until(self, *names, seconds=SECONDS / 2):
        """Go on for so long, and then until all of this has happened."""
        self.over.wait(seconds)
        wait_until(lambda: self.over.is_set()
                   or Counter(self.happened) >= Counter(names), PATIENCE)


def write(conn, dice, level, guarded):
    """If guarded, a required projection behind `balances` keeps the rule."""
    # One order rules out deadlocks among writers. A rebuild takes the other.
    count = dice.choice([1, 1, 2, 4])
    streams = sorted({pick_stream(conn, dice) for _ in range(count)})[::-1]
    time.sleep(dice.uniform(0, 0.01))
    try:
        with conn.transaction(force_rollback=dice.random() < 0.1):
            conn.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
            # An old snapshot lets a batch commit between it and the write.
            conn.execute("SELECT pg_sleep(%s)", [dice.choice([0, 0.02, 0.1])])
            for stream in streams:
                data = {"amount": dice.choice([2, 1, -1, -3]), "note": "n"}
                if guarded and dice.random() < 0.3:
                    conn.execute("SELECT syncsub_decide(%s, 'move', %s)",
                                 [stream, Jsonb(data)])
                else:
                    conn.execute("SELECT syncsub_execute(%s, %s)", [
                        stream, Jsonb({"type": "Moved", "data": data})])
                time.sleep(dice.choice([0, 0.01]))
    except errors.SerializationFailure:
        if level == "read committed":
            raise
        return "40001"
    except errors.CheckViolation:
        return "overdraft"
    return level


def read(conn, dice):
    assert_right(conn, "balances")
    time.sleep(dice.uniform(0, 0.03))
    return "read"


def read_behind(conn, dice, id):
    """An asynchronous projection may lag, but never goes back."""
    head, = column(conn, "SELECT syncsub_head()")
    assert conn.execute("SELECT syncsub_wait(%s, %s, '60s')",
                        [id, head]).fetchone() == (True,)
    for _ in range(5):
        assert_right(conn, id, floor=head)
        time.sleep(dice.uniform(0, 0.03))
    return "read"


def redact(conn, stream):
    conn.execute("""
        SELECT syncsub_redact(global_position,
                              jsonb_build_object('data', data - 'note'))
        FROM syncsub_read(%s) WHERE data ? 'note' LIMIT 1""", [stream])


def delete(conn, stream):
    conn.execute("SELECT syncsub_delete_stream(%s)", [stream])


def erase(conn, dice):
    time.sleep(dice.uniform(0, 0.1))
    name = dice.choice(ERASURES)
    (redact if name == "redaction" else delete)(conn, some_stream(dice))
    return name


def rebuild(conn, dice, projection):
    projection.change_handler(conn)
    reset = dice.choice(["", f", 'reset_{projection.id}'"])
    conn.execute(f"CALL syncsub_rebuild('{projection.id}'{reset})")
    assert projection.editions(conn) == [projection.edition]
    return "rebuild"
