"""Input over a limit is refused in little memory. Below the limits, ten times
the input takes about ten times the memory and the buffer accesses."""

import re
import subprocess
from pathlib import Path

import pytest

from support.cluster import AS_USER
from support.helpers import column, outcome

pytestmark = pytest.mark.slow

MB = 1024 * 1024
SCHEMA = """
    CREATE FUNCTION nothing(syncsub_event) RETURNS int RETURN 1;
    CREATE FUNCTION reset() RETURNS int RETURN 1;
    CREATE FUNCTION decider(syncsub_event[], jsonb) RETURNS jsonb RETURN $2;
    CREATE FUNCTION echo(e syncsub_event) RETURNS bigint
        RETURN syncsub_execute('echo', '{"type": "Echo"}');
    CREATE FUNCTION copies(item jsonb, n int) RETURNS jsonb
        RETURN (SELECT jsonb_agg(replace(item::text, '#', i::text)::jsonb)
                FROM generate_series(1, n) i);
    CREATE FUNCTION run(statement text) RETURNS void
        LANGUAGE plpgsql AS 'BEGIN EXECUTE statement; END';
"""


def memory(conn, field):
    status = Path(f"/proc/{conn.info.backend_pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024


def cap_memory(conn, allowance):
    """From now on the backend's allocations fail beyond the allowance."""
    subprocess.run(["prlimit", f"--pid={conn.info.backend_pid}",
                    f"--data={memory(conn, 'VmData') + allowance}"],
                   check=True, **AS_USER)


NAME = "repeat('x', 8000000)"
WRITE = "SELECT syncsub_execute('s', input) FROM given"
OVER_A_LIMIT = {
    "stream id": (NAME, "SELECT syncsub_execute(input, '[]') FROM given"),
    **{key: (f"jsonb_build_object('type', 'T', '{key}', {NAME})", WRITE)
       for key in ["type", "id", "source"]},
    "tag": (f"jsonb_build_object('type', 'T', 'tags', ARRAY[{NAME}])", WRITE),
    "tags": ("jsonb_build_object('type', 'T', 'tags',"
             " array_fill('t'::text, '{500000}'))", WRITE),
    "query items": ("""copies('{"tags": ["#"]}', 50000)""",
                    "SELECT syncsub_dcb_read(input) FROM given"),
    "events": ("""('[' || repeat('{"type":"T"},', 1000000)
                       || '{"type":"T"}]')::jsonb""", WRITE),
}


def test_limits_are_refused_under_a_memory_cap(db, conn):
    """Another backend builds the input, so that this does not count."""
    conn.execute(SCHEMA)
    for limit, (value, statement) in OVER_A_LIMIT.items():
        conn.execute(f"CREATE TABLE given AS SELECT {value} AS input")
        size, = column(conn, "SELECT octet_length(input::text) FROM given")
        with db.connect() as capped:
            cap_memory(capped, 3 * size + 8 * MB)
            assert outcome(capped.execute, statement) == "54000", limit
            assert outcome(capped.execute,
                           "SELECT length(repeat('x', 200000000))") == "53200"
        conn.execute("DROP TABLE given")
    assert column(conn, "SELECT count(*) FROM syncsub_events") == [0]


EVENTS = """copies('{"type": "T", "id": "#", "tags": ["all", "#"]}', SIZE)"""
EXECUTE = f"SELECT syncsub_execute('s', {EVENTS})"
SUBSCRIBE = "SELECT syncsub_subscribe('a', 'nothing');"
MISS = f"{SUBSCRIBE} SELECT syncsub_pause('a'); {EXECUTE}"

# The usual size, what comes before, and what is measured.
WORKLOADS = {
    "events in a call": (500, SUBSCRIBE, EXECUTE),
    "retry": (500, EXECUTE, EXECUTE),
    "calls": (500, SUBSCRIBE, """
        SELECT syncsub_execute('s', '{"type": "T"}')
        FROM generate_series(1, SIZE)"""),
    "streams": (500, SUBSCRIBE, """
        SELECT syncsub_execute(n::text, '{"type": "T"}')
        FROM generate_series(1, SIZE) n"""),
    "conditions": (200, SUBSCRIBE, """
        SELECT syncsub_dcb_execute(
            jsonb_build_object('type', 'T', 'tags', ARRAY[n::text]),
            format('[{"types": ["T"], "tags": ["%s"]}]', n)::jsonb)
        FROM generate_series(1, SIZE) n"""),
    "nested calls": (
        500, "SELECT syncsub_subscribe('a', 'echo', '{T}')", EXECUTE),
    "exclusive calls": (
        200, "SELECT syncsub_subscribe('a', 'nothing', exclusive => true)", """
        SELECT syncsub_execute('s', '{"type": "T"}')
        FROM generate_series(1, SIZE)"""),
    "payload": (5000, SUBSCRIBE, """
        SELECT syncsub_execute('s', jsonb_build_object(
            'type', 'T', 'data', string_agg(md5(n::text), '')))
        FROM generate_series(1, SIZE) n"""),
    "subscriptions": (30, """
        SELECT syncsub_subscribe(n::text, 'nothing', filter => 'id <> type')
        FROM generate_series(1, SIZE) n""",
                      """SELECT syncsub_execute('s', '{"type": "T"}')"""),
    "query items": (100, EXECUTE, """
        SELECT syncsub_dcb_read(copies('{"tags": ["all", "#"]}', SIZE))"""),
    "types in a query": (500, EXECUTE, """
        SELECT syncsub_dcb_read(jsonb_build_array(jsonb_build_object(
            'tags', '["all"]'::jsonb,
            'types', copies('"#"', SIZE) || '"T"')))"""),
    "read": (500, EXECUTE, "SELECT syncsub_read('s')"),
    "feed": (500, EXECUTE, "SELECT syncsub_read_all(0, SIZE)"),
    "decide": (500, EXECUTE,
               """SELECT syncsub_decide('s', 'decider', '{"type": "T"}')"""),
    "catch up": (500, MISS, "CALL syncsub_catch_up('a')"),
    "forget": (500, MISS, """
        SELECT syncsub_forget_missed('a', array_agg(global_position))
        FROM syncsub_missed"""),
    "delete": (500, MISS, "SELECT syncsub_delete_stream('s')"),
    "redact": (200, MISS, """
        SELECT syncsub_redact(n, '{"tags": null}')
        FROM generate_series(1, SIZE) n"""),
    "rebuild": (500, MISS, "CALL syncsub_rebuild('a', 'reset')"),
}


def measure(db, size, before, statement):
    """A new backend's buffer accesses, and how far its memory peaked."""
    with db.connect() as conn:
        conn.execute("DROP EXTENSION syncsub CASCADE; DROP SCHEMA public"
                     " CASCADE; CREATE SCHEMA public;"
                     f" CREATE EXTENSION syncsub; {SCHEMA}")
        conn.execute(before.replace("SIZE", str(size)))
    with db.connect() as conn:
        conn.execute("SELECT run('SELECT syncsub_head()')")
        start = memory(conn, "VmSize")
        (report,), = conn.execute(
            "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT run(%s)",
            [statement.replace("SIZE", str(size))]).fetchone()
        print(size, report["Execution Time"], "ms")
        plan = report["Plan"]
        return (plan["Shared Hit Blocks"] + plan["Shared Read Blocks"],
                memory(conn, "VmPeak") - start)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_ten_times_the_size(db, workload):
    size, *statements = WORKLOADS[workload]
    buffers, peak = measure(db, size, *statements)
    more_buffers, higher_peak = measure(db, 10 * size, *statements)
    print("buffers", buffers, more_buffers, "memory", peak, higher_peak)
    # Indexes get deeper and allocations double, but a square would give 100.
    assert 0 < more_buffers < 20 * buffers
    assert higher_peak < 20 * max(peak, MB // 2)
