"""A backend's memory does not grow with the number of calls."""

import pytest

from support.helpers import column

# Measures inside the loop's own statement and transaction. The first reading
# only warms the caches that measuring uses.
GROWTH = """
    CREATE FUNCTION used() RETURNS numeric LANGUAGE sql AS
        'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';
    CREATE PROCEDURE growth(calls int, INOUT bytes numeric = NULL)
    LANGUAGE plpgsql AS $$
    DECLARE
        readings numeric[];
    BEGIN
        FOR i IN 1..calls LOOP
            %s;
            IF mod(i, calls / 10) = 0 THEN readings := readings || used();
            END IF;
        END LOOP;
        bytes := readings[10] - readings[2];
    END $$;
    CREATE SEQUENCE handled;
    CREATE FUNCTION tick(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM nextval('handled');
        IF e.type = 'Bad' THEN RAISE 'refused'; END IF;
    END $$;
    CREATE FUNCTION obey(syncsub_event[], jsonb) RETURNS jsonb RETURN $2;
    SELECT syncsub_subscribe('ticks', 'tick', filter => $$type <> 'Other'$$);
    SELECT syncsub_execute('s', '{"type": "Other", "id": "taken"}');
"""
SLACK = 64 * 1024


def sizes(full):
    return pytest.mark.parametrize(
        "calls", [full // 20, pytest.param(full, marks=pytest.mark.slow)])


def growth(conn, calls, step):
    conn.execute(GROWTH % step)
    return conn.execute("CALL growth(%s)", [calls]).fetchone()[0]


def handled(conn):
    return column(conn, "SELECT nextval('handled') - 1")[0]


@sizes(1_000_000)
def test_calls_in_one_transaction(conn, calls):
    assert growth(conn, calls, """
        PERFORM syncsub_execute('s' || i % 1000, '{"type": "T"}')
    """) < SLACK
    assert handled(conn) == calls


def test_other_kinds_of_call_in_one_transaction(conn):
    assert growth(conn, 5000, """
        PERFORM syncsub_execute('a', jsonb_build_object(
            'type', 'T', 'id', 'id' || i, 'tags', '["t"]'::jsonb));
        PERFORM syncsub_import('b', '{"type": "T"}');
        PERFORM syncsub_decide('c' || i, 'obey', '{"type": "T"}');
        PERFORM syncsub_dcb_execute('{"type": "T"}', '[{"tags": ["u"]}]');
        PERFORM syncsub_read('a', 0, 2), syncsub_read_all(0, 2),
                syncsub_dcb_read('[{"tags": ["t"]}]', 0, 2)
    """) < SLACK
    assert handled(conn) == 3 * 5000


@sizes(100_000)
def test_failing_calls(conn, calls):
    assert growth(conn, calls, """
        DECLARE
            version bigint;
        BEGIN
            version := CASE i % 4
                WHEN 0 THEN syncsub_execute('s', '{"type": "Bad"}')
                WHEN 1 THEN syncsub_execute('s', '{"type": "T"}', 7)
                WHEN 2 THEN syncsub_execute('s', '{"Type": "T"}')
                ELSE syncsub_execute('s', '{"type": "T", "id": "taken"}') END;
            RAISE assert_failure;
        EXCEPTION WHEN raise_exception OR invalid_parameter_value
            OR SQLSTATE 'SY001' OR SQLSTATE 'SY002' THEN
        END
    """) < SLACK
    assert handled(conn) == calls / 4


@sizes(10_000)
def test_subscribing_and_cancelling(conn, calls):
    # The client commits: in a procedure, PostgreSQL itself keeps a few bytes
    # for each COMMIT that follows a write.
    conn.execute(GROWTH % "NULL")
    readings = []
    for i in range(1, calls + 1):
        conn.execute("SELECT syncsub_subscribe(%s, 'tick', '{Other}', %s)",
                     [f"s{i}", f"stream_version > {i}"])
        conn.execute("""SELECT syncsub_execute('s', '{"type": "Other"}')""")
        conn.execute("SELECT syncsub_cancel(%s)", [f"s{i}"])
        if i % (calls // 10) == 0:
            readings += column(conn, "SELECT used()")
    assert readings[-1] - readings[1] < SLACK
    assert handled(conn) == calls
