"""Package exports that are imported on first use."""

import ast
import gc
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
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


def lazy_exports(package: str) -> tuple[list[str], Callable[[str], Any]]:
    """A package's `__all__` and `__getattr__`, for the names that it imports if TYPE_CHECKING."""
    source = ast.parse(Path(sys.modules[package].__file__ or "").read_bytes())
    (block,) = (each for each in source.body if isinstance(each, ast.If))
    homes = {
        alias.name: f"{'.' * line.level}{line.module}"
        for line in block.body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        loaded = resolve_name(homes[name], package) in sys.modules
        return getattr((import_module if loaded else import_quickly)(homes[name], package), name)

    return sorted(homes), find
