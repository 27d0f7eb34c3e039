"""Brings grids of any size and place to the common form in which Pix3D's IoU compares them."""

import numpy as np

PIX3D_SIDE = 32
BOX_THRESHOLD = 0.1
POOL = 4
POOLED_ABOVE = 64


def pix3d_grid(grid: np.ndarray) -> np.ndarray:
    """A grid [X, Y, Z] of occupancies or probabilities as float32 [32, 32, 32], not thresholded.

    It is cut to its box, padded to a cube, max-pooled if large, and resampled linearly.
    """
    from scipy.ndimage import zoom

    cube = boxed_in_cube(grid, grid >= BOX_THRESHOLD)
    if len(cube) > POOLED_ABOVE:
        cube = max_pooled(cube, np.arange(0, len(cube), POOL))
    return zoom(cube.astype(np.float32), PIX3D_SIDE / len(cube), order=1, mode="nearest")


def boxed_in_cube(grid: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The box of `grid` that holds all of the bool grid `inside`, centred in a cube of zeros."""
    if not inside.any():
        return np.zeros((1, 1, 1), grid.dtype)
    box = grid[tuple(slice(places.min(), places.max() + 1) for places in inside.nonzero())]
    spare = [max(box.shape) - side for side in box.shape]
    return np.pad(box, [(room // 2, room - room // 2) for room in spare])


def max_pooled(cube: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The greatest value of each block, where blocks begin at `starts` along each axis."""
    for axis in range(3):
        cube = np.maximum.reduceat(cube, starts, axis)
    return cube
