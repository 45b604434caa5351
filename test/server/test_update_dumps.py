"""A dump that was taken under the release restores into this version."""

import pytest

from support import catalog, old_calls, old_store
from support.cluster import Database
from support.helpers import restore
from support.old_store import connect

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("grant_all", [False, True], ids=["levels", "all"])
@pytest.mark.parametrize("form", ["plain", "directory"])
def test_restore(store, new_cluster, form, grant_all):
    with connect(store) as conn:
        if grant_all:
            conn.execute(old_store.GRANT_ALL)
        layout = old_store.layout(conn)
        contents = old_store.contents(conn, layout)
        privileges = catalog.privileges(conn)
    target = new_cluster()
    old_store.create_roles(target)

    with restore(store, target, form) as conn:
        assert "ERROR" not in target.log()
        assert old_store.contents(conn, layout) == contents
        assert catalog.privileges(conn) == privileges
        old_store.assert_carries_on(conn)
        old_calls.assert_roles_have_their_levels(conn)
        if grant_all:
            conn.execute("""
                ALTER FUNCTION ignore OWNER TO almighty;
                ALTER FUNCTION reset_nothing OWNER TO almighty;
            """)
            old_calls.assert_role_has_level(conn, "almighty", "admin")
        old_store.assert_can_change(conn)


def test_granting_a_level_again_adds_what_is_new(store, new_cluster):
    target = new_cluster()
    old_store.create_roles(target)
    empty = old_store.create_empty(target, "fresh")

    with restore(store, target, "plain") as conn, connect(empty) as fresh:
        restored = Database(target, conn.info.dbname)
        assert "permission denied" in old_store.dump_as_reader(restored).stderr
        for level in old_store.LEVELS:
            conn.execute(f"SELECT syncsub_grant('{level}', '{level}')")
        assert catalog.differences(
            catalog.describe(conn), catalog.describe(fresh)) == {}
        old_store.assert_reader_can_dump(restored)


@pytest.mark.parametrize("options", [[], ["--disable-triggers"]], ids=str)
def test_data_restored_after_the_schema(store, new_cluster, options):
    with connect(store) as conn:
        layout = old_store.layout(conn)
        del layout["audit"]  # the user's own trigger may fire again
        contents = old_store.contents(conn, layout)
    target = new_cluster()
    old_store.create_roles(target)

    with restore(store, target, "plain", "--schema-only") as conn:
        data = store.run("pg_dump", "--data-only", *options).stdout
        target.run("psql", "-X", "--set=ON_ERROR_STOP=1",
                   dbname=conn.info.dbname, input=data)
        assert old_store.contents(conn, layout) == contents
        old_store.assert_carries_on(conn)


def test_handlers_take_the_restoring_sessions_settings(store, new_cluster):
    settings = {"TimeZone": "Asia/Kolkata", "bytea_output": "escape"}
    target = new_cluster(settings)
    old_store.create_roles(target)

    with restore(store, target, "plain") as conn:
        conn.execute("SET TimeZone = 'UTC'; SET bytea_output = 'hex'")
        assert old_store.settings_of_a_handler(conn, settings) == settings
