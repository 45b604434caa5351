"""Installing and updating bind nothing of a user's, and grant nothing."""

import psycopg
import pytest

from support import catalog, namesakes
from support.helpers import append, column, outcome, restore, write
from support.release import UPDATE

slow = pytest.mark.slow

SUBSCRIBE = """
    CREATE FUNCTION traps.ignore(public.syncsub_event) RETURNS void
        LANGUAGE sql AS '';
    SELECT public.syncsub_subscribe('a', 'traps.ignore'::regproc,
                                    mode => 'async');
"""
DEFAULT_PRIVILEGES = "".join(f"""
    ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO mallory WITH GRANT OPTION;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public
        GRANT ALL ON {kind} TO PUBLIC, pg_monitor;
""" for kind in ["TABLES", "SEQUENCES", "FUNCTIONS", "TYPES"])


def empty_database(cluster):
    with cluster.connect() as conn:
        conn.execute("CREATE ROLE mallory")
    return cluster.create_database("target", extension=False)


@pytest.fixture
def bare(db):
    """A database without the extension, and an ordinary role."""
    with db.connect() as conn:
        conn.execute("DROP EXTENSION syncsub; CREATE ROLE mallory")
    yield db
    with db.cluster.connect() as conn:
        conn.execute(f"DROP DATABASE {db.name} (FORCE)")
        conn.execute("DROP ROLE mallory")
        conn.execute(f"CREATE DATABASE {db.name}")


@pytest.fixture
def own(cluster):
    """The argument types of each of the extension's functions."""
    with cluster.connect() as conn, conn.transaction(force_rollback=True):
        conn.execute("CREATE EXTENSION syncsub")
        return {name: [kind for kind in types.split(", ") if kind]
                for _, name, _, types, _ in catalog.signatures(conn)
                if "syncsub_" not in types and "pg_ddl" not in types}


def assert_namesakes_are_unused(conn):
    """Also by the functions that are written in PL/pgSQL, and by the views."""
    conn.execute("SET search_path = pg_catalog")
    assert namesakes.in_use(conn, "mallory") == []
    conn.execute("SET search_path = public")
    for statement in [
        "SELECT syncsub_grant('mallory'::regrole, 'admin'::text)",
        """SELECT syncsub_execute('s'::text, '{"type": "T"}'::jsonb,
                                  NULL::bigint, NULL::regproc)""",
        "TABLE syncsub_status", "TABLE syncsub_missed", "TABLE syncsub_models",
        "CREATE INDEX mine ON syncsub_events (type)", "DROP INDEX mine",
        "SELECT syncsub_revoke('mallory'::regrole)",
    ]:
        conn.execute(statement)
    conn.execute("SET search_path = pg_catalog")
    assert not namesakes.have_run(conn)

    # The traps do work.
    assert outcome(conn.execute, "SELECT public.nextval('a')") == "P0001"
    assert namesakes.have_run(conn)


def granted(conn):
    """Privileges on the members. Their array and row types have none."""
    return {(role, privilege)
            for role, held in catalog.privileges(conn).items()
            for privilege in held
            if " on schema " not in privilege and (
                " on type " not in privilege
                or privilege.endswith(("syncsub_event", "syncsub_delivery")))}


def test_the_install_binds_no_namesake(bare, own):
    with bare.connect() as conn:
        namesakes.plant(conn, "mallory", "public", own)
        conn.execute("CREATE EXTENSION syncsub SCHEMA public")
        assert_namesakes_are_unused(conn)


@pytest.mark.parametrize("squatter", [
    "FUNCTION syncsub_guard() RETURNS event_trigger"
    " LANGUAGE plpgsql AS 'BEGIN END'",
    "FUNCTION syncsub_head() RETURNS bigint RETURN 1",
    "TABLE syncsub_keys ()",
    "VIEW syncsub_status AS SELECT",
])
def test_the_install_adopts_no_object_of_the_same_name(bare, squatter):
    with bare.connect() as conn:
        conn.execute(f"""GRANT CREATE ON SCHEMA public TO mallory;
                         SET ROLE mallory; CREATE {squatter}; RESET ROLE""")
        assert outcome(conn.execute, "CREATE EXTENSION syncsub") in (
            "42723", "42P07")


@slow
def test_the_update_binds_no_namesake(installation, new_cluster, own):
    db = empty_database(new_cluster(bindir=installation.bindir))
    with db.connect() as conn:
        conn.execute("CREATE EXTENSION syncsub; CREATE SCHEMA traps")
        conn.execute(SUBSCRIBE + "ALTER SCHEMA traps RENAME TO app")
        conn.execute("SELECT syncsub_grant('pg_monitor', 'admin')")
        write(conn, "s")
        namesakes.plant(conn, "mallory", "public", own)
    installation.install_checkout()
    db.cluster.restart()
    with db.connect() as conn:
        conn.execute(UPDATE)
        assert_namesakes_are_unused(conn)


@slow
def test_the_update_unbinds_what_the_release_bound(installation, new_cluster):
    db = empty_database(new_cluster(bindir=installation.bindir))
    with db.connect() as conn:
        conn.execute("""
            GRANT CREATE ON SCHEMA public TO mallory;
            SET ROLE mallory;
            CREATE FUNCTION nextval(text) RETURNS bigint RETURN 1;
            RESET ROLE;
            CREATE EXTENSION syncsub""")
        assert [used for _, used in namesakes.in_use(conn, "mallory")] == [
            "function nextval(text)"]
    installation.install_checkout()
    with db.connect() as conn:
        conn.execute(UPDATE)
        assert namesakes.in_use(conn, "mallory") == []


def test_default_privileges_grant_nothing(bare):
    with bare.connect() as conn:
        conn.execute(DEFAULT_PRIVILEGES + "CREATE EXTENSION syncsub")
        assert granted(conn) == set()
        conn.execute("CREATE TABLE mine (); SET ROLE mallory; TABLE mine")
        assert outcome(conn.execute, "TABLE syncsub_events") == "42501"
        assert append(conn, "s", {"type": "T"}) == "42501"


@slow
def test_default_privileges_grant_nothing_in_a_restore(bare, new_cluster):
    with bare.connect() as conn:
        conn.execute(DEFAULT_PRIVILEGES + "CREATE EXTENSION syncsub")
    target = new_cluster()
    with target.connect("template1") as conn:
        conn.execute("CREATE ROLE mallory;" + DEFAULT_PRIVILEGES)
    with restore(bare, target, "plain") as conn:
        assert catalog.version(conn) and granted(conn) == set()


@slow
def test_default_privileges_grant_nothing_in_the_update(
        installation, new_cluster):
    db = empty_database(new_cluster(bindir=installation.bindir))
    with db.connect() as conn:
        conn.execute("CREATE EXTENSION syncsub;" + DEFAULT_PRIVILEGES)
    installation.install_checkout()
    with db.connect() as conn:
        conn.execute(UPDATE)
        assert granted(conn) == set()


@pytest.mark.parametrize("predicate", [
    "traps.spring()",
    "traps.spring() OR true",
    "type OPERATOR(traps.=) 'T'",
    "'a'::traps.checked IS NULL",
    "'{a}'::traps.checked[] IS NULL",
    "'(a)'::traps.holder IS NULL",
    "traps.takes('{a}')",
    "type::traps.checked IS NULL",
    "(SELECT traps.spring())",
    "CASE WHEN type = 'T' THEN traps.spring() END",
    "(type, id) OPERATOR(traps.=) ('T', 'a')",
    "query_to_xml('SELECT traps.spring()', true, true, '') IS NULL",
    "true; SELECT traps.spring()",
])
def test_a_stored_predicate_runs_no_code_of_a_user(conn, predicate):
    conn.execute(f"""
        CREATE SCHEMA traps; {namesakes.TRAPS}
        CREATE FUNCTION traps.equal(text, text) RETURNS boolean IMMUTABLE
            {namesakes.TRIP};
        CREATE OPERATOR traps.= (leftarg = text, rightarg = text,
                                 function = traps.equal);
        CREATE DOMAIN traps.checked AS text CHECK (traps.spring());
        CREATE TYPE traps.holder AS (a traps.checked);
        CREATE FUNCTION traps.takes(traps.checked[]) RETURNS bool RETURN true;
        CREATE FUNCTION ignore(syncsub_event) RETURNS void LANGUAGE sql AS ''
    """)
    conn.execute("""
        INSERT INTO syncsub_subscriptions VALUES (
            'edited', 'public', 'ignore', false, 'public', NULL, 'true', %s,
            'rollback', false, false, 'default', 'running', 'sync', false)
    """, [predicate])
    with pytest.raises(psycopg.Error) as caught:
        write(conn, "s")
    assert not namesakes.have_run(conn)
    assert "stored filter" in caught.value.diag.context
    assert column(conn, "SELECT syncsub_cancel('edited')") == [True]
    assert append(conn, "s", {"type": "T"}) == 1
