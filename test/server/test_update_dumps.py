"""A dump that was taken under the release restores into this version."""

import pytest

from support import catalog, old_calls, old_store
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


def test_granting_a_level_again_adds_what_is_new(store, new_cluster):
    target = new_cluster()
    old_store.create_roles(target)
    empty = old_store.create_empty(target, "fresh")

    with restore(store, target, "plain") as conn, connect(empty) as fresh:
        for level in old_store.LEVELS:
            conn.execute(f"SELECT syncsub_grant('{level}', '{level}')")
        assert catalog.differences(
            catalog.describe(conn), catalog.describe(fresh)) == {}
