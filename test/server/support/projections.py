"""Projections whose rows show how they were fed, and a history to feed them.

Each Kind meets the condition under which a replay gives the live result. Its
rows change if an event is lost, repeated or out of order, or if the handler
runs under other settings, so a new one needs no expected values.

An event's data has its own name `n`, and that of its `write`. It may name a
`parent`, which is an event that comes later in the same transaction. It has
`cents`, or else `euros`, which no handler should get to see.
"""

import itertools
import time
from dataclasses import dataclass, replace

from psycopg.types.json import Jsonb

# The first value is the subscriber's; the server's default is none of them.
SETTINGS = {
    "TimeZone": ["Asia/Kathmandu", "Pacific/Kiritimati", "America/Adak"],
    "DateStyle": ["German", "SQL, DMY", "Postgres, MDY"],
    "IntervalStyle": ["iso_8601", "sql_standard", "postgres_verbose"],
    "extra_float_digits": ["-5", "0", "-10"],
    "bytea_output": ["escape", "hex"],
    "default_text_search_config": ["french", "german", "simple"],
}

SCHEMA = r"""
    CREATE TABLE mails (subscription text, global_position bigint);

    -- While a subscription is in here, it fails at one event in three.
    CREATE TABLE faults (subscription text);
    CREATE FUNCTION stumble(name text, events syncsub_event[]) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        IF EXISTS (SELECT FROM faults, unnest(events)
                   WHERE subscription = name AND global_position % 3 = 0) THEN
            RAISE 'a fault';
        END IF;
    END $$;

    CREATE FUNCTION to_cents(data jsonb) RETURNS jsonb IMMUTABLE
    RETURN data - 'euros'
        || jsonb_build_object('cents', (data->'euros')::int * 100);
    SELECT syncsub_define(type, 'exists($.cents)', 'to_cents')
    FROM unnest('{Plain, Counted, Turn}'::text[]) type;
    CREATE VIEW todays_events AS SELECT today.*
    FROM syncsub_events e, jsonb_populate_record(e::syncsub_event,
        jsonb_build_object('data', CASE WHEN data ? 'euros' AND type <> 'Call'
                                   THEN to_cents(data) ELSE data END)) today;

    -- The decider fails if its projection is not as of the stream's end.
    CREATE TABLE tallies (stream text PRIMARY KEY, events bigint);
    CREATE FUNCTION tally(e syncsub_event) RETURNS void BEGIN ATOMIC
        INSERT INTO tallies VALUES (e.stream_id, 1)
        ON CONFLICT (stream) DO UPDATE SET events = tallies.events + 1;
    END;
    SELECT syncsub_subscribe('tallies', 'tally', required => true, filter =>
        $$stream_id IS NOT NULL AND NOT data @> '{"imported": true}'$$);
    CREATE FUNCTION obey(stream_id text, command jsonb) RETURNS jsonb
    LANGUAGE plpgsql STABLE AS $$
    BEGIN
        ASSERT (SELECT count(*) FROM syncsub_read(obey.stream_id)
                WHERE NOT data @> '{"imported": true}')
            = (SELECT coalesce(sum(events), 0) FROM tallies
               WHERE stream = stream_id);
        RETURN command;
    END $$;

    -- Each of SETTINGS changes this text, and so does the data's shape.
    CREATE FUNCTION render(e syncsub_event) RETURNS text STABLE
    RETURN concat_ws(' ', e.global_position, e.time, interval '1 day 2 hours',
        pi(), '\xff'::bytea, to_tsvector('les maisons und running'),
        e.data->'cents');

    CREATE FUNCTION mail(subscription text, e syncsub_event) RETURNS void
    BEGIN ATOMIC
        INSERT INTO mails VALUES (subscription, e.global_position);
    END;

    -- An event that asks for echoes gets one, which asks for one fewer.
    CREATE FUNCTION wants_echo(subscription text, e syncsub_event)
    RETURNS boolean RETURN (e.data->'echoes')::int > 0
        AND coalesce(e.data->>'by', subscription) = subscription;
    CREATE FUNCTION echo(subscription text, e syncsub_event) RETURNS void
    BEGIN ATOMIC
        SELECT syncsub_execute(
            coalesce(e.data->>'echo_to', e.stream_id),
            jsonb_build_object('type', 'Call', 'data', jsonb_build_object(
                'n', name, 'write', name, 'by', subscription,
                'cause', e.global_position,
                'echoes', (e.data->'echoes')::int - 1)))
        FROM concat(subscription, '@', e.global_position) name
        WHERE wants_echo(subscription, e);
    END;
"""

# No key is unique, so a handler that cannot see a row fails in silence.
FOLD = """
    SELECT value INTO old FROM {table} WHERE key = KEY;
    IF FOUND THEN
        UPDATE {table} SET value = md5(old || INPUT) WHERE key = KEY;
    ELSE
        INSERT INTO {table} VALUES (KEY, INPUT);
    END IF;
"""
WHOLE_CALL = "(SELECT string_agg(render(each), ',') FROM unnest(events) each)"


def fold(key, input):
    return FOLD.replace("KEY", key).replace("INPUT", input)


@dataclass(frozen=True)
class Kind:
    """`body` gets an array `events`, or one event `e`, and fills {table}.

    The keys of the rows that come from IMPORTED streams begin as those do.
    """

    name: str
    body: str
    takes_array: bool = False
    types: list[str] | None = None
    filter: str | None = None
    exclusive: bool = False
    constraints: str = "CREATE INDEX ON {table} (key)"
    effects: tuple[str, ...] = ("mail",)  # of a first delivery only
    joins_streams: bool = False  # a row needs one from another stream

    @property
    def is_keyed_by_stream(self):
        return self.filter == IN_A_STREAM

    @property
    def takes_partitions(self):
        return not (self.exclusive or self.joins_streams)


IMPORTED = "imported-"
IN_A_STREAM = "stream_id IS NOT NULL"
DEFERRED_KEY = """
    ALTER TABLE {table} ADD PRIMARY KEY (key), ADD FOREIGN KEY (value)
        REFERENCES {table} DEFERRABLE INITIALLY DEFERRED
"""
KINDS = [
    # Each row comes from one stream.
    Kind("fold", fold("e.stream_id", "render(e)"), filter=IN_A_STREAM),
    Kind("calls", fold("events[1].stream_id", WHOLE_CALL), takes_array=True,
         types=["Plain", "Counted", "Call"], filter=IN_A_STREAM),
    Kind("echoes", fold("e.stream_id", "render(e)"), types=["Call"],
         filter=IN_A_STREAM, effects=("mail", "echo")),

    # The updates commute.
    Kind("links", "INSERT INTO {table} VALUES (e.data->>'n',"
         " e.data->>'parent');", constraints=DEFERRED_KEY, joins_streams=True),
    Kind("sizes", """
        INSERT INTO {table} AS t
        SELECT concat(substring(e.stream_id FROM '^%s'), e.time::date),
               count(*) ^ 2
        FROM unnest(events) e GROUP BY 1 ORDER BY 1
        ON CONFLICT (key)
        DO UPDATE SET value = t.value::int + excluded.value::int;
    """ % IMPORTED, takes_array=True, types=["Counted"],
         constraints="ALTER TABLE {table} ADD PRIMARY KEY (key)"),

    # One row from all streams.
    Kind("chain", fold("'all'", "render(e)"), types=["Turn"], exclusive=True),
    Kind("turns", fold("'all'", WHOLE_CALL), takes_array=True, types=["Turn"],
         exclusive=True),
]

PROJECTION = """
    CREATE TABLE {table} (key text, value text);
    CONSTRAINTS;
    CREATE FUNCTION project_{table}({parameter} {type}) RETURNS void
    LANGUAGE plpgsql AS $$ DECLARE old text; BEGIN BODY END $$;
    CREATE FUNCTION reset_{table}() RETURNS void
    LANGUAGE sql AS 'DELETE FROM {table}';
    CREATE FUNCTION forget_{table}(stream_id text) RETURNS void
    LANGUAGE sql AS 'DELETE FROM {table} WHERE key = stream_id';
"""
HANDLER = """
    CREATE FUNCTION {table}({parameter} {type}) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM project_{table}({parameter});
        IF NOT syncsub_replaying() THEN
            PERFORM {effects} FROM unnest({array}) each;
        END IF;
        IF {fallible} THEN
            PERFORM stumble('{table}', {array});
        END IF;
    END $$;
"""


def create_projection(conn, kind, table, fallible=False):
    """The table, its handler of the same name, and the two resets."""
    parameter, type, array = (
        ("events", "syncsub_event[]", "events") if kind.takes_array
        else ("e", "syncsub_event", "ARRAY[e]"))
    template = PROJECTION.replace("CONSTRAINTS", kind.constraints).replace(
        "BODY", kind.body) + HANDLER
    conn.execute(template.format(
        table=table, parameter=parameter, type=type, array=array,
        effects=", ".join(f"{name}('{table}', each)" for name in kind.effects),
        fallible=fallible))


def matching(kind):
    """A query of the stored events that the kind subscribes to."""
    types = ",".join(kind.types or [])
    conditions = [kind.filter, types and f"type = ANY ('{{{types}}}')"]
    return ("SELECT * FROM todays_events WHERE "
            + " AND ".join(filter(None, ["true", *conditions])))


def use_settings(conn, choose):
    for name, values in SETTINGS.items():
        conn.execute("SELECT set_config(%s, %s, false)",
                     [name, choose(values)])


def use_subscribers_settings(conn):
    use_settings(conn, lambda values: values[0])


def project_without_a_subscription(conn, kind, table):
    """Fill a new table by plain calls, one for each event or write."""
    create_projection(conn, kind, table)
    use_subscribers_settings(conn)
    unit, argument = (
        ("data->'write'", "array_agg(e::syncsub_event ORDER BY e)")
        if kind.takes_array else
        ("global_position", "(array_agg(e::syncsub_event))[1]"))
    conn.execute(f"""
        SELECT count(project_{table}(argument)) FROM (
            SELECT {argument} AS argument FROM ({matching(kind)}) e
            GROUP BY {unit} ORDER BY min(global_position)) calls""")


@dataclass
class Write:
    function: str
    stream: str | None
    events: list[dict]
    savepoint: bool
    undone: bool
    delay: float

    def send(self, conn):
        if self.savepoint:
            with conn.transaction(force_rollback=self.undone):
                self._call(conn)
        else:
            self._call(conn)
        time.sleep(self.delay)

    def _call(self, conn):
        if self.stream is None:
            conn.execute("SELECT syncsub_dcb_execute(%s)",
                         [Jsonb(self.events)])
        elif self.function == "decide":
            conn.execute("SELECT syncsub_decide(%s, 'obey', %s)",
                         [self.stream, Jsonb(self.events)])
        else:
            conn.execute(f"SELECT syncsub_{self.function}(%s, %s)",
                         [self.stream, Jsonb(self.events)])


@dataclass
class Transaction:
    writes: list[Write]
    undone: bool
    spans_writes: bool  # some event's parent is in a later write

    def names(self):
        """Those of the events that it leaves in the store."""
        return [event["data"]["n"] for write in self.writes
                for event in write.events if not (self.undone or write.undone)]


class Author:
    """Makes up transactions, which depend on nothing but the dice."""

    TYPES = {"Plain": 20, "Counted": 3, "Call": 2, "Turn": 2}

    def __init__(self, dice, name, streams, function="execute", types=TYPES):
        self.dice, self.streams = dice, streams
        self.function, self.types = function, types
        self.names = (f"{name}/{number}" for number in itertools.count())

    def event(self, write):
        dice = self.dice
        type, = dice.choices(list(self.types), self.types.values())
        data = {"n": next(self.names), "write": write,
                "imported": self.function == "import",
                dice.choice(["cents", "euros"]): dice.randrange(1, 100)}
        if type == "Call":
            data["echoes"] = dice.choice([0, 1, 1, 2])
            data["echo_to"] = dice.choice([None, f"echo-{dice.randrange(5)}"])
        return {"type": type, "data": data, "time": "2024-03-%02dT%02d:00:00Z"
                % (dice.randint(1, 28), dice.randrange(24))}

    def write(self):
        dice = self.dice
        name = next(self.names)
        savepoint = dice.random() < 0.3
        decides = self.function == "execute" and dice.random() < 0.25
        return Write(
            "decide" if decides else self.function, dice.choice(self.streams),
            [self.event(name) for _ in range(dice.choice([1, 1, 1, 2, 3, 6]))],
            savepoint, undone=savepoint and dice.random() < 0.4,
            delay=dice.choice([0, 0, 0.005]))

    def one_long_link(self):
        """A transaction whose first event needs its last."""
        writes = [replace(self.write(), undone=False) for _ in range(3)]
        child, parent = writes[0].events[0], writes[-1].events[-1]
        child["data"]["parent"] = parent["data"]["n"]
        return Transaction(writes, undone=False, spans_writes=True)

    def transaction(self):
        dice = self.dice
        writes = [self.write() for _ in range(dice.choice([1, 1, 2, 3]))]
        kept = [event["data"] for write in writes if not write.undone
                for event in write.events]
        spans_writes = False
        for index, child in enumerate(kept[:-1]):
            if dice.random() < 0.4:
                parent = dice.choice(kept[index + 1:])
                child["parent"] = parent["n"]
                spans_writes |= parent["write"] != child["write"]
        return Transaction(writes, dice.random() < 0.1, spans_writes)
