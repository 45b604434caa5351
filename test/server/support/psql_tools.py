"""Runs the scripts in tools/ as docs/migration.md says to."""

import shutil
from pathlib import Path

TOOLS = Path(__file__).parents[3] / "tools"


def run_tool(db, name, *arguments, **options):
    # The server's user may have no right to read the checkout.
    script = shutil.copy(TOOLS / f"{name}.sql", db.cluster.home)
    return db.run("psql", "-X", *arguments, "-f", script, **options)
