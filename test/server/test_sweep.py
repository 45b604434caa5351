"""A change to the extension's objects is harmless, refused or loud."""

from contextlib import contextmanager

import psycopg
import pytest

from support import changes, health
from support.helpers import IN_STORE, column, outcome, restore, write

pytestmark = pytest.mark.slow

REPAIR = "To repair it, run: "
SEEN = [kind for kind in changes.FORMS if kind not in changes.UNSEEN]

# How PostgreSQL says that a form does not suit an object.
UNSUITABLE = {"0A000", "22023", "22P02", "23502", "23505", "23514", "23P01",
              "2BP01", "42703", "42704", "42804", "42809", "42830", "42883",
              "42P13", "42P16", "42P17", "55000", "55006"}


def install(conn):
    health.install(conn)
    conn.execute('GRANT USAGE ON SCHEMA "Event Store" TO stranger')


@pytest.fixture
def conn(db):
    """A connection to a store in a schema whose name needs quotes."""
    with db.connect(**IN_STORE, prepare_threshold=None) as conn:
        conn.execute("""
            DROP EXTENSION syncsub;
            CREATE ROLE stranger;
            CREATE ACCESS METHOD other_heap TYPE TABLE
                HANDLER heap_tableam_handler;
        """)
        install(conn)
        yield conn
    with db.connect() as conn:
        conn.execute("DROP OWNED BY stranger CASCADE; DROP ROLE stranger")


@contextmanager
def event_triggers_off(conn):
    names = column(conn, "SELECT evtname FROM pg_event_trigger")
    with conn.transaction():
        for name in names:
            conn.execute(f"ALTER EVENT TRIGGER {name} DISABLE")
        yield
        for name in names:
            conn.execute(f"ALTER EVENT TRIGGER {name} ENABLE ALWAYS")


def attempt(conn, form, statement, guarded):
    """Return "done", "refused" by the extension, or "unsuitable"."""
    try:
        with conn.transaction() if guarded else event_triggers_off(conn):
            conn.execute(statement)
            if form.kind == "hook":
                # Sessions look at these only when they look at the tables.
                conn.execute("GRANT USAGE ON SCHEMA app TO stranger")
    except psycopg.Error as error:
        if error.sqlstate == "55000" and error.diag.source_file in (
                "ddl_guard.c", "protect.c", "shape.c"):
            assert error.diag.message_hint
            return "refused"
        if error.sqlstate not in {*UNSUITABLE, *form.notes}:
            raise
        return "unsuitable"
    return "done"


def complaint(conn):
    """The error that the health check meets, if any."""
    try:
        with conn.transaction(force_rollback=True):
            health.check(conn)
    except psycopg.Error as error:
        return error
    return None


def follow_hints(conn, form):
    """Repair until the store is well. Return false if that is not to be."""
    hints = []
    while error := complaint(conn):
        if error.sqlstate in form.notes:
            return False
        if error.sqlstate != "55000" or not health.reports_damage(error):
            raise error
        hint = error.diag.message_hint
        if not hint.startswith(REPAIR):
            assert "dump the database and restore it" in hint
            return False
        assert hint not in hints, "the repair has not helped"
        hints.append(hint)
        conn.execute("SET search_path = ''")
        conn.execute(hint.removeprefix(REPAIR))
        conn.execute("RESET search_path")
    return True


def forms(kind, guarded):
    return [form for form in changes.forms(kind)
            if guarded or "guarded" not in form.notes]


def rotated(statements, number):
    first = number % len(statements)
    return statements[first:] + statements[:first]


def try_out(conn, form, statement, guarded):
    with conn.transaction(force_rollback=True):
        result = attempt(conn, form, statement, guarded)
        if result == "done":
            follow_hints(conn, form)
    return result


def sweep(conn, kind, guarded, every_object):
    """Without every_object, each form meets one object that it suits."""
    failures = []
    for number, form in enumerate(forms(kind, guarded)):
        suited = False
        for statement in rotated(form.statements(conn), number):
            try:
                suited |= try_out(
                    conn, form, statement, guarded) != "unsuitable"
            except (AssertionError, psycopg.Error) as error:
                assert not conn.broken, statement
                failures.append(f"{statement}\n    {error}")
                suited = True
            if not every_object and (suited or "never" in form.notes):
                break
        if suited == ("never" in form.notes):
            failures.append(f"{form.template}\n    suits an object: {suited}")
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
    health.check(conn)


def test_each_form_on_one_object(conn):
    for kind in changes.FORMS:
        sweep(conn, kind, guarded=True, every_object=False)


def test_each_repair_of_an_index(conn):
    sweep(conn, "index", guarded=False, every_object=False)


@pytest.mark.parametrize("kind", changes.FORMS)
def test_each_form_on_each_object(conn, kind):
    sweep(conn, kind, guarded=True, every_object=True)


@pytest.mark.parametrize("kind", SEEN)
def test_with_the_event_triggers_off(conn, kind):
    sweep(conn, kind, guarded=False, every_object=True)


@pytest.mark.parametrize("kind", SEEN)
def test_committed_changes_and_repairs(db, conn, kind):
    """Another session notices. Replays and the worker work afterwards."""
    with db.connect(**IN_STORE, prepare_threshold=None) as other:
        for number, form in enumerate(forms(kind, guarded=False)):
            assert complaint(other) is None
            for statement in rotated(form.statements(conn), number):
                print(statement)
                if attempt(conn, form, statement, guarded=False) == "done":
                    if follow_hints(other, form):
                        health.check(other)
                    install(conn)
                    break


def test_a_dump_and_restore_repairs_an_added_column(db, conn, new_cluster):
    with event_triggers_off(conn):
        conn.execute("ALTER TYPE syncsub_event ADD ATTRIBUTE a text CASCADE")
    assert outcome(conn.execute, """
        SELECT syncsub_to_cloudevent(e) FROM syncsub_events e""") == "55000"
    assert complaint(conn).diag.message_hint.startswith(
        "Drop any column that was added, and then dump the database")

    conn.execute("ALTER TYPE syncsub_event DROP ATTRIBUTE a CASCADE")
    assert health.reports_damage(complaint(conn))
    with restore(db, new_cluster(), "plain", "--no-acl") as restored:
        health.check(restored)


def test_concurrent_forms_leave_nothing_behind(conn):
    indexes = "SELECT indexrelid FROM pg_index WHERE indisvalid ORDER BY 1"
    before = column(conn, "SELECT count(*) FROM pg_index"), column(
        conn, indexes)
    for kind, template in [
        ("index", "DROP INDEX CONCURRENTLY {it}"),
        ("index", "CREATE UNIQUE INDEX CONCURRENTLY ON {table} {keys}"
                  " NULLS NOT DISTINCT"),
        ("table", "CREATE UNIQUE INDEX CONCURRENTLY ON {it}"
                  " (({first} IS NULL))"),
    ]:
        for statement in changes.Form(kind, template, []).statements(conn):
            assert outcome(conn.execute, statement) == "55000", statement
    assert before == (column(conn, "SELECT count(*) FROM pg_index"),
                      column(conn, indexes))

    conn.execute("CREATE INDEX CONCURRENTLY other ON syncsub_events (type)")
    conn.execute('REINDEX SCHEMA CONCURRENTLY "Event Store"')
    health.check(conn)
    conn.execute("DROP INDEX CONCURRENTLY other")
    health.check(conn)


def test_a_dropped_index_can_be_built_concurrently(conn):
    with event_triggers_off(conn):
        conn.execute("DROP INDEX syncsub_events_stream")
    repair = complaint(conn).diag.message_hint.removeprefix(REPAIR)
    conn.execute(repair.replace("INDEX", "INDEX CONCURRENTLY"))
    health.check(conn)


def test_cleaners_are_sent_to_syncsub_truncate(conn):
    tables = health.tables(conn)
    cleaners = [f"TRUNCATE claims, {', '.join(tables)} RESTART IDENTITY",
                *(f"DELETE FROM {table}" for table in tables)]
    for prelude in [
        "",
        "SET LOCAL session_replication_role = replica;",
        "".join(f"ALTER TABLE {t} DISABLE TRIGGER ALL;" for t in tables),
    ]:
        for cleaner in cleaners:
            with pytest.raises(psycopg.Error) as caught:
                conn.execute(prelude + cleaner)
            assert caught.value.sqlstate == "55000"
            assert "syncsub_truncate()" in caught.value.diag.message_hint
    health.check(conn)

    conn.execute("SELECT syncsub_truncate()")
    assert column(conn, "SELECT count(*) FROM syncsub_events") == [0]
    assert outcome(conn.execute, "SELECT " + health.CLAIM % "taken") == "23505"


@pytest.mark.parametrize("set_back", [
    "SELECT setval('syncsub_positions', 1)",
    "ALTER SEQUENCE syncsub_positions RESTART",
    "SELECT setval('syncsub_positions', 1), nextval('syncsub_positions')",
])
def test_a_sequence_set_back_reuses_no_position(db, conn, set_back):
    note = """SELECT syncsub_execute('s', '{"type": "Noted"}')"""
    wait = "SELECT syncsub_wait('async', timeout => '20s')"
    conn.execute("SELECT syncsub_resume('async')")
    for version in 1, 2:
        # The checkpoint ends above every event.
        write(conn, "gone")
        assert column(conn, wait) == [True]
        [head] = column(conn, "SELECT syncsub_head()")
        conn.execute("SELECT syncsub_delete_stream('gone')")

        conn.execute(set_back)
        with db.connect(**IN_STORE) as fresh:
            (conn if version == 1 else fresh).execute(note)
        assert column(conn, wait) == [True]
        assert column(conn, f"""
            SELECT stream_version FROM syncsub_read_all({head})
        """) == [version]
    assert column(conn, """
        SELECT version FROM seen WHERE subscription = 'async'""") == [1, 2]


@pytest.mark.parametrize("role", ["postgres", "stranger"])
def test_other_ddl_does_not_load_the_library(db, conn, role):
    conn.execute("GRANT ALL ON SCHEMA public TO stranger")
    with db.connect() as other:
        loaded = "SELECT count(*) > 0 FROM pg_settings WHERE name ^@ 'syncsub'"
        for statement in [
            f"SET SESSION AUTHORIZATION {role}",
            "CREATE TABLE t (a serial PRIMARY KEY, b text)",
            "CREATE TABLE child () INHERITS (t)",
            "ALTER TABLE t ADD c integer, DISABLE TRIGGER USER",
            "CREATE UNIQUE INDEX CONCURRENTLY i ON t (b)",
            "ALTER INDEX i RENAME TO j",
            "DROP INDEX CONCURRENTLY j",
            "CREATE POLICY p ON t USING (true)",
            "CREATE VIEW v AS TABLE t",
            "CREATE FUNCTION f() RETURNS integer RETURN 1",
            "CREATE TYPE e AS ENUM ('a')",
            "CREATE TEMPORARY TABLE scratch AS SELECT 1",
            "GRANT SELECT ON t TO PUBLIC",
            "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC",
            "DROP TABLE t CASCADE",
            "RESET SESSION AUTHORIZATION",
        ]:
            other.execute(statement)
        assert column(other, loaded) == [False]

        other.execute(
            'ALTER TABLE "Event Store".syncsub_keys SET (fillfactor = 90)')
        assert column(other, loaded) == [True]
