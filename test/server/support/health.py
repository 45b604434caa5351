"""A small store, and a check that all of it gives the right results."""

import itertools

import psycopg

from support.helpers import column

STORE = """
    CREATE SCHEMA "Event Store";
    CREATE SCHEMA app;
    CREATE EXTENSION syncsub SCHEMA "Event Store";
    CREATE TABLE app.claims (name jsonb PRIMARY KEY);
    CREATE TABLE app.seen (subscription text, stream text, version bigint);
    CREATE TABLE app.mine (number bigint PRIMARY KEY);
    CREATE FUNCTION app.claim(e syncsub_event) RETURNS void LANGUAGE sql
        AS 'INSERT INTO claims VALUES (e.data)';
    CREATE FUNCTION app.late(e syncsub_event) RETURNS void LANGUAGE sql AS
        $$INSERT INTO seen VALUES ('late', e.stream_id, e.stream_version)$$;
    CREATE FUNCTION app.async(e syncsub_event) RETURNS void LANGUAGE sql AS
        $$INSERT INTO seen VALUES ('async', e.stream_id, e.stream_version)$$;
    CREATE FUNCTION app.fail(e syncsub_event) RETURNS void LANGUAGE plpgsql
        AS $$BEGIN RAISE 'not this one'; END$$;
    CREATE FUNCTION app.forget() RETURNS void LANGUAGE sql
        AS $$DELETE FROM seen WHERE subscription = 'late'$$;
    CREATE FUNCTION app.obey(syncsub_event[], jsonb) RETURNS jsonb RETURN $2;
    CREATE FUNCTION app.forget_stream(text) RETURNS void LANGUAGE sql
        AS $$DELETE FROM seen WHERE (subscription, stream) = ('late', $1)$$;
    CREATE FUNCTION app.to_cents(jsonb) RETURNS jsonb IMMUTABLE
        RETURN jsonb_build_object('cents', ($1->'euros')::int * 100);
    CREATE FUNCTION app.heed(text, jsonb) RETURNS jsonb RETURN $2;
    CREATE FUNCTION app.pass() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RETURN NULL; END';
    SELECT syncsub_create_model('reports');
    SELECT syncsub_subscribe('claims', 'claim', '{Claimed}', required => true,
                             exclusive => true),
           syncsub_subscribe('late', 'late', '{Noted}', model => 'reports'),
           syncsub_subscribe('picky', 'fail', filter => $$type = 'Odd'$$,
                             on_error => 'skip'),
           syncsub_subscribe('async', 'async', '{Noted}', mode => 'async'),
           syncsub_pause('async'),
           syncsub_configure('late', '{"reset": "forget_stream"}'),
           syncsub_define('Priced', '$.cents > 0', 'to_cents');
    SELECT syncsub_execute('first', '[{"type": "Claimed", "data": "taken",
        "id": "given", "tags": ["first"]}, {"type": "Odd"}]');
    SELECT syncsub_decide('second', 'obey', '{"type": "Plain"}', 'command');
"""

# Statements with their results or SQLSTATEs. An @ becomes a name that is new
# in each run.
CLAIM = """syncsub_execute('@', '{"type": "Claimed", "data": "%s"}')"""
NOTE = """syncsub_execute('@', '[{"type": "Noted", "id": "@", "tags": ["@"]},
                                 {"type": "Noted", "id": "@+"}]', 1)"""
UNIQUE = """syncsub_dcb_execute('{"type": "Named", "tags": ["name:@"]}',
                                '[{"tags": ["name:@"]}]') > 0"""
DECIDE = """stream_version
            FROM syncsub_decide('@', 'obey', '{"type": "%s"}', '@')"""
PRICE = """data->'cents' FROM syncsub_decide(
               '@ priced', 'heed', '{"type": "%s", "data": {"euros": %d}}')"""
MISSES = """array_agg(reason ORDER BY global_position) FROM syncsub_missed
            JOIN syncsub_read('@') USING (global_position)"""
IN_ANY_TRANSACTION = [
    (CLAIM % "taken", "23505"),
    (CLAIM % "@", 1),
    ("syncsub_pause('claims')", True),
    (CLAIM % "other", "55000"),
    ("syncsub_resume('claims')", True),
    ("syncsub_stop('reports')", True),
    (NOTE, 3),
    (NOTE, 3),
    ("""syncsub_execute('@', '{"type": "T"}', 2)""", "SY001"),
    ("""syncsub_execute('@', '{"type": "T", "id": "given"}')""", "SY002"),
    (UNIQUE, True),
    (UNIQUE, "SY003"),
    ("""count(*) FROM syncsub_dcb_read('[{"tags": ["@"]}]')""", 1),
    ("""count(*) FROM syncsub_dcb_read('[{"types": ["Odd"]}]')""", "55000"),
    (DECIDE % "Odd", 4),
    (DECIDE % "Odd", 4),
    (DECIDE % "Even", "SY002"),
    (PRICE % ("Priced", 0), "23514"),
    (PRICE % ("Priced", 2), 200),
    ("data->'cents' FROM syncsub_read('@ priced')", 200),
    ("syncsub_define('@', '$.euros > 1')", ""),
    (PRICE % ("@", 1), "23514"),
    ("syncsub_define('@', NULL)", ""),
    (PRICE % ("@", 1), None),
    ("""syncsub_schedule('@', 'k', '9999-01-01', '{"type": "Rang"}')""", ""),
    ("array_agg(key) FROM syncsub_timers WHERE stream_id = '@'", ["k"]),
    ("syncsub_unschedule('@')", 1),
    ("stream_id FROM syncsub_lookup('given')", "first"),
    (MISSES, ["stopped", "stopped", "failed"]),
    ("""ARRAY[state, missed::text, problem] FROM syncsub_status
        WHERE id = 'late'""", ["stopped", "2", None]),
    ("state FROM syncsub_models WHERE model = 'reports'", "stopped"),
    ("syncsub_start('reports')", True),
    ("""syncsub_execute('@', jsonb_build_object('type', 'Large', 'data',
            (SELECT jsonb_agg(md5(n::text)) FROM generate_series(1, 600) n)))
     """, 5),
    ("""array_agg(syncsub_to_cloudevent(e)->>'type') FROM syncsub_read('@') e
     """, ["Claimed", "Noted", "Noted", "Odd", "Large"]),
    ("array_agg(type) FROM syncsub_read_all(0, 2)", ["Claimed", "Odd"]),
    ("""count(syncsub_to_cloudevent(e)) FROM syncsub_events e
        WHERE stream_id = '@'""", 5),
    ("syncsub_subscribe('@', 'async', mode => 'async', model => 'reports')",
     ""),
    ("syncsub_cancel('@')", True),
    ("syncsub_subscribe('@', NULL, mode => 'pull', replay => true)", ""),
    ("syncsub_pause('@')", True),
    ("count(*) FROM syncsub_receive('@')", 0),
    ("syncsub_resume('@')", True),
    ("""syncsub_to_cloudevent(d)->>'type'
        FROM syncsub_receive('@', 1) d, syncsub_ack(receipt)""", "Claimed"),
    ("""type FROM syncsub_receive('@', 1),
                  syncsub_nack(receipt, global_position, 'no')""", "Odd"),
    ("syncsub_cancel('@')", True),
]
BETWEEN_TRANSACTIONS = [
    ("CALL syncsub_catch_up('late')", None),
    ("""CALL syncsub_execute_best_effort('@', '{"type": "Noted"}')""", 6),
    ("array_agg(version) FROM seen WHERE stream = '@'", [2, 3, 6]),
    ("CALL syncsub_rebuild('late', 'forget')", None),
    ("CALL syncsub_rebuild('late')", None),
    ("syncsub_resume('async')", True),
    ("syncsub_wait('async', timeout => '20s')", True),
    ("syncsub_pause('async')", True),
    ("""array_agg(version ORDER BY subscription, version) FROM seen
        WHERE stream = '@'""", [2, 3, 6, 2, 3, 6]),
]
ERASURE = [
    ("""syncsub_redact(global_position, '{"tags": ["new:@"]}')
        FROM syncsub_read('@', 1, 1)""", True),
    ("""count(*) FROM syncsub_dcb_read('[{"tags": ["@"]}]')""", 0),
    ("""count(*) FROM syncsub_dcb_read('[{"tags": ["new:@"]}]')""", 1),
    ("syncsub_delete_stream('@') > 4", True),
    ("syncsub_stream_version('@')", 0),
    ("count(*) FROM seen WHERE (subscription, stream) = ('late', '@')", 0),
    ("array_agg(subscription_id) FROM syncsub_missed", ["picky"]),
    ("DELETE FROM syncsub_subscriptions", "55000"),
    ("UPDATE syncsub_subscriptions SET required = false", "55000"),
    ("DELETE FROM syncsub_events", "55000"),
]

FAILURES = "23505", "23514", "55000", "SY001", "SY002", "SY003"

runs = itertools.count()


def reports_damage(error):
    return "is not as extension syncsub created it" in str(error)


def result_of(conn, statement):
    if not statement.startswith(("CALL", "DELETE", "UPDATE")):
        statement = "SELECT " + statement
    cursor = conn.execute(statement)
    return cursor.fetchone()[0] if cursor.description else None


def check(conn):
    """Raise the server's unexpected error, or fail at a wrong result.

    Inside a transaction, this leaves out what needs commits.
    """
    idle = conn.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    name = f"run-{next(runs)}"
    for statement, expected in [*IN_ANY_TRANSACTION,
                                *(BETWEEN_TRANSACTIONS if idle else []),
                                *ERASURE]:
        statement = statement.replace("@", name)
        if expected not in FAILURES:
            assert result_of(conn, statement) == expected, statement
            continue
        try:
            with conn.transaction():
                result_of(conn, statement)
        except psycopg.Error as error:
            if error.sqlstate != expected or reports_damage(error):
                raise
        else:
            raise AssertionError(f"no {expected} from {statement}")


def install(conn):
    """Make the store anew. The connection needs helpers.IN_STORE."""
    conn.execute('DROP SCHEMA IF EXISTS "Event Store", app CASCADE')
    conn.execute(STORE)


def tables(conn):
    return column(conn, """
        SELECT oid::regclass::text FROM pg_class
        WHERE relkind = 'r' AND relname ^@ 'syncsub_' ORDER BY 1""")
