"""Watertight meshes of grids: every edge has two faces, and the surface never touches itself."""

from functools import cache

import numpy as np
from scipy import ndimage

from .grid_surface import checked_grid, grid_to_mesh
from .mesh import Mesh

# The thickness, in voxels, of what joins two voxels that share only an edge or a corner.
WELD = 1 / 128
# Probabilities keep this far from the threshold, so that no triangle collapses to a point.
CLEARANCE = 0.02
# Vertices lie on multiples of this share of a voxel, which every file format holds exactly. Else
# rounding tilts the triangles of a flat part, and mesh tools take them to cross each other.
STEP = 1 / 64


def cube_surface(grid: np.ndarray) -> Mesh:
    """The outward faces of a bool [x, y, z] grid that fills the unit cube around the origin.

    Where the surface would pinch, a thin layer that is solid wherever either neighbour is gets
    inserted along all three axes.
    """
    grid = checked_grid(grid)
    solid = np.pad(grid, 1)
    planes = []
    for axis, pinched in enumerate(_pinches(solid).nonzero()):
        after = np.unique(pinched) + 1
        layers = solid.take(after - 1, axis) | solid.take(after, axis)
        solid = np.insert(solid, after, layers, axis)
        places = np.arange(-1.0, len(grid) + 2)
        places[after] += WELD / 2
        planes.append(np.insert(places, after, places[after] - WELD))

    side = max(solid.shape)
    mesh = grid_to_mesh(np.pad(solid, [(0, side - length) for length in solid.shape]))
    corners = np.rint((mesh.vertices + 0.5) * side).astype(int)
    vertices = np.stack([planes[axis][corners[:, axis]] for axis in range(3)], axis=1)
    return Mesh(vertices / len(grid) - 0.5, mesh.faces)


def smooth_surface(probabilities: np.ndarray, threshold: float) -> Mesh:
    """As `cube_surface` of `probabilities > threshold`, but interpolated by marching cubes."""
    from skimage.measure import marching_cubes

    heights = np.pad(probabilities, 1) - threshold
    heights = np.where(heights > 0, heights + CLEARANCE, heights - CLEARANCE)
    vertices, faces, _, _ = marching_cubes(
        heights, 0, gradient_direction="ascent", method="lorensen"
    )
    vertices = np.rint(vertices / STEP) * STEP
    return Mesh((vertices - 0.5) / len(probabilities) - 0.5, faces)


def _pinches(solid: np.ndarray) -> np.ndarray:
    """For each corner between eight voxels, whether the solid or the empty ones fall apart."""
    codes: np.ndarray = solid.view(np.uint8)
    codes = codes[:, :, :-1] << 1 | codes[:, :, 1:]
    codes = codes[:, :-1] << 2 | codes[:, 1:]
    return _pinched_codes()[codes[:-1] << 4 | codes[1:]]


@cache
def _pinched_codes() -> np.ndarray:
    """bool [256], for the eight voxels as the bits of a byte."""
    blocks = np.unpackbits(np.arange(256, dtype=np.uint8)).reshape(256, 2, 2, 2)
    apart = np.array([ndimage.label(block)[1] > 1 for block in blocks])
    return apart | apart[::-1]
