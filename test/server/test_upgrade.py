"""After pg_upgrade to a newer PostgreSQL, the store carries on."""

import pytest

from support import sample
from support.cluster import Database

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("mode, preload", [([], ""), (["--link"], "syncsub")],
                         ids=["copied", "linked and preloaded"])
def test_pg_upgrade(new_cluster, older_bindir, newer_bindir, mode, preload):
    # Both sides must agree on checksums, whose default differs by version.
    settings = {"shared_preload_libraries": preload}, ["--data-checksums"]
    old = new_cluster(*settings, bindir=older_bindir)
    new = new_cluster(*settings, bindir=newer_bindir)
    database = sample.create(old)
    with sample.connect(database) as conn:
        before = sample.contents(conn)
    old.stop()
    new.stop()

    result = new.run(
        "pg_upgrade", "--old-bindir", old.bindir, "--old-datadir", old.data,
        "--new-datadir", new.data, "--socketdir", new.home, "--no-sync", *mode,
        check=False, timeout=300)
    logs = [log.read_text() for log in new.data.rglob("pg_upgrade_dump_*.log")]
    assert result.returncode == 0, "\n".join([result.stdout, *logs])

    new.start()
    with sample.connect(Database(new, database.name)) as conn:
        assert sample.contents(conn) == before
        sample.assert_carries_on(conn)
