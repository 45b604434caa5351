"""A store with some of everything, and what every copy of it must satisfy."""

from psycopg import sql

from support.cluster import wait_until
from support.helpers import IN_STORE, append, column, outcome

ROLES = ["sample_reader", "sample_writer", "sample_admin"]
SUBSCRIPTIONS = ["filtered", "picky", "paused", "stopped", "async", "deferred"]

# It fails at the numbers in `faults`, and at an event that comes too late.
SPLIT_HANDLER = """
    CREATE TABLE app.faults (number int PRIMARY KEY);
    CREATE FUNCTION app.note_split(e syncsub_event) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        IF e.data::int IN (TABLE faults) THEN
            RAISE 'not %', e.data USING ERRCODE = 'SA001';
        END IF;
        ASSERT NOT EXISTS (
            SELECT FROM seen JOIN syncsub_events USING (global_position)
            WHERE subscription = 'split' AND stream_id = e.stream_id
              AND stream_version > e.stream_version);
        INSERT INTO seen VALUES ('split', e.global_position, e.data::int);
    END $$
"""
HANDLER = """
    CREATE FUNCTION {}(e syncsub_event) RETURNS void LANGUAGE sql
        AS $$ INSERT INTO seen
              VALUES ({}, e.global_position, e.data::int, e.stream_id) $$
"""
FUNCTIONS = """
    CREATE FUNCTION app.reset_rebuilt(stream_id text) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
        ASSERT stream_id <> 'b' OR NOT EXISTS (TABLE faults);
        DELETE FROM seen WHERE (subscription, stream) = ('rebuilt', stream_id);
    END $$;
    CREATE FUNCTION app.as_number(data jsonb) RETURNS jsonb IMMUTABLE
    RETURN CASE WHEN data->>0 ~ '^[0-9]+$' THEN (data->>0)::jsonb END;
    CREATE FUNCTION app.sum_up(stream_id text, command jsonb) RETURNS jsonb
    LANGUAGE sql STABLE AS $$
        SELECT command || jsonb_build_object('data', sum(number)) FROM seen
        WHERE (subscription, stream) = ('rebuilt', stream_id) $$;
"""
DEFINE = """SELECT syncsub_define('T', '$.type() == "number"', 'as_number')"""

# Each T has a number of its own as its data, which the handlers note down.
# The first has it as a string, which they can take only from the upcast.
HISTORY = """
    SELECT syncsub_create_model('reports'), syncsub_create_model('closed');
    SELECT syncsub_shutdown('closed');
    SELECT syncsub_subscribe('filtered', 'note_filtered', '{T}',
                             $$data > '0'$$, exclusive => true);
    SELECT syncsub_subscribe('picky', 'note_picky', '{T}', on_error => 'skip');
    SELECT syncsub_subscribe('paused', 'note_paused', '{T}');
    SELECT syncsub_subscribe('stopped', 'note_stopped', '{T}',
                             model => 'reports');
    SELECT syncsub_subscribe('async', 'note_async', '{T}', mode => 'async');
    SELECT syncsub_subscribe('deferred', 'note_deferred', '{T}',
                             mode => 'async');
    SELECT syncsub_subscribe('split', 'note_split', '{T}', mode => 'async'),
        syncsub_configure('split', '{"partitions": 4, "max_attempts": 1}');
    INSERT INTO faults VALUES (2);
    SELECT syncsub_subscribe('pull', NULL, '{T}', mode => 'pull'),
        syncsub_configure('pull', '{"max_attempts": 1}');
    SELECT syncsub_subscribe('gone', 'note_new'), syncsub_pause('gone');
    SELECT syncsub_execute('a', '[{"type": "T", "data": "1"}, {"type": "U",
        "id": "given", "source": "shop", "subject": "s", "tags": ["x"],
        "data": null, "metadata": {"k": "é"},
        "time": "2020-01-02T03:04:05.678901+02:00"}]');
    SELECT syncsub_wait('deferred', timeout => '30s');
    SELECT syncsub_pause('paused'), syncsub_pause('deferred');
    SELECT syncsub_stop('reports');
    BEGIN;
    SELECT syncsub_execute('a', '{"type": "Undone"}');
    ROLLBACK;
    SELECT syncsub_execute('b', '{"type": "T", "data": 2, "id": "b-1"}');
    SELECT syncsub_execute('b', '{"type": "T", "data": -3}');
    SELECT syncsub_import('c', '{"type": "T", "data": 4}');
    SELECT syncsub_dcb_execute('[{"type": "T", "data": 5, "tags": ["x", "y"]},
                                 {"type": "Untagged"}]');
    BEGIN;
    SELECT syncsub_execute('a', '{"type": "Undone"}');
    ROLLBACK;
    SELECT syncsub_cancel('gone');
    SELECT syncsub_wait('async', 9, '30s'), syncsub_wait('split', 9, '30s');
    INSERT INTO seen SELECT 'pull', global_position, data::int
        FROM syncsub_receive('pull', 1), syncsub_ack(receipt);
    SELECT syncsub_nack(receipt, global_position, 'not 2')
        FROM syncsub_receive('pull', 1);
    INSERT INTO in_hand SELECT receipt, global_position, data::int
        FROM syncsub_receive('pull', lease => '1 day');
    SELECT syncsub_subscribe('rebuilt', 'note_rebuilt', '{T}',
                             'stream_id IS NOT NULL'),
        syncsub_configure('rebuilt', '{"reset": "reset_rebuilt"}');
    SELECT syncsub_schedule('later', 'k', '2999-01-01Z', '{"type": "Due"}');
"""
HEAD = 9  # rolled back, like position 3
SEEN = {"filtered": [1, 2, 5], "picky": [1, 2, 5], "paused": [1],
        "stopped": [1], "async": [1, 2, -3, 5], "deferred": [1],
        "split": [1, 5], "pull": [1], "rebuilt": [1]}
SPLIT_MISSES = [(2, "failed"), (-3, "held"), (4, "imported")]

MEMBERS = """
    SELECT c.relname, c.relkind, c.oid = ANY (e.extconfig)
    FROM pg_extension e
    JOIN pg_depend d ON d.refobjid = e.oid AND d.deptype = 'e'
        AND d.classid = 'pg_class'::regclass
    JOIN pg_class c ON c.relkind IN ('r', 'S') AND (c.oid = d.objid OR c.oid IN
        (SELECT objid FROM pg_depend WHERE refobjid = d.objid
         AND classid = 'pg_class'::regclass))
    WHERE e.extname = 'syncsub'
"""
GRANTS = """
    SELECT name, grantee::regrole::text, privilege_type FROM (
        SELECT relname, coalesce(relacl, acldefault('r', relowner))
        FROM pg_class UNION ALL
        SELECT proname, coalesce(proacl, acldefault('f', proowner))
        FROM pg_proc UNION ALL
        SELECT typname, typacl FROM pg_type UNION ALL
        SELECT nspname, nspacl FROM pg_namespace
    ) o (name, acl), aclexplode(acl)
    WHERE name ~ '^syncsub_|^Event Store$' AND grantee <> grantor
    ORDER BY 1, 2, 3
"""
TRIGGERS = """
    SELECT tgrelid::regclass::text, tgname, tgenabled FROM pg_trigger
    ORDER BY 1, 2
"""


def connect(database):
    return database.connect(**IN_STORE)


def create_roles(conn):
    for role in ROLES:
        conn.execute(sql.SQL("CREATE ROLE {}").format(sql.Identifier(role)))


def create_schema(conn):
    """The extension, in a schema that needs quoting; handlers and grants."""
    conn.execute("""
        CREATE SCHEMA "Event Store";
        CREATE EXTENSION syncsub SCHEMA "Event Store";
        CREATE SCHEMA app;
        CREATE TABLE app.seen (
            subscription text, global_position bigint, number int, stream text,
            PRIMARY KEY (subscription, global_position),
            CHECK (subscription <> 'picky' OR number > 0));
        CREATE TABLE app.in_hand (
            receipt text PRIMARY KEY, global_position bigint, number int);
        SELECT syncsub_grant('sample_reader', 'reader'),
               syncsub_grant('sample_writer', 'writer'),
               syncsub_grant('sample_admin', 'admin');
    """)
    conn.execute(SPLIT_HANDLER)
    conn.execute(FUNCTIONS)
    for name in [*SUBSCRIPTIONS, "rebuilt", "new", "new_async"]:
        conn.execute(sql.SQL(HANDLER).format(
            sql.Identifier("app", f"note_{name}"), sql.Literal(name)))


def create_history(conn):
    for statement in DEFINE, *HISTORY.split(";")[:-1]:
        conn.execute(statement)
    assert outcome(conn.execute, "CALL syncsub_rebuild('rebuilt')") == "P0004"
    assert seen(conn) == SEEN
    assert misses(conn, "split") == misses(conn, "pull") == SPLIT_MISSES
    assert column(conn, "SELECT number FROM in_hand") == [5]


def create(cluster, history=True):
    """A Database with the sample, in a cluster that is the test's own."""
    database = cluster.create_database("sample", extension=False)
    with connect(database) as conn:
        create_roles(conn)
        create_schema(conn)
        if history:
            create_history(conn)
    return database


def seen(conn):
    return dict(conn.execute("""
        SELECT subscription, array_agg(number ORDER BY global_position)
        FROM seen GROUP BY 1
    """).fetchall())


def misses(conn, subscription):
    return conn.execute("""
        SELECT data, reason
        FROM syncsub_missed JOIN syncsub_events USING (global_position)
        WHERE subscription_id = %s ORDER BY global_position
    """, [subscription]).fetchall()


def contents(conn):
    """All that a copy has in common with its original, projection included."""
    found = {"seen": seen(conn), "grants": conn.execute(GRANTS).fetchall(),
             "triggers": conn.execute(TRIGGERS).fetchall()}
    # A copy derives these rows anew, and their positions are only hints.
    found["untagged types"] = column(
        conn, "SELECT DISTINCT type FROM syncsub_untagged ORDER BY 1")
    for name, kind, _ in conn.execute(MEMBERS).fetchall():
        if kind == "r" and name != "syncsub_untagged":
            found[name] = column(conn, sql.SQL(
                "SELECT t::text FROM {} t ORDER BY 1"
            ).format(sql.Identifier(name)))
    return found


def assert_carries_on(conn):
    """A whole copy of the sample does what the original would do next."""
    assert seen(conn) == SEEN
    assert_lease_is_open(conn)
    assert_store_carries_on(conn, after=HEAD)

    conn.execute("CALL syncsub_catch_up('paused')")
    conn.execute("SELECT syncsub_start('reports'), syncsub_resume('deferred')")
    assert append(conn, "b", {"type": "T", "data": 8}) == 3
    wait_for(conn, "async", "deferred", "new_async", "split")
    consume(conn)
    assert_dead_letter_holds_its_stream(conn, "split", "SA001", partitions=4)
    assert_dead_letter_holds_its_stream(conn, "pull", "P0001")

    conn.execute("DELETE FROM faults")
    for id in "async", "deferred", "split", "pull":
        assert (4, "imported") in misses(conn, id)
        conn.execute("CALL syncsub_catch_up(%s)", [id])
    consume(conn)
    assert_rebuild_continues(conn)
    everything = [1, 2, -3, 4, 5, 6, -7, 8]
    assert seen(conn) == {
        "filtered": [1, 2, 5, 6, 8], "picky": [1, 2, 5, 6, 8],
        "paused": everything, "async": everything, "deferred": everything,
        "split": everything, "stopped": [1, 8], "new": [6, -7, 8],
        "new_async": [6, -7, 8], "pull": everything,
        "rebuilt": [1, 2, -3, 4, 6, -7, 8]}
    assert conn.execute("""
        SELECT id, missed FROM syncsub_status
        WHERE missed > 0 OR problem IS NOT NULL OR state <> 'running'
        ORDER BY 1
    """).fetchall() == [("filtered", 1), ("picky", 3), ("stopped", 6)]
    assert outcome(conn.execute, "SELECT syncsub_start('closed')") == "55000"
    with conn.transaction(force_rollback=True):
        assert_changes_carry_on(conn)
    assert_timers_carry_on(conn)


def assert_timers_carry_on(conn):
    conn.execute("""
        SELECT syncsub_schedule(stream_id, key, now(), events)
        FROM syncsub_timers""")
    wait_until(lambda: column(
        conn, "SELECT type FROM syncsub_read('later')") == ["Due"])


def assert_rebuild_continues(conn):
    """It was interrupted after the first stream, and does not begin again."""
    assert column(conn, """
        SELECT problem FROM syncsub_status WHERE id = 'rebuilt'
    """) == ["the rebuild was interrupted; syncsub_catch_up() continues it"]
    conn.execute("INSERT INTO seen VALUES ('rebuilt', 0, 0, 'a')")
    conn.execute("CALL syncsub_catch_up('rebuilt')")
    assert conn.execute("DELETE FROM seen WHERE global_position = 0").rowcount


def assert_changes_carry_on(conn):
    """The shape is checked, erasure resets, and a decider sees the result."""
    assert column(conn, "SELECT data FROM syncsub_read('a', 0, 1)") == [1]
    with conn.transaction(force_rollback=True):
        assert append(conn, "a", {"type": "T", "data": "one"}) == "23514"
    conn.execute("""
        SELECT syncsub_subscribe('rebuilt', 'note_rebuilt', '{T}',
            'stream_id IS NOT NULL', required => true, replace => true);
        SELECT syncsub_redact(1, '{"data": "10"}'), syncsub_delete_stream('b')
    """)
    assert column(conn, """
        SELECT data FROM syncsub_decide('a', 'sum_up', '{"type": "T"}')
    """) == [9]
    assert seen(conn)["rebuilt"] == [10, 4, 6, -7, 9]


def consume(conn):
    """Note down all that the pull subscription has to give."""
    while conn.execute("""
        INSERT INTO seen SELECT 'pull', global_position, data::int
        FROM syncsub_receive('pull', 1), syncsub_ack(receipt)
    """).rowcount:
        pass


def assert_lease_is_open(conn):
    """Nobody else gets its event, and its receipt is good once."""
    receipt, = column(conn, "SELECT receipt FROM in_hand")
    conn.execute("SET ROLE sample_writer")
    assert column(conn, "SELECT data FROM syncsub_receive('pull')") == []
    conn.execute("SELECT syncsub_ack(%s)", [receipt])
    assert outcome(conn.execute, "SELECT syncsub_ack(%s)", [receipt]) == (
        "SY005")
    conn.execute("""
        RESET ROLE;
        INSERT INTO seen SELECT 'pull', global_position, number FROM in_hand
    """)


def assert_dead_letter_holds_its_stream(conn, id, sqlstate, **options):
    """It has not been tried again, and the other streams have gone on."""
    assert seen(conn)[id] == [1, 5, 6, -7]
    assert misses(conn, id) == [*SPLIT_MISSES, (8, "held")]
    assert conn.execute("""
        SELECT problem, syncsub_configure(id, '{}') FROM syncsub_status
        WHERE id = %s
    """, [id]).fetchone() == (
        'event "T" at position 4 (stream "b", version 1) failed with SQLSTATE '
        f"{sqlstate} after 1 attempt, and is a dead letter: not 2",
        {"max_attempts": 1, **options})


def assert_store_carries_on(conn, after):
    """The part that needs only the events; new positions are above `after`."""
    # Ids stay taken, whether they were given or generated; a retry is one.
    for id, source in conn.execute(
            "SELECT id, source FROM syncsub_events").fetchall():
        event = {"type": "Other", "id": id, "source": source}
        assert append(conn, "other", event) == "SY002"
    assert append(conn, "b", {"type": "T", "data": 2, "id": "b-1"}, 0) == 1

    assert outcome(conn.execute, """
        SELECT syncsub_dcb_read('[{"types": ["T"]}]')""") == "55000"
    boundary = """'[{"tags": ["x"]}, {"types": ["Untagged"]}]'"""
    assert column(conn, f"""
        SELECT global_position FROM syncsub_dcb_read({boundary})
    """) == [2, 7, 8]
    guarded = f"""SELECT syncsub_dcb_execute('{{"type": "V"}}', {boundary}, %s)
    """
    assert outcome(conn.execute, guarded, [7]) == "SY003"

    conn.execute("""
        SELECT syncsub_subscribe('new', 'note_new', '{T}'),
            syncsub_subscribe('new_async', 'note_new_async', '{T}',
                              mode => 'async')
    """)
    events = [{"type": "T", "data": 6}, {"type": "T", "data": -7}]
    conn.execute("SET ROLE sample_reader")
    assert append(conn, "a", events, 2) == "42501"
    conn.execute("SET ROLE sample_writer")
    assert append(conn, "a", events, 1) == "SY001"
    assert append(conn, "a", events, 2) == 4
    conn.execute(guarded, [8])
    conn.execute("RESET ROLE")

    assert conn.execute("""
        SELECT stream_id, stream_version FROM syncsub_read_all(%s)
    """, [after]).fetchall() == [("a", 3), ("a", 4), (None, None)]
    wait_for(conn, "new_async")
    assert seen(conn)["new"] == seen(conn)["new_async"] == [6, -7]


def wait_for(conn, *subscriptions):
    for id in subscriptions:
        assert conn.execute(
            "SELECT syncsub_wait(%s, timeout => '30s')", [id]).fetchone()[0]
