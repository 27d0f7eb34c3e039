"""Package exports that are imported on first use."""

import gc
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import resolve_name
from types import ModuleType
from typing import Any


def import_quickly(name: str, package: str | None) -> ModuleType:
    """Imports without the garbage collector, which would scan torch again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return import_module(name, package)
    finally:
        if was_enabled:
            if not gc.get_freeze_count():  # Makes all objects old, which spares two more scans.
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def lazy_exports(package: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """A `__getattr__` for `package`, where `homes` maps each name to a relative module."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = homes[name] if homes[name].startswith(".") else f".{homes[name]}"
        load = import_module if resolve_name(home, package) in sys.modules else import_quickly
        return getattr(load(home, package), name)

    return find
