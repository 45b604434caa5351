"""Random input. SYNCSUB_SEEDS=500 runs seeds 0 to 499."""

import copy
import os
import re
from pathlib import Path
from random import Random
from typing import Any, Sequence

import pytest

SEEDS = int(os.environ.get("SYNCSUB_SEEDS", 1))
with_each_seed = pytest.mark.parametrize("seed", range(SEEDS))

REFERENCE = (Path(__file__).parents[3] / "docs/reference.md").read_text()
DOCUMENTED = {
    state for cell in re.findall(r"^\| (`.*?) \|", REFERENCE, re.MULTILINE)
    for state in re.findall(r"`([0-9S][0-9A-Z]{4})`", cell)}

PIECES = [*"aZ09 \t\n\x01\x7f'\"\\{}[](),;:%_$-éß漢😀\u0301\ufeff",
          "NULL", "null", "%s", "%n", "--", "/*", "$$"]


def name(rng: Random) -> str:
    """From 1 to 1,000 bytes that need every kind of quoting."""
    text = "".join(rng.choices(PIECES, k=rng.choice([1, 2, 5, 30, 1000])))
    return text.encode()[:1000].decode(errors="ignore")


def value(rng: Random, depth: int = 3) -> Any:
    """Any JSON value."""
    kind = rng.randrange(5 if depth else 3)
    if kind == 0:
        return rng.choice([None, True, False, "", 0, -1.5, 2**63, -10**200])
    if kind == 1:
        return rng.randint(-1000, 1000)
    if kind == 2:
        return name(rng)
    children = [value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return children if kind == 3 else {name(rng): c for c in children}


def garble(rng: Random, text: str, pieces: Sequence[str] = PIECES) -> str:
    """The text with one stretch replaced."""
    start = rng.randint(0, len(text))
    return (text[:start] + rng.choice(["", *pieces])
            + text[start + rng.choice([0, 1, 1, 4]):])


def damage(rng: Random, node: Any) -> Any:
    """A copy of the JSON value with one change, at any depth."""
    if isinstance(node, str) and rng.random() < 0.7:
        return garble(rng, node)
    if not isinstance(node, (list, dict)) or not node or rng.random() < 0.1:
        return rng.choice([value(rng), [node], None])
    node = copy.copy(node)
    key = rng.choice(range(len(node)) if isinstance(node, list) else [*node])
    if rng.random() < 0.15:
        del node[key]
    else:
        node[key] = damage(rng, node[key])
    return node
