"""Node programs, installed outside the checkout."""

import shutil
import subprocess


def install(package, directory):
    """Copy a package into the directory, with what it depends on."""
    shutil.copytree(package, directory, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("node_modules"))
    subprocess.run(
        ["npm", "install", "--no-package-lock", "--ignore-scripts",
         "--no-audit", "--no-fund"], cwd=directory, check=True, timeout=300)
