"""The two ways in which this package compiles functions. Both release the GIL.

numba's cache notices a change only to a function's own file. After editing a helper that another
file calls, delete __pycache__.
"""

from numba import njit

# NumPy's error model leaves out the check before each division, so that loops can be vectorised.
compiled = njit(cache=True, nogil=True, error_model="numpy")
# For helpers of inner loops. They cannot allocate, and so need not count references to arrays.
inlined = njit(cache=True, nogil=True, error_model="numpy", forceinline=True, _nrt=False)  # type: ignore[call-overload]
