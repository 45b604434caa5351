"""scripts/demo shows the main job, hands over to psql and cleans up."""

import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

DEMO = Path(__file__).parents[2] / "scripts" / "demo"


def test_demo_with_psql(tmp_path):
    result = subprocess.run(
        [DEMO, "--psql"],
        input="SELECT 'stored: ' || count(*) FROM syncsub_events;\n"
              "\\echo socket: :HOST\n",
        cwd=tmp_path, env={**os.environ, "PGUSER": "not_for_the_demo"},
        capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr

    before, after = result.stdout.split("ERROR:")
    assert re.search(r"account-1 \| +100\n", before)
    assert "balances_balance_check" in after
    assert re.search(r"account-1 \| +100\n", after)
    assert re.search(r"account-1 \| +1 \| Deposited", after)
    assert "stored: 1\n" in after

    socket_directory = Path(re.search("socket: (.*)", after)[1])
    assert not socket_directory.parent.exists()
