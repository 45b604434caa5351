"""ALTER EXTENSION UPDATE takes a store of the release to this version."""

import pytest
from psycopg.types.json import Jsonb

from support import catalog, old_calls, old_store, sample
from support.cluster import wait_until
from support.helpers import append, column, outcome, restore
from support.old_store import connect
from support.release import UPDATE

slow = pytest.mark.slow

SETTINGS = {
    "TimeZone": "Asia/Kolkata", "DateStyle": "ISO, DMY",
    "IntervalStyle": "iso_8601", "extra_float_digits": "-3",
    "bytea_output": "escape",
    "default_text_search_config": "pg_catalog.german"}

OTHER_SUPERUSER = """
    CREATE ROLE operator SUPERUSER;
    ALTER DEFAULT PRIVILEGES FOR ROLE operator
        GRANT ALL ON TABLES TO tenant, PUBLIC;
    ALTER DEFAULT PRIVILEGES FOR ROLE operator IN SCHEMA "Event Store"
        GRANT ALL ON TABLES TO reader WITH GRANT OPTION;
    ALTER DEFAULT PRIVILEGES FOR ROLE operator
        GRANT ALL ON SEQUENCES TO tenant;
    ALTER DEFAULT PRIVILEGES FOR ROLE operator
        GRANT ALL ON FUNCTIONS TO tenant;
    ALTER DEFAULT PRIVILEGES FOR ROLE operator GRANT ALL ON TYPES TO tenant;
"""

# Names of the release, of this version, and of the update script alone.
OVERLOADED = ["import", "wait", "is_origin", "mirror", "skip", "advance",
              "skip_positions", "run_outside_script"]
OVERLOAD = """
    CREATE FUNCTION syncsub_{0}(point) RETURNS void BEGIN ATOMIC END;
    ALTER FUNCTION syncsub_{0}(point) OWNER TO tenant;
    GRANT EXECUTE ON FUNCTION syncsub_{0}(point) TO reader;
"""
OVERLOADS = """
    SELECT proname, proowner::regrole::text, proacl::text FROM pg_proc
    WHERE proname ~ '^syncsub_' AND oidvectortypes(proargtypes) = 'point'
    ORDER BY 1
"""


def storage(conn):
    """The events' files, with TOAST and indexes, and their row versions."""
    files = conn.execute("""
        SELECT c.oid, c.relfilenode FROM pg_class c, pg_class events
        WHERE events.oid = 'syncsub_events'::regclass AND (
            c.oid IN (events.oid, events.reltoastrelid) OR c.oid IN
            (SELECT indexrelid FROM pg_index WHERE indrelid = events.oid))
    """)
    rows = conn.execute("""
        SELECT global_position, ctid::text, xmin::text FROM syncsub_events
    """)
    return {*files, *rows}


def assert_equals_a_fresh_install(store):
    """In its objects, their owners and each role's privileges."""
    fresh_store = old_store.create_empty(store.cluster, "fresh")
    with connect(store) as updated, connect(fresh_store) as fresh:
        assert catalog.privileges(updated) == catalog.privileges(fresh)
        assert catalog.privileges(updated).keys() >= {*old_store.LEVELS}
        updated.execute(old_store.DROP_ADDITIONS)
        assert catalog.differences(
            catalog.describe(updated), catalog.describe(fresh)) == {}


def assert_an_old_writer_consumes(conn):
    conn.execute("""
        SET ROLE admin;
        SELECT syncsub_subscribe('pull', NULL, '{Pulled}', mode => 'pull');
        SET ROLE writer""")
    assert append(conn, "pulled", [{"type": "Pulled"}] * 2) == 2
    receive = """
        SELECT receipt, global_position, attempt,
               syncsub_to_cloudevent(d)->>'streamversion'
        FROM syncsub_receive('pull', 1) d"""
    ack = "SELECT syncsub_ack(%s)"
    nack = "SELECT syncsub_nack(%s, %s, 'failed', '0')"
    receipt, position, *first = conn.execute(receive).fetchone()

    conn.execute("SET ROLE reader")
    assert outcome(conn.execute, receive) == "42501"
    assert outcome(conn.execute, ack, [receipt]) == "42501"
    assert outcome(conn.execute, nack, [receipt, position]) == "42501"

    conn.execute("SET ROLE writer")
    conn.execute(nack, [receipt, position])
    received = [first]
    while row := conn.execute(receive).fetchone():
        conn.execute(ack, row[:1])
        received.append(list(row[2:]))
    assert received == [[1, "1"], [2, "1"], [1, "2"]]
    conn.execute("RESET ROLE")


def test_the_store_is_kept_and_carries_on(installation, store):
    with connect(store) as conn:
        layout = old_store.layout(conn)
        contents = old_store.contents(conn, layout)
        places = storage(conn)

    installation.install_checkout()
    old_store.update(store)

    old_store.assert_reader_can_dump(store)
    with connect(store) as conn:
        assert places - storage(conn) == set()
        assert old_store.contents(conn, layout) == contents

        conn.execute("TRUNCATE audit")
        old_store.assert_carries_on(conn)
        assert column(conn, "SELECT operation FROM audit ORDER BY 1") == [
            "DELETE", "DELETE", "INSERT", "INSERT", "UPDATE"]
        conn.execute("SET enable_seqscan = off")
        assert "my_index" in str(column(
            conn, "EXPLAIN SELECT FROM syncsub_events WHERE subject = 's'"))
        assert_an_old_writer_consumes(conn)
        old_calls.assert_roles_have_their_levels(conn)


@slow
def test_an_old_subscription_takes_options(installation, store):
    installation.install_checkout()
    old_store.update(store)

    with connect(store) as conn:
        configure = "SELECT syncsub_configure('deferred', %s)"
        options = {"partitions": 4, "max_attempts": 2}
        for role in "reader", "writer":
            conn.execute(f"SET ROLE {role}")
            assert outcome(conn.execute, configure, ["{}"]) == "42501"
        conn.execute("SET ROLE admin")
        assert conn.execute(configure, ["{}"]).fetchone() == ({},)
        assert conn.execute(
            configure, [Jsonb(options)]).fetchone() == (options,)
        conn.execute("RESET ROLE")

        # The release wrote these, and left the subscription paused before 2.
        conn.execute("INSERT INTO faults VALUES ('deferred', 4)")
        conn.execute("SELECT syncsub_resume('deferred')")
        assert append(conn, "a", old_store.paid(9)) == 6
        sample.wait_for(conn, "deferred")
        assert sample.misses(conn, "deferred") == [
            (4, "failed"), (6, "held"), (9, "held")]
        assert old_store.trails(conn)["deferred"] == {
            **old_store.EVERYTHING, "a": [1]}
        assert column(conn, """
            SELECT problem FROM my_status() WHERE id = 'deferred'
        """)[0].endswith(
            "after 2 attempts, and is a dead letter: deferred refuses 4")
        assert column(conn, "SELECT count(*) FROM syncsub_partitions") == [4]

        conn.execute("DELETE FROM faults")
        conn.execute("CALL syncsub_catch_up('deferred')")
        assert sample.misses(conn, "deferred") == []
        assert old_store.trails(conn)["deferred"] == (
            old_store.expected_trails(9)["deferred"])


@slow
def test_an_old_store_can_change(installation, store):
    installation.install_checkout()
    old_store.update(store)

    with connect(store) as conn:
        define = "SELECT syncsub_define('New', 'true')"
        for role in "reader", "writer":
            conn.execute(f"SET ROLE {role}")
            assert outcome(conn.execute, define) == "42501"
        conn.execute("SET ROLE admin")
        conn.execute(define)
        conn.execute("SET ROLE reader")
        assert column(conn, "SELECT type FROM syncsub_types") == ["New"]
        conn.execute("RESET ROLE")
        old_store.assert_can_change(conn)


def test_old_roles_get_timers_at_their_level(store, installation):
    schedule = """SELECT syncsub_schedule(
        'timed', 'k', now(), '{"type": "Rang", "id": "rang"}')"""
    installation.install_checkout()
    old_store.update(store)

    with connect(store) as conn:
        conn.execute("SET ROLE reader")
        assert outcome(conn.execute, schedule) == "42501"
        conn.execute("SET ROLE writer")
        assert outcome(conn.execute, "SELECT syncsub_fast_forward()") == (
            "42501")
        assert column(conn, "SELECT syncsub_unschedule('timed')") == [0]
        conn.execute(schedule)
        conn.execute("SET ROLE reader")
        wait_until(lambda: not column(conn, "SELECT key FROM syncsub_timers"))
        assert column(conn, "SELECT type FROM syncsub_lookup('rang')") == [
            "Rang"]


def test_the_schema_and_levels_equal_a_fresh_install(installation, store):
    with connect(store) as conn:
        released = catalog.signatures(conn)

    installation.install_checkout()
    old_store.update(store)

    with connect(store) as conn:
        assert released - catalog.signatures(conn) == set()
    assert_equals_a_fresh_install(store)


@slow
def test_another_superusers_defaults_leave_no_trace(installation, store):
    installation.install_checkout()
    with connect(store) as conn:
        conn.execute(OTHER_SUPERUSER)
        conn.execute("SET SESSION AUTHORIZATION operator")
        conn.execute(UPDATE)
        conn.execute("RESET SESSION AUTHORIZATION")
        # Those for the schema would count as one of its objects.
        conn.execute("""
            ALTER DEFAULT PRIVILEGES FOR ROLE operator IN SCHEMA "Event Store"
            REVOKE ALL ON TABLES FROM reader""")
    assert_equals_a_fresh_install(store)


@slow
def test_a_users_overloads_are_not_taken_for_members(installation, store):
    with connect(store) as conn:
        for name in OVERLOADED:
            conn.execute(OVERLOAD.format(name))
        overloads = conn.execute(OVERLOADS).fetchall()
    assert len(overloads) == len(OVERLOADED)

    installation.install_checkout()
    old_store.update(store)

    with connect(store) as conn:
        assert conn.execute(OVERLOADS).fetchall() == overloads
        for name in OVERLOADED:
            conn.execute(f"DROP FUNCTION syncsub_{name}(point)")
    assert_equals_a_fresh_install(store)


@slow
def test_handlers_take_and_report_the_sessions_settings(installation, store):
    installation.install_checkout()
    warnings = []
    with connect(store) as conn:
        ids = column(conn, "SELECT id FROM syncsub_subscriptions ORDER BY 1")
        for setting in SETTINGS.items():
            conn.execute("SELECT set_config(%s, %s, false)", setting)
        conn.add_notice_handler(lambda notice: warnings.append(
            (notice.severity, notice.message_detail)))
        conn.execute(UPDATE)

    [(severity, detail)] = warnings
    assert severity == "WARNING"
    assert ",".join(ids) in detail
    for name, value in SETTINGS.items():
        assert f"{name}={value}" in detail
    with connect(store) as conn:
        assert old_store.settings_of_a_handler(conn, SETTINGS) == SETTINGS


@slow
@pytest.mark.parametrize("form", ["plain", "directory"])
def test_a_dump_of_the_updated_store_has_the_grants(installation, store, form):
    with connect(store) as conn:
        conn.execute(old_store.GRANT_ALL)
        released = catalog.privileges(conn)

    installation.install_checkout()
    old_store.update(store)

    copy = restore(store, store.cluster, form)
    with connect(store) as updated, copy:
        held = catalog.privileges(updated)
        assert released["almighty"] - held["almighty"] == set()
        assert catalog.privileges(copy) == held
        layout = old_store.layout(updated)
        assert old_store.contents(copy, layout) == (
            old_store.contents(updated, layout))
        old_store.assert_carries_on(copy)
        assert_an_old_writer_consumes(copy)
        old_calls.assert_roles_have_their_levels(copy)
        old_store.assert_can_change(copy)


@slow
def test_an_update_that_is_rolled_back_can_be_repeated(installation, store):
    with connect(store) as conn:
        before = catalog.describe(conn)

    installation.install_checkout()
    with connect(store) as conn:
        with conn.transaction(force_rollback=True):
            conn.execute(UPDATE)
        assert catalog.differences(catalog.describe(conn), before) == {}
        conn.execute(UPDATE)
        old_store.assert_carries_on(conn)


@slow
def test_the_comparison_of_schemas_notices_each_kind_of_change(conn):
    changes = [
        "CREATE TABLE stray ()",
        "ALTER EXTENSION syncsub DROP VIEW syncsub_models",
        "ALTER TABLE syncsub_progress ALTER run SET DEFAULT 2",
        "ALTER TABLE syncsub_progress ALTER run DROP NOT NULL",
        "ALTER TABLE syncsub_progress ALTER reset_name SET COMPRESSION pglz",
        "ALTER TABLE syncsub_progress SET (fillfactor = 11)",
        "ALTER TABLE syncsub_progress ADD CHECK (run > -1)",
        "ALTER INDEX syncsub_events_pkey SET (fillfactor = 11)",
        "ALTER TABLE syncsub_progress ALTER run SET (n_distinct = 11)",
        "ALTER SEQUENCE syncsub_positions CACHE 11",
        "ALTER VIEW syncsub_missed SET (security_barrier)",
        """CREATE OR REPLACE VIEW syncsub_models AS
           SELECT model, state FROM syncsub_model_states""",
        "ALTER FUNCTION syncsub_head COST 11",
        "UPDATE pg_proc SET prosrc = '' WHERE proname = 'syncsub_grant'",
        "UPDATE pg_trigger SET tgenabled = 'O'",
        "UPDATE pg_event_trigger SET evtenabled = 'O'",
        "COMMENT ON INDEX syncsub_events_pkey IS NULL",
        "COMMENT ON COLUMN syncsub_progress.run IS 'changed'",
        "GRANT EXECUTE ON FUNCTION syncsub_head TO PUBLIC",
        "GRANT SELECT (id) ON syncsub_events TO PUBLIC",
        "DELETE FROM pg_init_privs WHERE objoid = 'syncsub_head'::regproc",
        "UPDATE pg_extension SET extcondition[1] = 'WHERE true'",
    ]
    conn.execute("ALTER EVENT TRIGGER syncsub_guard DISABLE")
    before = catalog.describe(conn)
    for change in changes:
        with conn.transaction(force_rollback=True):
            conn.execute(change)
            assert catalog.differences(catalog.describe(conn), before), change
    assert catalog.describe(conn) == before
