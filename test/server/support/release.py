"""A PostgreSQL whose syncsub can be replaced while its servers run."""

import os
import shutil
import subprocess
from pathlib import Path

from support.cluster import BINDIR, WORK
from support.pages import ROOT

# The release that the checkout must be able to update.
VERSION = "0.1.0"
COMMIT = "d73302c"

UPDATE = "ALTER EXTENSION syncsub UPDATE"

BUILD = """
    source scripts/lib.sh
    git archive "$1" | tar --extract --directory="$WORK"
    cd "$WORK"
    PRIVATE=$2 COPT=-O0 install_private
"""


def pg_config(option):
    """One of the directories of the PostgreSQL that all trees are made of."""
    return subprocess.check_output(
        [os.environ["PG_CONFIG"], option], text=True).strip()


def syncsub_files(tree):
    """The library, control file and scripts, relative to the tree's root."""
    folders = pg_config("--pkglibdir"), pg_config("--sharedir") + "/extension"
    return {file.relative_to(tree) for folder in folders
            for file in Path(f"{tree}{folder}").glob("syncsub*")}


def read_package(tree):
    """What was built into the tree; links lead to the system's own files."""
    return {name: (tree / name).read_bytes() for name in syncsub_files(tree)
            if not (tree / name).is_symlink()}


def build_release(directory):
    """Build the release into a new copy of PostgreSQL, and return its root."""
    if not shutil.which("git") or subprocess.run(
            ["git", "cat-file", "-e", COMMIT + "^{commit}"], cwd=ROOT,
            capture_output=True).returncode != 0:
        raise RuntimeError(
            f"the tests of the update build {VERSION} from commit {COMMIT}:"
            " they need git, and a clone with the whole history")
    result = subprocess.run(
        ["bash", "-c", BUILD, "build", COMMIT, directory], cwd=ROOT, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=600)
    if result.returncode != 0:
        raise RuntimeError(f"cannot build {VERSION}:\n{result.stdout}")
    return directory / "postgres"


class Installation:
    """A private copy of PostgreSQL, with the release or the checkout in it."""

    def __init__(self):
        bindir = pg_config("--bindir")
        self._tree = build_release(WORK / "release")
        self._release = read_package(self._tree)
        self._checkout = read_package(Path(str(BINDIR).removesuffix(bindir)))
        self.bindir = Path(f"{self._tree}{bindir}")

    def install_release(self):
        self._install(self._release)

    def install_checkout(self):
        self._install(self._checkout)

    def _install(self, package):
        """Rename into place, as a package manager does.

        A process that has loaded the library thus keeps the one that it has.
        """
        unpacked = self._tree / "unpacked"
        for name, content in package.items():
            unpacked.write_bytes(content)
            unpacked.replace(self._tree / name)
        for name in syncsub_files(self._tree) - package.keys():
            (self._tree / name).unlink()
