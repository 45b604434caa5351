"""A store that uses every feature of the release, and how it must go on.

The release fills it, so SCHEMA and HISTORY can use nothing newer. What a later
version must do with such a store belongs in assert_carries_on().
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from psycopg import sql
from psycopg.types.json import Jsonb

from support import boundaries, catalog, release
from support.cluster import wait_until
from support.helpers import IN_STORE, append, column, outcome
from support.sample import wait_for

LEVELS = ["reader", "writer", "admin"]  # each has a role of its name
ROLES = [*LEVELS, "tenant", "almighty"]

EXTENSION = """
    CREATE SCHEMA "Event Store";
    CREATE EXTENSION syncsub SCHEMA "Event Store";
    SELECT syncsub_grant('reader', 'reader'),
           syncsub_grant('writer', 'writer'), syncsub_grant('admin', 'admin');
"""

# An event's data is a number, which a handler adds to its stream's trail. So
# an event that is lost, repeated or out of order shows. A row in `faults`
# makes a handler fail at a number, and one in `gates` makes it wait there.
SCHEMA = """
    CREATE SCHEMA app;
    GRANT USAGE ON SCHEMA app TO PUBLIC;
    SET LOCAL search_path = app, "Event Store";
    CREATE TABLE trails (subscription text, stream text, trail int[],
                         PRIMARY KEY (subscription, stream));
    CREATE TABLE faults (subscription text, number int);
    CREATE TABLE gates (subscription text, number int);

    CREATE FUNCTION note(name text, e syncsub_event) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        IF (name, e.data::int) IN (TABLE faults) THEN
            RAISE '% refuses %', name, e.data;
        ELSIF (name, e.data::int) IN (TABLE gates) THEN
            PERFORM pg_advisory_xact_lock_shared(1);
        END IF;
        INSERT INTO trails
        VALUES (name, coalesce(e.stream_id, '-'), ARRAY[e.data::int])
        ON CONFLICT (subscription, stream)
        DO UPDATE SET trail = trails.trail || excluded.trail;
    END $$;
    CREATE FUNCTION note_array(events syncsub_event[]) RETURNS void
    BEGIN ATOMIC
        SELECT note('array', e) FROM unnest(events) e;
    END;
    CREATE FUNCTION reset_rebuilt() RETURNS void BEGIN ATOMIC
        DELETE FROM trails WHERE subscription = 'rebuilt';
    END;
    CREATE FUNCTION pay(history syncsub_event[], command jsonb) RETURNS jsonb
    RETURN '{"type": "Paid"}' || command;
    CREATE FUNCTION ignore(syncsub_event) RETURNS void BEGIN ATOMIC END;
    CREATE FUNCTION reset_nothing() RETURNS void BEGIN ATOMIC END;
    ALTER FUNCTION ignore OWNER TO admin;
    ALTER FUNCTION reset_nothing OWNER TO admin;

    CREATE VIEW my_events WITH (security_barrier) AS
        SELECT * FROM syncsub_events WHERE stream_id = 'a';
    CREATE VIEW my_subscriptions AS SELECT * FROM syncsub_subscriptions;
    CREATE VIEW my_models AS SELECT * FROM syncsub_models;
    CREATE VIEW my_missed AS SELECT * FROM syncsub_missed;
    CREATE VIEW my_states AS SELECT id, state, missed FROM syncsub_status;
    CREATE VIEW my_export AS
        SELECT syncsub_to_cloudevent(e) FROM syncsub_read_all() e;
    CREATE VIEW my_boundary AS
        SELECT * FROM syncsub_dcb_read('[{"tags": ["x"]}]');
    CREATE TABLE my_copies (event syncsub_event);
    CREATE FUNCTION my_status() RETURNS SETOF syncsub_status BEGIN ATOMIC
        SELECT s FROM syncsub_status s;
    END;
    CREATE FUNCTION my_history() RETURNS SETOF syncsub_event BEGIN ATOMIC
        SELECT * FROM syncsub_read('a');
    END;
    CREATE FUNCTION my_execute(events jsonb, expected bigint) RETURNS bigint
    SECURITY DEFINER RETURN syncsub_execute('a', events, expected);
    GRANT SELECT ON my_events TO tenant;

    CREATE TABLE audit (operation text, global_position bigint);
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
    AS $$ BEGIN
        INSERT INTO app.audit
        VALUES (TG_OP, coalesce(NEW.global_position, OLD.global_position));
        RETURN NULL;
    END $$;
    CREATE TRIGGER my_trigger AFTER INSERT OR UPDATE OR DELETE
        ON syncsub_events FOR EACH ROW EXECUTE FUNCTION audit();
    CREATE INDEX my_index ON syncsub_events (subject);
"""
DROP_ADDITIONS = """
    DROP TRIGGER my_trigger ON syncsub_events;
    DROP INDEX my_index;
"""
GRANT_ALL = """
    GRANT ALL ON SCHEMA "Event Store" TO almighty;
    GRANT ALL ON TYPE syncsub_event TO almighty;
    GRANT ALL ON ALL ROUTINES IN SCHEMA "Event Store" TO almighty;
    GRANT ALL ON ALL TABLES IN SCHEMA "Event Store" TO almighty;
    GRANT ALL ON ALL SEQUENCES IN SCHEMA "Event Store" TO almighty;
"""

SUBSCRIPTIONS = {
    "plain": "'{Paid}'",
    "array": "'{Paid}'",
    "filtered": "'{Paid}', $$data > '4'$$, exclusive => true",
    "required": "'{Booked}', required => true",
    "picky": "'{Paid}', on_error => 'skip'",
    "paused": "'{Paid}'",
    "stopped": "'{Paid}', model => 'reports'",
    "rebuilt": "'{Paid}'",
    "interrupted": "'{Mailed}'",
    "async": "'{Paid}', mode => 'async'",
    "deferred": "'{Paid}', mode => 'async'",
    "replayed": "'{Paid}', replay => true",
    "cancelled": "'{Paid}'",
}

# Each of these is sent again later, and must then store nothing.
REPEATABLE = [
    """SELECT syncsub_execute('b', '{"type": "Paid", "data": 2, "id": "b-1",
        "tags": ["x"], "metadata": {"k": "é"}, "subject": "s"}', 0)""",
    """SELECT syncsub_execute('b', '{"specversion": "1.0", "id": "b-2",
        "source": "/till", "type": "Paid", "data": 3, "region": "eu",
        "time": "2020-01-02T03:04:05.678901+02:00"}')""",
    """SELECT syncsub_execute('binary', '{"specversion": "1.0", "id": "1",
        "source": "/till", "type": "Scanned", "data_base64": "AAE="}')""",
    """SELECT id FROM syncsub_decide('a', 'pay', '{"data": 4}', 'first')""",
    """SELECT id FROM syncsub_dcb_decide('[{"tags": ["y"]}]', 'pay',
        '{"data": 5, "tags": ["x", "y"]}', 'second')""",
]

# A pair is a statement and the SQLSTATE that it fails with.
HISTORY = [
    """SELECT syncsub_execute('a', '{"type": "Paid", "data": 1}')""",
    "SELECT syncsub_wait('deferred', timeout => '30s')",
    "SELECT syncsub_pause('paused'), syncsub_pause('deferred')",
    "SELECT syncsub_pause('cancelled'), syncsub_stop('reports')",
    "INSERT INTO faults VALUES ('picky', 3)",
    *REPEATABLE,
    """SELECT syncsub_execute('a', '{"type": "Booked", "data": 1}')""",
    """SELECT syncsub_execute('large', jsonb_build_object('type', 'Scanned',
        'data', array_agg(md5(n::text)))) FROM generate_series(1, 2000) n""",

    """BEGIN; SELECT syncsub_execute('a', '{"type": "Paid", "data": 6}');
        PREPARE TRANSACTION 'kept'""",
    """BEGIN; SELECT syncsub_execute('b', '{"type": "Other"}');
        PREPARE TRANSACTION 'undone'""",
    "COMMIT PREPARED 'kept'",
    "ROLLBACK PREPARED 'undone'",

    """SELECT syncsub_execute('person', '{"type": "Joined", "data": "secret",
        "tags": ["secret"]}')""",
    """SELECT syncsub_redact(global_position, '{"data": null, "tags": ["x"]}')
        FROM syncsub_read('person')""",
    """SELECT syncsub_execute('deleted', '{"type": "Left", "tags": ["x"]}')""",
    "SELECT syncsub_delete_stream('deleted')",

    "INSERT INTO faults VALUES ('rebuilt', 6)",
    ("CALL syncsub_rebuild('rebuilt', 'reset_rebuilt')", "P0001"),
    """SELECT syncsub_dcb_execute('{"type": "Paid", "data": 7}')""",
    """SELECT syncsub_import('c', '{"type": "Paid", "data": 8}')""",
    """SELECT syncsub_forget_missed('stopped', array_agg(global_position))
        FROM syncsub_events WHERE data = '6'""",
    "SELECT syncsub_cancel('cancelled')",
    "INSERT INTO my_copies SELECT e FROM syncsub_read('b') e",
    "DELETE FROM faults",
]

EVERYTHING = {"a": [1, 4, 6], "b": [2, 3], "-": [5, 7], "c": [8]}
LIVE = {"a": [1, 4, 6], "b": [2, 3], "-": [5, 7]}
TRAILS = {
    "plain": LIVE, "array": LIVE, "replayed": LIVE, "async": EVERYTHING,
    "filtered": {"a": [6], "-": [5, 7]}, "picky": {**LIVE, "b": [2]},
    **dict.fromkeys(["required", "paused", "stopped", "deferred", "cancelled"],
                    {"a": [1]})}
REASONS = {"paused", "stopped", "rebuilding", "imported", "failed", "pending",
           "forgotten"}

# What the release had no use for. A number below 100 is in euros.
NEWER_FUNCTIONS = """
    CREATE FUNCTION app.reset_required(stream_id text) RETURNS void
    LANGUAGE sql AS $$
        DELETE FROM trails
        WHERE (subscription, stream) = ('required', stream_id) $$;
    CREATE FUNCTION app.book_next(stream_id text, command jsonb) RETURNS jsonb
    LANGUAGE sql STABLE AS $$
        SELECT command || jsonb_build_object(
            'data', trail[cardinality(trail)] + 1)
        FROM trails WHERE (subscription, stream) = ('required', stream_id) $$;
    CREATE FUNCTION app.to_cents(data jsonb) RETURNS jsonb IMMUTABLE
    RETURN to_jsonb(data::int * 100);
"""

# The columns of the extension's tables and of the user's tables and views.
LAYOUT = """
    SELECT relname, array_agg(attname::text ORDER BY attnum)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
    WHERE attname <> 'log_cnt' AND CASE relnamespace
        WHEN '"Event Store"'::regnamespace THEN relkind IN ('r', 'S')
        WHEN 'app'::regnamespace THEN relkind = 'r' OR relkind = 'v' AND %s END
    GROUP BY 1
"""


def connect(database):
    return database.connect(**IN_STORE)


def create_roles(cluster):
    with cluster.connect() as conn:
        for role in ROLES:
            conn.execute(f"CREATE ROLE {role}")


def create_empty(cluster, name):
    """A Database with just the installed version, and the roles' levels."""
    database = cluster.create_database(name, extension=False)
    with connect(database) as conn:
        conn.execute(EXTENSION)
    return database


def create(cluster):
    """A Database with the store, in a server that runs the release."""
    create_roles(cluster)
    database = create_empty(cluster, "store")
    with connect(database) as conn:
        assert catalog.version(conn) == release.VERSION
        conn.execute(SCHEMA)
        subscribe(conn)
        for step in HISTORY:
            if isinstance(step, str):
                conn.execute(step)
            else:
                assert outcome(conn.execute, step[0]) == step[1]
        interrupt_a_best_effort_write(database, conn)
        wait_for(conn, "async")

        found = trails(conn)
        assert found.pop("rebuilt")["a"] in ([1], [1, 4])
        assert found == TRAILS
        assert {*column(conn, "SELECT reason FROM syncsub_misses")} == REASONS
    return database


def subscribe(conn):
    conn.execute("""
        SELECT syncsub_create_model('reports'), syncsub_create_model('closed');
        SELECT syncsub_shutdown('closed');
    """)
    for name, options in SUBSCRIPTIONS.items():
        if name != "array":
            conn.execute(f"""
                CREATE FUNCTION app.note_{name}(e syncsub_event) RETURNS void
                RETURN note('{name}', e)""")
        conn.execute(
            f"SELECT syncsub_subscribe('{name}', 'note_{name}', {options})")
    wait_for(conn, "replayed")


def interrupt_a_best_effort_write(database, conn):
    with ThreadPoolExecutor() as pool, gate(database, "interrupted", 1):
        call = pool.submit(outcome, conn.execute, """
            CALL syncsub_execute_best_effort(
                'a', '{"type": "Mailed", "data": 1}')""")
        wait_until_blocked(database, conn)
        conn.cancel()
        assert call.result() == "57014"


@contextmanager
def gate(database, subscription, number):
    """Meanwhile, the subscription's handler waits when it gets this number."""
    with connect(database) as conn:
        conn.execute("SELECT pg_advisory_lock(1)")
        conn.execute("INSERT INTO gates VALUES (%s, %s)",
                     [subscription, number])
        yield
        conn.execute("DELETE FROM gates")


def wait_until_blocked(database, *sessions):
    pids = [session.info.backend_pid for session in sessions]
    with database.connect() as conn:
        wait_until(lambda: conn.execute("""
            SELECT bool_and(pg_blocking_pids(pid) <> '{}')
            FROM unnest(%s::int[]) pid
        """, [pids]).fetchone()[0])


def update(database):
    """Update in a new session, to the version that the files are for."""
    with database.connect() as conn:
        conn.execute(release.UPDATE)
        assert catalog.version(conn) != release.VERSION


def dump_as_reader(database):
    """Run pg_dump on the store, with no more rights than a reader has."""
    return database.run(
        "pg_dump", "--role=reader", "--extension=syncsub",
        '--schema="Event Store"', check=False)


def assert_reader_can_dump(database):
    dump = dump_as_reader(database)
    assert (dump.returncode, dump.stderr) == (0, "")
    assert "\tb-2\t/till\t" in dump.stdout


def trails(conn):
    return dict(conn.execute("""
        SELECT subscription, jsonb_object_agg(stream, trail) FROM trails
        GROUP BY 1
    """).fetchall())


def settings_of_a_handler(conn, names):
    """The values of these settings while the subscription plain runs."""
    with conn.transaction(force_rollback=True):
        conn.execute(sql.SQL("""
            CREATE TABLE app.settings (name text, value text);
            CREATE OR REPLACE FUNCTION app.note_plain(e syncsub_event)
            RETURNS void BEGIN ATOMIC
                INSERT INTO settings SELECT name, current_setting(name)
                FROM unnest({}::text[]) name;
            END""").format(sql.Literal(list(names))))
        assert append(conn, "settings", paid(0)) == 1
        return dict(conn.execute("TABLE settings").fetchall())


def layout(conn, views=True):
    """Take this before an update, so that contents() ignores what it adds."""
    return dict(conn.execute(LAYOUT, [views]).fetchall())


def contents(conn, layout):
    return {name: column(conn, sql.SQL(
        "SELECT ROW({})::text FROM {} ORDER BY 1"
    ).format(sql.SQL(", ").join(map(sql.Identifier, columns)),
             sql.Identifier(name))) for name, columns in layout.items()}


def paid(number):
    return {"type": "Paid", "data": number}


def assert_carries_on(conn):
    """The store does what it would have done next under the release."""
    assert_repeats_are_recognised(conn)
    assert_only_new_commands_have_fingerprints(conn)
    assert_rules_hold(conn)
    assert_untagged_events_are_known(conn)
    assert_backlogs_are_delivered(conn)
    assert_new_events_are_delivered(conn)
    assert_events_can_be_erased(conn)


def assert_can_change(conn):
    """An old subscription and its old event take all that is new."""
    def booked():
        return trails(conn).get("required")

    conn.execute(NEWER_FUNCTIONS)
    conn.execute("""
        SELECT syncsub_define('Booked', '$ >= 100', 'to_cents'),
               syncsub_configure('required', '{"reset": "reset_required"}')""")
    assert append(conn, "a", {"type": "Booked", "data": 0}) == "23514"
    assert column(conn, """
        SELECT data FROM my_history() WHERE type = 'Booked' UNION ALL
        SELECT data FROM my_events WHERE type = 'Booked'""") == [100, 1]

    assert booked() == {"a": [1]}
    conn.execute("CALL syncsub_rebuild('required')")
    conn.execute("""
        SELECT syncsub_decide('a', 'book_next', '{"type": "Booked"}')""")
    assert booked() == {"a": [100, 101]}

    conn.execute("""
        SELECT syncsub_redact(global_position, '{"data": 2}')
        FROM my_events WHERE type = 'Booked' AND data = '1'""")
    assert booked() == {"a": [200, 101]}
    conn.execute("SELECT syncsub_delete_stream('a')")
    assert booked() is None


def assert_repeats_are_recognised(conn):
    events = column(conn, "SELECT e::text FROM syncsub_events e ORDER BY 1")
    before = trails(conn)
    commands = column(conn, """
        SELECT id FROM syncsub_events WHERE data IN ('4', '5') ORDER BY data
    """)
    assert [column(conn, call)[0] for call in REPEATABLE] == [
        1, 2, 1, *commands]
    for id, source in conn.execute(
            "SELECT id, source FROM syncsub_events").fetchall():
        event = {"type": "Different", "id": id, "source": source}
        assert append(conn, "other", event) == "SY002"
    assert trails(conn) == before
    assert events == column(
        conn, "SELECT e::text FROM syncsub_events e ORDER BY 1")


def assert_only_new_commands_have_fingerprints(conn):
    def decide(stream, number, command_id):
        return outcome(lambda: conn.execute(
            "SELECT data FROM syncsub_decide(%s, 'pay', %s, %s)",
            [stream, Jsonb({"data": number}), command_id]).fetchall())

    assert decide("a", 0, "first") == [(4,)]
    assert decide("b", 4, "first") == "SY002"
    assert column(conn, """
        SELECT data FROM syncsub_dcb_decide(
            '[{"tags": ["z"]}]', 'pay', '{"data": 0}', 'second')""") == [5]
    with conn.transaction(force_rollback=True):
        assert decide("a", 9, "new") == decide("a", 9, "new") == [(9,)]
        assert decide("a", 0, "new") == "SY002"


def assert_untagged_events_are_known(conn):
    def read(type, **more):
        return outcome(boundaries.read, conn, [{"types": [type], **more}])

    for type in "Paid", "Booked", "Scanned", "Mailed":
        assert read(type) == "55000", type
    assert len(read("Paid", tags=["x"])) == 2
    assert len(read("Joined")) == 1
    assert read("Left") == []
    with conn.transaction(force_rollback=True):
        conn.execute("""
            SELECT syncsub_redact(global_position, '{"tags": ["z"]}')
            FROM syncsub_read('binary');
            SELECT syncsub_delete_stream('large')""")
        assert len(read("Scanned")) == 1


def assert_rules_hold(conn):
    assert append(conn, "a", paid(0), 4) == "SY001"
    assert column(conn, "SELECT data FROM my_boundary") == [2, 5, None]
    assert outcome(conn.execute, """
        SELECT syncsub_dcb_execute('{"type": "Other"}', '[{"tags": ["y"]}]')
    """) == "SY003"
    assert outcome(conn.execute, "SELECT syncsub_start('closed')") == "55000"
    with conn.transaction(force_rollback=True):
        conn.execute("SELECT syncsub_pause('required')")
        assert append(conn, "a", {"type": "Booked", "data": 0}) == "55000"


def assert_backlogs_are_delivered(conn):
    # The rebuild continues: beginning again would remove this row.
    conn.execute("INSERT INTO trails VALUES ('rebuilt', 'mark')")
    conn.execute("CALL syncsub_catch_up('rebuilt')")
    assert conn.execute("DELETE FROM trails WHERE stream = 'mark'").rowcount

    for name in ("paused", "stopped", "picky", "interrupted", "plain", "array",
                 "filtered", "replayed"):
        conn.execute(f"CALL syncsub_catch_up('{name}')")
    conn.execute("SELECT syncsub_start('reports'), syncsub_resume('deferred')")
    wait_for(conn, "deferred")
    assert trails(conn) == expected_trails()
    assert conn.execute("""
        SELECT id, state, missed, problem FROM my_status()
        WHERE state <> 'running' OR missed > 0 OR problem IS NOT NULL
    """).fetchall() == []


def expected_trails(*more):
    """With no backlog left, and these further numbers paid to stream a."""
    def trail(*numbers):
        return {**EVERYTHING, "a": [*numbers, *more]}
    return {
        **dict.fromkeys(SUBSCRIPTIONS, trail(1, 4, 6)),
        **dict.fromkeys(["required", "interrupted", "cancelled"], {"a": [1]}),
        "stopped": trail(1, 4),
        "filtered": {"a": [6, *more], "-": [5, 7], "c": [8]}}


def assert_new_events_are_delivered(conn):
    [last] = column(conn, "SELECT max(global_position) FROM syncsub_events")
    with conn.transaction():
        conn.execute("SET LOCAL ROLE tenant")
        conn.execute("SELECT my_execute(%s, 5)", [Jsonb([paid(9), paid(10)])])
        assert column(conn, "SELECT count(*) FROM my_events") == [7]
    wait_for(conn, "async", "deferred")
    assert trails(conn) == expected_trails(9, 10)
    feed = column(conn, f"SELECT data FROM syncsub_read_all({last})")
    assert feed == [9, 10]
    assert column(conn, "SELECT data FROM my_history()")[-2:] == [9, 10]

    conn.execute("CALL syncsub_rebuild('rebuilt', 'reset_rebuilt')")
    assert trails(conn) == expected_trails(9, 10)

    # It must not get the number, and so the misses, of the cancelled one.
    conn.execute("SELECT syncsub_subscribe('new', 'ignore')")
    assert column(conn, """
        SELECT number FROM syncsub_subscriptions WHERE id = 'new'
    """)[0] > len(SUBSCRIPTIONS)


def assert_events_can_be_erased(conn):
    assert column(conn, "SELECT syncsub_delete_stream('b')") == [2]
    assert column(conn, """
        SELECT syncsub_redact(global_position, '{"tags": null}')
        FROM syncsub_read('person')
    """) == [True]
    assert column(conn, "SELECT data FROM my_boundary") == [5]
