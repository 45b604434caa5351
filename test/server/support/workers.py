"""Watching the pool of workers, and handlers that keep them busy.

A wait or a look at the status calls a worker. Here only wait() and problem()
do that.
"""

from support.cluster import wait_until
from support.helpers import column

PATIENCE = {"options": "-c statement_timeout=30s"}

# Bodies of handlers. Each of these is in "PgSleep" for as long as it hangs.
HANG = "PERFORM pg_sleep(3600)"
HANG_ON = """
    LOOP
        BEGIN
            PERFORM pg_sleep(3600);
        EXCEPTION WHEN query_canceled THEN
        END;
    END LOOP"""
NOTE = "INSERT INTO seen VALUES (e.global_position)"
SEEN = "CREATE TABLE seen (global_position bigint);"


def value(conn, query, *arguments):
    return conn.execute(query, arguments or None).fetchone()[0]


def subscribe(conn, name, body, options=""):
    """Make a handler of the type T, and a subscription of the same name."""
    conn.execute(f"""
        CREATE FUNCTION {name}(e syncsub_event) RETURNS void
        LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
        SELECT syncsub_subscribe('{name}', '{name}', '{{T}}' {options})""")


def subscribe_async(conn, name, body, options="{}"):
    with conn.transaction():
        subscribe(conn, name, body, ", mode => 'async'")
        conn.execute("SELECT syncsub_configure(%s, %s)", [name, options])


def wait(conn, id, timeout="30s"):
    return value(conn, "SELECT syncsub_wait(%s, NULL, %s)", id, timeout)


def problem(conn, id):
    return value(conn, "SELECT problem FROM syncsub_status WHERE id = %s", id)


def workers(conn):
    """The pids of this database's workers."""
    return column(conn, """
        SELECT pid FROM pg_stat_activity
        WHERE backend_type = 'syncsub worker' AND datname = current_database()
    """)


def sleepers(conn):
    """The pids of those whose handler sleeps."""
    return column(conn, """
        SELECT pid FROM pg_stat_activity
        WHERE backend_type = 'syncsub worker' AND datname = current_database()
          AND wait_event = 'PgSleep'""")


def await_sleeper(conn):
    found = []
    wait_until(lambda: found.extend(sleepers(conn)) or found)
    return found[0]


def processes(conn):
    """How many workers and launchers the whole server has."""
    return conn.execute("""
        SELECT count(*) FILTER (WHERE backend_type = 'syncsub worker'),
               count(*) FILTER (WHERE backend_type = 'syncsub launcher')
        FROM pg_stat_activity""").fetchone()


def await_seen(conn, count):
    """Wait until the table "seen" has so many positions, each of them once."""
    wait_until(lambda: value(conn, "SELECT count(*) FROM seen") >= count)
    assert conn.execute("SELECT count(*), count(DISTINCT global_position)"
                        " FROM seen").fetchone() == (count, count)
