"""A store whose projection shows any event that is lost, repeated or late.

A handler adds each position to the row of its stream. It trusts that row to be
there, so it also goes wrong if it runs before a restore has brought the row.
The table's name sorts after syncsub's, so a restore loads it after them.
"""

import re
from contextlib import contextmanager

from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb

from support.cluster import wait_until
from support.helpers import column
from support.sample import wait_for

ALERT = """
    SELECT id, state, missed, lag, lag_time, problem FROM syncsub_status
    WHERE problem IS NOT NULL OR missed > 0 OR state <> 'running'
       OR lag_time > '10s'
"""

# From the position in `gates` on, a handler waits; from that in `faults` on,
# it fails.
SCHEMA = """
    CREATE TABLE trails (subscription text, stream text, trail bigint[],
                         PRIMARY KEY (subscription, stream));
    CREATE TABLE gates (start bigint PRIMARY KEY);
    CREATE TABLE faults (start bigint PRIMARY KEY);

    CREATE FUNCTION note(name text, e syncsub_event) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        WHILE EXISTS (SELECT FROM gates WHERE start <= e.global_position) LOOP
            PERFORM pg_sleep(0.02);
        END LOOP;
        IF EXISTS (SELECT FROM faults WHERE start <= e.global_position) THEN
            RAISE 'out of order' USING ERRCODE = 'TR001';
        END IF;
        UPDATE trails SET trail = trail || e.global_position
        WHERE (subscription, stream) = (name, e.stream_id);
        IF NOT FOUND THEN
            INSERT INTO trails
            VALUES (name, e.stream_id, ARRAY[e.global_position]);
        END IF;
    END $$;
    CREATE FUNCTION note_sync(e syncsub_event) RETURNS void
        LANGUAGE sql AS $$ SELECT note('sync', e) $$;
    CREATE FUNCTION note_async(e syncsub_event) RETURNS void
        LANGUAGE sql AS $$ SELECT note('async', e) $$;
    CREATE FUNCTION reset_async() RETURNS void
        LANGUAGE sql AS $$ DELETE FROM trails WHERE subscription = 'async' $$;
    CREATE FUNCTION obey(syncsub_event[], jsonb) RETURNS jsonb RETURN $2;
"""

# The handler of a subscription with partitions, which fails at these streams.
SPLIT_SCHEMA = """
    CREATE TABLE bad_streams (stream text PRIMARY KEY);
    CREATE FUNCTION note_split(e syncsub_event) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        IF e.stream_id IN (TABLE bad_streams) THEN
            RAISE 'bad stream' USING ERRCODE = 'TR002';
        END IF;
        PERFORM note('split', e);
    END $$;
"""
SUBSCRIBE_SPLIT = """
    SELECT syncsub_subscribe('split', 'note_split', mode => 'async'),
           syncsub_configure('split', '{"partitions": 4, "max_attempts": 2}')
"""
SUBSCRIBE_PULL = "SELECT syncsub_subscribe('pull', NULL, mode => 'pull')"

# A required projection with a reset, of a type with an upcast. Its decider
# notes the total so far. The reset fails at the stream in test.stumble.
LEDGER_SCHEMA = """
    CREATE TABLE ledger (stream text PRIMARY KEY, cents bigint, notes text,
                         stale boolean DEFAULT false);
    CREATE FUNCTION enter(e syncsub_event) RETURNS void LANGUAGE sql AS $$
        INSERT INTO ledger
        VALUES (e.stream_id, (e.data->'cents')::int, concat(e.data->>'note'))
        ON CONFLICT (stream) DO UPDATE SET notes = ledger.notes
            || excluded.notes, cents = ledger.cents + excluded.cents $$;
    CREATE FUNCTION reset_ledger(stream_id text) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        ASSERT stream_id <> concat(current_setting('test.stumble', true));
        DELETE FROM ledger WHERE stream = stream_id;
    END $$;
    CREATE FUNCTION to_cents(data jsonb) RETURNS jsonb IMMUTABLE
    RETURN data || jsonb_build_object('cents', (data->'euros')::int * 100);
    CREATE FUNCTION pay(stream_id text, note jsonb) RETURNS jsonb
    LANGUAGE sql STABLE AS $$
        SELECT jsonb_build_object('type', 'Paid', 'data', jsonb_build_object(
            'euros', 1, 'note', note, 'before', coalesce(sum(cents), 0)))
        FROM ledger WHERE stream = stream_id $$;
"""
SUBSCRIBE_LEDGER = """
    SELECT syncsub_define('Paid', '$.cents > 0', 'to_cents'),
           syncsub_subscribe('ledger', 'enter', '{Paid}', required => true),
           syncsub_configure('ledger', '{"reset": "reset_ledger"}')
"""
LEDGER_STREAMS = ["a payer", "one more payer", "the last payer"]


def create(cluster, *modes, name="store"):
    database = cluster.create_database(name)
    with database.connect() as conn:
        conn.execute(SCHEMA)
        subscribe(conn, *modes)
    return database


def subscribe(conn, *modes):
    """A subscription is named for its mode."""
    for mode in modes:
        conn.execute("SELECT syncsub_subscribe(%s, %s::regproc, mode => %s)",
                     [mode, f"note_{mode}", mode])


def write(conn, stream, count=1):
    """Return the position of the last event."""
    return conn.execute(
        "SELECT syncsub_execute(%s, %s), syncsub_last_position()",
        [stream, Jsonb([{"type": "T"}] * count)]).fetchone()[1]


def write_many(conn, streams, count):
    return [write(conn, f"s{n}", count) for n in range(streams)][-1]


def pay(conn, stream, note=None):
    """Return the event's position."""
    return conn.execute(
        "SELECT global_position FROM syncsub_decide(%s, 'pay', %s)",
        [stream, Jsonb(note)]).fetchone()[0]


def assert_ledger_is_exact(conn):
    """So is every total that its decider has seen."""
    assert conn.execute("""
        SELECT stream, cents, true FROM ledger ORDER BY 1
    """).fetchall() == conn.execute("""
        SELECT stream_id, 100 * count(*),
               every((data->'before')::int = 100 * (stream_version - 1))
        FROM syncsub_events WHERE type = 'Paid' GROUP BY 1 ORDER BY 1
    """).fetchall()


def feed(conn, after=0):
    return [position for position, in conn.execute(
        "SELECT global_position FROM syncsub_read_all(%s, NULL)", [after])]


def head(conn):
    return column(conn, "SELECT syncsub_head()")[0]


def positions(conn):
    return column(
        conn, "SELECT global_position FROM syncsub_events ORDER BY 1")


def stored(conn):
    return dict(conn.execute("""
        SELECT stream_id, array_agg(global_position ORDER BY stream_version)
        FROM syncsub_events GROUP BY 1
    """).fetchall())


def delivered(conn, subscription):
    return dict(conn.execute(
        "SELECT stream, trail FROM trails WHERE subscription = %s",
        [subscription]).fetchall())


def alert(conn):
    rows = conn.cursor(row_factory=namedtuple_row).execute(ALERT)
    return {row.id: row for row in rows}


def status(conn, subscription):
    return conn.cursor(row_factory=namedtuple_row).execute(
        "SELECT * FROM syncsub_status WHERE id = %s", [subscription]
    ).fetchone()


def wait_for_problem(conn, subscription, pattern):
    """Return the alert's row. This gives up before lag_time would alert."""
    rows = {}

    def reported():
        rows.update(alert(conn))
        return subscription in rows and re.search(
            pattern, rows[subscription].problem or "")

    try:
        wait_until(reported, timeout=9)
    except TimeoutError:
        raise AssertionError(f"no {pattern!r} in {rows}") from None
    return rows[subscription]


def assert_delivered(conn, *subscriptions):
    """Each has had every stored event once, in order, and all is well."""
    wait_for(conn, *subscriptions)
    events = stored(conn)
    assert events
    for trail in events.values():
        assert trail == sorted(trail)
    for subscription in subscriptions:
        assert delivered(conn, subscription) == events
    assert alert(conn) == {}


@contextmanager
def obstacle(conn, table, start):
    """Keep a row in `gates` or `faults` meanwhile."""
    conn.execute(f"INSERT INTO {table} VALUES (%s)", [start])
    try:
        yield
    finally:
        conn.execute(f"DELETE FROM {table}")
