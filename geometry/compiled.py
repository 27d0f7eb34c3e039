"""The two ways in which this package compiles functions. Both release the GIL."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import FunctionCache

from ..support.progress import notice_once

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model leaves out the check before each division, so loops can be vectorised.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
HELPER_OPTIONS: dict[str, Any] = {"forceinline": True, "_nrt": False}


def compiled(function: Function) -> Function:
    dispatcher: Any = njit(**OPTIONS)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # Neither the install nor the home folder can be written to.
        notice_once("Compiling anew on each start. To keep the result, set NUMBA_CACHE_DIR.")
    return dispatcher


def inlined(function: Function) -> Function:
    """For helpers of inner loops. They cannot allocate, and so need not count references to arrays.

    They are cached as a part of their callers.
    """
    helper: Any = njit(**OPTIONS, **HELPER_OPTIONS)(function)
    return helper


class _Cache(FunctionCache):
    """numba's own fails on a damaged file or a full disk, and outlives a helper in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = self._cache_file._source_stamp, _digest_of_helpers()

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # Unpickling can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


@cache
def _digest_of_helpers() -> bytes:
    """Of the files that hold what a function in another file may have compiled into itself."""
    sources = map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py")))
    helpers = (source for source in sources if b"@inlined" in source or b"numba." in source)
    return hashlib.sha256(b"".join(helpers)).digest()
