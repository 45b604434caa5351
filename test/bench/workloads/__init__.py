"""Each module here is a group of workloads, which it lists in WORKLOADS."""

import importlib
import pkgutil

from model import Workload


def groups() -> dict[str, list[Workload]]:
    return {
        name: importlib.import_module(f"{__name__}.{name}").WORKLOADS
        for _, name, _ in pkgutil.iter_modules(__path__)}
