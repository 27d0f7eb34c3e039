"""The one way in which this package compiles functions."""

from numba import njit

# NumPy's error model leaves out the check before each division, so that loops can be vectorised.
compiled = njit(cache=True, nogil=True, error_model="numpy")
inlined = njit(cache=True, nogil=True, error_model="numpy", inline="always")
