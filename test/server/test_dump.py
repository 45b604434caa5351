"""A dump restored into a new cluster is the same store, and carries on."""

import pytest

from support import sample
from support.helpers import append, column

slow = pytest.mark.slow


@pytest.fixture
def source(new_cluster):
    return sample.create(new_cluster())


@pytest.fixture
def target(new_cluster):
    """An empty database in another cluster, which has the roles."""
    database = new_cluster().create_database("restored", extension=False)
    with database.connect() as conn:
        sample.create_roles(conn)
    return database


def copy(source, target, form, dump=(), load=()):
    file = target.cluster.home / "dump"
    source.run("pg_dump", "--format", form, "--file", file, *dump)
    if form == "plain":
        target.run("psql", "-X", "--set=ON_ERROR_STOP=1", "--file", file)
    else:
        target.run("pg_restore", "--exit-on-error", "--dbname", target.name,
                   *load, file)


def assert_restored(source, target):
    with sample.connect(source) as old, sample.connect(target) as new:
        assert sample.contents(new) == sample.contents(old)
        sample.assert_carries_on(new)


def test_every_table_and_sequence_is_marked_for_dumping(conn):
    marked = {name: dumped for name, _, dumped in conn.execute(sample.MEMBERS)}

    assert "syncsub_events" in marked
    assert [name for name in marked if not marked[name]] == []


@pytest.mark.parametrize("form, dump, load", [
    pytest.param("plain", [], [], id="plain"),
    pytest.param("directory", ["--jobs=3"], ["--jobs=3"], id="parallel"),
    pytest.param("custom", [], ["--single-transaction"], id="custom",
                 marks=slow),
    pytest.param("plain", ["--inserts"], [], id="inserts", marks=slow),
])
def test_restore_into_a_new_cluster(source, target, form, dump, load):
    copy(source, target, form, dump, load)
    assert_restored(source, target)


@slow
def test_without_owners_the_handlers_pass_to_whoever_restores(source, target):
    with sample.connect(source) as conn:
        conn.execute("""
            CREATE ROLE left_behind SUPERUSER;
            ALTER FUNCTION note_filtered OWNER TO left_behind;
            ALTER TABLE seen OWNER TO left_behind;
        """)
    copy(source, target, "plain", ["--no-owner"])
    assert_restored(source, target)


@slow
@pytest.mark.parametrize("form, dump, load", [
    ("plain", ["--clean"], []), ("custom", [], ["--clean"])])
def test_clean_restore_replaces_a_store_in_use(
        source, target, form, dump, load):
    with sample.connect(target) as warm:
        sample.create_schema(warm)
        sample.create_history(warm)
        sample.assert_carries_on(warm)

        copy(source, target, form, dump, load)
        with sample.connect(source) as old:
            assert sample.contents(warm) == sample.contents(old)
        sample.assert_carries_on(warm)


@slow
@pytest.mark.parametrize("options", [[], ["--disable-triggers"]], ids=str)
def test_data_restored_after_the_schema(source, target, options):
    copy(source, target, "plain", ["--schema-only"])
    copy(source, target, "plain", ["--data-only", *options])
    assert_restored(source, target)


def test_schema_only_dump_holds_grants_and_no_subscriptions(source, target):
    copy(source, target, "plain", ["--schema-only"])
    with sample.connect(source) as old, sample.connect(target) as new:
        contents = sample.contents(new)
        assert contents["grants"] == sample.contents(old)["grants"]
        assert {k for k in contents if contents[k]} == {"grants", "triggers"}
        assert append(new, "a", {"type": "T", "data": 1}) == 1
        assert column(new, "SELECT syncsub_head()") == [1]
        assert sample.seen(new) == {}
