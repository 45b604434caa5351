"""Each way to install syncsub gives one that runs the README's example.

The packages are built by plain commands, outside the checkout, and go into a
private copy of Debian's PostgreSQL that starts without syncsub.
"""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import release
from support.cluster import WORK
from support.pages import ROOT, run_page

pytestmark = pytest.mark.slow

PG_CONFIG = "/usr/bin/pg_config"
VERSION = re.search(r"default_version = '(.*)'",
                    (ROOT / "syncsub.control").read_text())[1]
DIST = f"syncsub-{VERSION}"
UPDATES = sorted(ROOT.glob("sql/install/syncsub--*--*.sql"))


def run(*command, cwd=WORK, **environment):
    result = subprocess.run(
        command, cwd=cwd, text=True, timeout=600,
        env={**os.environ, "PG_CONFIG": PG_CONFIG, **environment},
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == 0, result.stdout
    return result.stdout.strip()


def directory(tree, option):
    """Where the tree has one of pg_config's directories."""
    return tree / run(PG_CONFIG, option).lstrip("/")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout's files as they are now, committed to a new repository."""
    copy = tmp_path_factory.mktemp("repository")
    run("git", "init", copy)
    run("git", "--work-tree", ROOT, "add", "--all", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit",
        "--no-gpg-sign", "--message=Snapshot", cwd=copy)
    run("git", "reset", "--hard", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def archive(repository):
    run("make", "dist", cwd=repository)
    with zipfile.ZipFile(repository / f"{DIST}.zip") as opened:
        yield opened


@pytest.fixture
def tree(request):
    """A root directory with a PostgreSQL in it, and no syncsub."""
    root = WORK / request.node.name
    shutil.copytree(directory(Path("/"), "--bindir"),
                    directory(root, "--bindir"))
    for option in ("--sharedir", "--pkglibdir"):
        shutil.copytree(directory(Path("/"), option), directory(root, option),
                        ignore=shutil.ignore_patterns("syncsub*"),
                        copy_function=os.symlink)
    return root


def make_install(source, tree):
    run("make", f"--jobs={os.cpu_count()}", cwd=source)
    run("make", "install", f"DESTDIR={tree}", cwd=source)


def check_installation(tree, new_cluster):
    """Run the README in a new server from the tree, and return that server."""
    cluster = new_cluster(bindir=directory(tree, "--bindir"))
    database = cluster.create_database("readme", extension=False)
    with database.connect(prepare_threshold=None) as conn:
        run_page(conn, (ROOT / "README.md").read_text())
        assert conn.execute(
            "SELECT extversion, setting FROM pg_extension, pg_config"
            " WHERE extname = 'syncsub' AND name = 'PKGLIBDIR'"
        ).fetchone() == (VERSION, str(directory(tree, "--pkglibdir")))
        assert conn.execute(
            "SELECT path IS NOT NULL FROM pg_extension_update_paths('syncsub')"
            " WHERE source = %s AND target = %s", [release.VERSION, VERSION]
        ).fetchall() == [(True,)]
    for script in UPDATES:
        installed = directory(tree, "--sharedir") / "extension" / script.name
        assert installed.read_bytes() == script.read_bytes()
    return cluster


def test_the_archive_has_the_metadata_that_pgxn_requires(archive):
    meta = json.loads(archive.read(f"{DIST}/META.json"))
    extension = meta["provides"]["syncsub"]
    assert meta["meta-spec"] == {"version": "1.0.0"}
    assert (meta["name"], meta["license"]) == ("syncsub", "postgresql")
    assert meta["abstract"] and meta["maintainer"]
    assert meta["version"] == extension["version"] == VERSION
    assert re.fullmatch(r"\d+\.\d+\.\d+", VERSION)
    for key in ("file", "docfile"):
        assert f"{DIST}/{extension[key]}" in archive.namelist()


def test_the_archive_has_the_install_and_update_scripts(archive):
    assert UPDATES
    for script in (ROOT / "sql/install/syncsub.sql", *UPDATES):
        assert archive.read(f"{DIST}/sql/install/{script.name}") == (
            script.read_bytes())


def test_only_the_control_file_and_changelog_have_the_version(repository):
    """Apart from what is about the update, which must name its versions."""
    files = run("git", "grep", "-lwF", VERSION, "--", ":!*package*.json",
                ":!sql/install/syncsub--*--*.sql", ":!docs/operations.md",
                ":!test/server/test_update*.py",
                ":!test/server/support/release.py", cwd=repository)
    assert files.split() == ["CHANGELOG.md", "syncsub.control"]


def test_from_the_archive(archive, tmp_path, tree, new_cluster):
    archive.extractall(tmp_path)
    make_install(tmp_path / DIST, tree)
    check_installation(tree, new_cluster)


def test_from_the_deb(repository, tmp_path, tree, new_cluster):
    run(repository / "scripts/deb", cwd=tmp_path)
    [deb] = tmp_path.iterdir()
    major = directory(tree, "--bindir").parent.name
    assert deb.name.startswith(f"postgresql-{major}-syncsub_{VERSION}_")
    assert f"postgresql-{major}" in run("dpkg-deb", "--field", deb, "Depends")
    run("dpkg-deb", "--extract", deb, tree)
    check_installation(tree, new_cluster)


def test_from_a_git_url(repository, tmp_path, tree, new_cluster):
    run("git", "clone", repository.as_uri(), tmp_path)
    make_install(tmp_path, tree)
    cluster = check_installation(tree, new_cluster)
    run("make", "installcheck", cwd=tmp_path,
        PGHOST=str(cluster.home), PGUSER="postgres")
    assert run("git", "status", "--porcelain", cwd=tmp_path) == ""
