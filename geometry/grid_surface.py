"""The surface of a voxel grid as a mesh."""

import numpy as np

from ..support.errors import InputError
from .compiled import compiled
from .mesh import Mesh

MAX_RESOLUTION = 512


def checked_grid(grid: np.ndarray) -> np.ndarray:
    grid = np.ascontiguousarray(grid)
    if grid.shape != (len(grid),) * 3 or not 0 < len(grid) <= MAX_RESOLUTION:
        raise InputError(f"A grid must be [R, R, R] with R up to {MAX_RESOLUTION}: {grid.shape}.")
    if grid.dtype != bool and not np.isin(grid, (0, 1)).all():
        raise InputError("A grid must hold only 0 and 1. Compare probabilities with a threshold.")
    return grid.astype(bool, copy=False)


def grid_to_mesh(grid: np.ndarray) -> Mesh:
    """The outward faces of a bool [x, y, z] grid that fills the unit cube around the origin."""
    return grid_surface(grid)[0]


def grid_surface(grid: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """As `grid_to_mesh`, with the flat index of each face's voxel."""
    grid = checked_grid(grid)
    padded = np.zeros((len(grid) + 2,) * 3, bool)
    padded[1:-1, 1:-1, 1:-1] = grid
    count = sum(np.count_nonzero(np.diff(padded, axis=axis)) for axis in range(3))
    corners, squares, voxels = _squares(padded.ravel(), len(grid), int(count))
    faces = squares[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return Mesh(corners / len(grid) - 0.5, faces), voxels.repeat(2)


@compiled
def _squares(
    padded: np.ndarray, resolution: int, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shared corners, [count, 4] squares wound to face outward, and the voxel behind each."""
    side = resolution + 2
    steps = (side * side, side, 1)
    corner_numbers = np.full(len(padded), -1, np.int32)
    corners = np.empty((4 * count, 3))
    squares, voxels = np.empty((count, 4), np.int32), np.empty(count, np.int64)
    corner_count = square = 0
    for cell in range(len(padded)):
        if not padded[cell]:
            continue
        x, y, z = cell // steps[0] - 1, cell // side % side - 1, cell % side - 1
        for axis in range(3):
            for outward in (-1, 1):
                if padded[cell + outward * steps[axis]]:
                    continue
                u, v = steps[(axis + outward) % 3], steps[(axis - outward) % 3]
                first = cell + (outward > 0) * steps[axis]
                for i, corner in enumerate((first, first + u, first + u + v, first + v)):
                    if corner_numbers[corner] < 0:
                        corner_numbers[corner] = corner_count
                        for k in range(3):
                            corners[corner_count, k] = corner // steps[k] % side - 1
                        corner_count += 1
                    squares[square, i] = corner_numbers[corner]
                voxels[square] = (x * resolution + y) * resolution + z
                square += 1
    return corners[:corner_count], squares, voxels
