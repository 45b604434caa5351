"""Every argument of every routine in the catalog takes odd values.

A call returns, or fails with an SQLSTATE from the reference. A parameter of a
new type fails these tests until ODD has values for it.
"""

import itertools
import random

import pytest

from support.fuzz import DOCUMENTED, with_each_seed
from support.helpers import column, outcome

SCHEMA = """
    CREATE FUNCTION handler(syncsub_event) RETURNS int RETURN 1;
    CREATE FUNCTION effect(syncsub_event[]) RETURNS int RETURN 1;
    CREATE FUNCTION reset() RETURNS int RETURN 1;
    CREATE FUNCTION decider(syncsub_event[], jsonb) RETURNS jsonb RETURN $2;
    CREATE FUNCTION reset_stream(text) RETURNS int RETURN 1;
    CREATE FUNCTION by_id(text, jsonb) RETURNS jsonb RETURN $2;
    CREATE FUNCTION upcast(jsonb) RETURNS jsonb IMMUTABLE RETURN $1;
    CREATE FUNCTION wrong_result(syncsub_event[], jsonb) RETURNS int RETURN 1;
    CREATE FUNCTION many(syncsub_event[], jsonb) RETURNS SETOF jsonb
        LANGUAGE sql AS 'SELECT $2';
    CREATE FUNCTION rows_of(syncsub_event) RETURNS SETOF int
        LANGUAGE sql AS 'SELECT 1';
    CREATE FUNCTION spread(VARIADIC syncsub_event[]) RETURNS int RETURN 1;
    CREATE FUNCTION anything(anyelement) RETURNS int
        LANGUAGE sql AS 'SELECT 1';
    CREATE FUNCTION fired() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
    CREATE PROCEDURE called(syncsub_event) LANGUAGE sql AS 'SELECT 1';
    CREATE AGGREGATE gathered(syncsub_event)
        (sfunc = array_append, stype = syncsub_event[]);
    SELECT syncsub_subscribe('known', 'handler');
    SELECT syncsub_subscribe('later', 'handler', mode => 'async'),
           syncsub_configure('later', '{"reset": "reset_stream"}'),
           syncsub_pause('later');
    SELECT syncsub_subscribe('pulled', NULL, mode => 'pull');
    SELECT syncsub_execute('s', '[{"type": "T"}, {"type": "T"}]');
    SELECT syncsub_schedule('s', 'x', '9999-01-01', '{"type": "T"}');
    SET statement_timeout = '20s';
"""
RESUBSCRIBE = """
    SELECT syncsub_cancel('known'), syncsub_subscribe('known', 'handler')
"""
ROUTINES = """
    SELECT proname, prokind, coalesce(proargnames[:pronargs], '{}'),
           proargtypes::regtype[]::text[], pronargs - pronargdefaults
    FROM pg_proc WHERE proname LIKE 'syncsub%'
        AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
    ORDER BY 1
"""
EVENT = """'{"type": "T"}'"""
STORED = "(SELECT e::syncsub_event FROM syncsub_events e LIMIT 1)"
DELIVERY = "jsonb_populate_record(NULL::syncsub_delivery, to_jsonb({}))"

# What a call that succeeds passes: by routine and name, by name, or by type.
USUAL = {
    ("syncsub_subscribe", "id"): "'new'", "id": "'known'", "stream_id": "'s'",
    "events": EVENT, "command": EVENT, "query": "'[]'", "model": "'default'",
    ("syncsub_create_model", "model"): "'new'",
    ("syncsub_configure", "id"): "'later'", "options": "'{}'",
    "changes": """'{"data": 1}'""", "handler": "'handler'", "reset": "'reset'",
    "decider": "'decider'", "role": "'pg_monitor'", "level": "'reader'",
    "handler_schema": "'public'", "handler_name": "'handler'",
    "bigint": "1", "boolean": "false", "timestamp with time zone": "now()",
    "shape": "'$ > 0'",
    "syncsub_event": STORED, "text": "'x'", "oid": "0",
    ("syncsub_receive", "subscription"): "'pulled'",
    "syncsub_delivery": DELIVERY.format(STORED),
    "receipt": "SELECT receipt FROM syncsub_receive('pulled') LIMIT 1",
    ("syncsub_check_ddl", "command"): "NULL",
    ("syncsub_check_ddl", "event"): "'sql_drop'",
}
OPTIONS = ["partitions", "max_attempts", "timeout", "reset"]
# How PostgreSQL refuses the name of a function, as in a cast to regproc.
BAD_NAMES = "22P02", "3F000", "42601", "42602", "42883"
FUNCTIONS = [
    "handler", "effect", "reset", "reset_stream", "decider", "by_id", "upcast",
    "wrong_result", "many", "rows_of", "spread", "anything", "fired", "called",
    "gathered", "pi", "row_number", "record_out", "internal_in", "initcap",
    "jsonb_strip_nulls", "syncsub_execute", "syncsub_delete_stream",
    "suppress_redundant_updates_trigger", "plpgsql_call_handler"]
LONG_WAITS = ["'178000000 years'", "'2147483647 days'", "'2562047788 hours'"]
ODD = {
    "text": ["''", "' '", "'x'", "'''\"\\%s%n'", "repeat('é', 500)",
             "repeat('x', 1001)", "repeat('漢', 300000)", "repeat('(', 50000)",
             "'default'", "'known'", "'skip'", "'pulled'", "'pull'"],
    "bigint": ["0", "-1", "1", "2147483648", "9223372036854775807",
               "-9223372036854775808"],
    "boolean": ["true", "false"],
    "jsonb": ["'null'", "'1e1000'", "'\"\"'", "'{}'", "'[]'", "'[[]]'",
              "'[{}]'", "'[null]'", "'{\"\": null}'", "'{\"tags\": [null]}'",
              "'[{\"tags\": [\"x\"]}]'", "to_jsonb(repeat('x', 1000000))",
              "jsonb_build_object(repeat('é', 100000), 1)",
              "to_jsonb(array_fill(0, '{100000}'))",
              "repeat('[', 3000) || repeat(']', 3000)",
              "'{\"type\": \"T\", \"data\": ' || repeat('[', 3000)"
              " || repeat(']', 3000) || '}'"],
    "text[]": ["'{}'", "'{NULL}'", "'{\"\"}'", "'{T,T,NULL}'", "'{{T},{U}}'",
               "'[-5:-4]={T,U}'", "'[2147483646:2147483646]={T}'",
               "ARRAY[repeat('x', 1000000)]",
               "array_fill('T'::text, '{20000}')"],
    "bigint[]": ["'{}'", "'{NULL}'", "'{{1},{2}}'", "'[-5:-4]={1,1}'",
                 "'{-9223372036854775808,9223372036854775807}'",
                 "array_fill(1, '{100000}')"],
    "interval": ["'0'", "'-1 s'", "'1 us'", "'1 month -30 days'",
                 "'-178000000 years'", *LONG_WAITS],
    "timestamp with time zone": [
        "'infinity'", "'-infinity'", "'4713-01-01 BC'", "'294276-12-31'"],
    "regproc": ["0", "1", "4294967295", *(f"'{name}'" for name in FUNCTIONS)],
    "jsonpath": ["'$'", "'true'", "'null'", "'$.a == $missing'", "'1 / 0 > 0'",
                 "'strict $.a.b[9] > 0'", "'($ > 0).type()'", "'exists($.**)'",
                 "'$.datetime() > $.datetime()'", "'$ like_regex \"(a*)*b\"'",
                 "'$ == \"' || repeat('x', 1000000) || '\"'",
                 "repeat('!(', 1000) || '$ > 0' || repeat(')', 1000)"],
    "oid": ["0", "1", "1259", "4294967295"],
    "pg_ddl_command": [],
    "regrole": ["0", "4294967295", "'postgres'", "'pg_database_owner'"],
    "syncsub_event": ["'(,,,,,,,,,,,)'", *(
        f"jsonb_populate_record({STORED}, '{{{change}}}')" for change in [
            *(f'"{key}": null' for key in [
                "global_position", "stream_id", "stream_version", "type",
                "tags", "id", "source", "time", "recorded_at"]),
            '"metadata": 1', '"metadata": [1]', '"source": ""',
            '"time": "infinity"', '"time": "4713-01-01 BC"',
            '"tags": [null]', '"tags": [["a"], ["b"]]'])],
}
ODD["syncsub_delivery"] = [DELIVERY.format(f"{event}::syncsub_event")
                           for event in ODD["syncsub_event"]]


class Routine:
    def __init__(self, conn, name, kind, parameters, types, required):
        self.conn, self.name, self.kind = conn, name, kind
        self.types = dict(zip(parameters, types, strict=True))
        self.usual = {
            p: USUAL.get((name, p)) or USUAL.get(p) or USUAL[self.types[p]]
            for p in parameters[:required]}
        if "timeout" in parameters:
            self.usual["timeout"] = "'0'"
        if "reset" in parameters:
            self.usual["reset"] = USUAL["reset"]

    def odd(self, parameter):
        return ["NULL", *ODD[self.types[parameter]]]

    def call(self, **changes):
        """The statement, and its SQLSTATE or None. Only procedures commit."""
        arguments = ", ".join(
            f'"{parameter}" => ({value})::{self.types[parameter]}'
            for parameter, value in {**self.usual, **changes}.items())
        if self.kind == "p":
            statement = f"CALL {self.name}({arguments})"
            result = outcome(self.conn.execute, statement)
            self.conn.execute(RESUBSCRIBE)
        else:
            statement = f"SELECT {self.name}({arguments})"
            with self.conn.transaction(force_rollback=True):
                if changes.get("timeout") in LONG_WAITS:
                    self.conn.execute("SET LOCAL statement_timeout = 200")
                result = outcome(self.conn.execute, statement)
        assert not self.conn.broken, statement
        return statement, result if isinstance(result, str) else None

    def faults(self, **changes):
        statement, state = self.call(**changes)
        waited = state == "57014" and changes.get("timeout") in LONG_WAITS
        fine = state is None or state in DOCUMENTED or waited
        return [] if fine else [f"{state}: {statement}"]


@pytest.fixture
def routines(conn):
    conn.execute(SCHEMA)
    found = [Routine(conn, *row) for row in conn.execute(ROUTINES)]
    assert len(found) > 25
    yield found
    assert column(conn, """
        SELECT stream_id FROM syncsub_events GROUP BY 1
        HAVING max(stream_version) <> count(*)""") == []


def test_each_argument_alone(routines):
    faults = []
    for routine in routines:
        statement, state = routine.call()
        assert state is None, statement
        for parameter in routine.types:
            for value in routine.odd(parameter):
                faults += routine.faults(**{parameter: value})
    assert not faults, "\n".join(faults)


@with_each_seed
def test_several_arguments_at_once(routines, seed):
    rng = random.Random(seed)
    faults = []
    for routine in rng.choices(
            routines, [len(r.types) ** 2 for r in routines], k=200):
        faults += routine.faults(**{
            parameter: rng.choice(routine.odd(parameter))
            for parameter in routine.types if rng.random() < 0.4})
    assert not faults, "\n".join(faults)


def test_each_option_takes_odd_values(routines):
    configure, = (r for r in routines if r.name == "syncsub_configure")
    values = [*(f"({value})::jsonb" for value in ODD["jsonb"]), "0.5",
              *ODD["boolean"], *ODD["bigint"], *ODD["text"], *ODD["interval"],
              *ODD["regproc"], "'reset_stream(text)'", "'reset_stream(no)'",
              "'a.b.c.d'", "'nowhere.f'", "'f('"]
    faults = []
    for key, value in itertools.product(OPTIONS, values):
        for id in "'later'", "'pulled'":
            faults += [fault for fault in configure.faults(
                id=id, options=f"jsonb_build_object('{key}', {value})")
                if not (key == "reset" and fault.startswith(BAD_NAMES))]
    assert not faults, "\n".join(faults)


def test_each_odd_shape_meets_odd_data(routines):
    define, execute, read = (
        next(r for r in routines if r.name == f"syncsub_{name}")
        for name in ["define", "execute", "read"])
    faults = []
    for shape in ODD["jsonpath"]:
        with define.conn.transaction(force_rollback=True):
            statement, state = define.call(
                type="'T'", shape=shape, upcast="'upcast'")
            if state is not None:
                continue
            define.conn.execute(statement)
            for data in ODD["jsonb"]:
                faults += execute.faults(events=(
                    f"jsonb_build_object('type', 'T', 'data', ({data})::jsonb)"
                ))
            faults += read.faults()
    assert not faults, "\n".join(faults)


def test_each_part_of_a_receipt_takes_odd_values(conn):
    conn.execute(SCHEMA)
    receipt = column(conn, "SELECT receipt FROM syncsub_receive('pulled')")[0]
    parts = receipt.split("-")
    values = ["", " 1", "+1", "01", "x", "2", "255", "256", "9" * 30,
              *ODD["bigint"]]
    for index, value in itertools.product(range(len(parts)), values):
        odd = "-".join([*parts[:index], value, *parts[index + 1:]])
        for call in "syncsub_ack(%s)", "syncsub_nack(%s, 1, 'failed')":
            assert odd == receipt or outcome(
                conn.execute, f"SELECT {call}", [odd]
            ) in ("22023", "SY005"), odd
    conn.execute("SELECT syncsub_ack(%s)", [receipt])


def test_trigger_functions_refuse_a_plain_call(conn):
    names = column(conn, """
        SELECT proname FROM pg_proc WHERE proname LIKE 'syncsub%'
        AND prorettype IN ('trigger'::regtype, 'event_trigger'::regtype)""")
    assert names
    for name in names:
        assert outcome(conn.execute, f"SELECT {name}()") in (
            "39P01", "39P03", "0A000"), name  # as PostgreSQL's own do


def test_reads_with_extreme_bounds(conn):
    conn.execute(SCHEMA)
    bounds = [None, 0, 1, 2, 2**31, 2**32 + 1, 2**63 - 1]
    for after, count in itertools.product(bounds, bounds):
        assert [version for version, in conn.execute(
            "SELECT stream_version FROM syncsub_read('s', %s, %s)",
            [after, count])] == [1, 2][after:][:count], (after, count)
