"""The two ways in which this package compiles functions. Both release the GIL.

numba's cache notices a change only to a function's own file. After editing a helper that another
file calls, delete __pycache__.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba import njit

from ..support.progress import notice

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        # NumPy's error model leaves out the check before each division, so loops can be vectorised.
        dispatcher: Any = njit(nogil=True, error_model="numpy", **options)(function)
        try:
            dispatcher.enable_caching()
        except RuntimeError:  # Neither the install nor the home folder can be written to.
            _name_missing_cache()
        return dispatcher

    return decorate


@cache
def _name_missing_cache() -> None:
    notice("Compiling anew, as on each start. To keep the result, set NUMBA_CACHE_DIR to a folder.")


compiled = _compiler()
# For helpers of inner loops. They cannot allocate, and so need not count references to arrays.
inlined = _compiler(forceinline=True, _nrt=False)
