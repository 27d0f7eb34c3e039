"""Solid voxel grids of meshes that need not be watertight."""

import math

import numpy as np

from ..support.errors import InputError
from .compiled import compiled, inlined
from .grid_surface import MAX_RESOLUTION
from .mesh import Mesh, area_vector, centred, dot

# A face that lies between two voxels touches both, whichever way its coordinates were rounded.
REACH = 0.5 + 1e-4


def voxelize(mesh: Mesh, resolution: int = 32) -> np.ndarray:
    """A bool [x, y, z] grid: the voxels that the mesh touches or hides from all six sides.

    The mesh is centred, and the longest side of its bounding box fills the grid, as in 3D-R2N2.
    """
    check_resolution(resolution)
    vertices, faces, sides, _ = centred(mesh)
    points = vertices * (resolution / sides.max()) + (resolution - 1) / 2
    return _carve(_touched_voxels(points, faces, resolution))


def check_resolution(resolution: int) -> None:
    if not 1 <= resolution <= MAX_RESOLUTION:
        raise InputError(f"The resolution must be from 1 to {MAX_RESOLUTION}, not {resolution}.")


def _carve(surface: np.ndarray) -> np.ndarray:
    """Unlike a flood fill, this loses only the voxels in line with a hole."""
    solid = np.ones_like(surface)
    for axis in range(3):
        depth = np.arange(len(surface), dtype=np.int16).reshape([-1] + [1] * (2 - axis))
        solid &= depth >= np.where(surface, depth, len(surface)).min(axis, keepdims=True)
        solid &= depth <= (surface * depth).max(axis, keepdims=True)
    return solid


@compiled
def _touched_voxels(points: np.ndarray, faces: np.ndarray, resolution: int) -> np.ndarray:
    """Voxel (x, y, z) is the unit cube around that point."""
    grid = np.zeros((resolution, resolution, resolution), np.bool_)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        normal = area_vector(points, a, b, c)
        p, q, r = _point(points, a), _point(points, b), _point(points, c)
        along_x = _voxel_range(p[0], q[0], r[0], resolution)
        along_y = _voxel_range(p[1], q[1], r[1], resolution)
        along_z = _voxel_range(p[2], q[2], r[2], resolution)
        for x in range(*along_x):
            for y in range(*along_y):
                for z in range(*_near_plane(x, y, along_z, p, normal)):
                    if not grid[x, y, z]:
                        grid[x, y, z] = _touches((x, y, z), p, q, r)
    return grid


@inlined
def _point(points: np.ndarray, index: int) -> tuple[float, float, float]:
    return points[index, 0], points[index, 1], points[index, 2]


@inlined
def _voxel_range(p: float, q: float, r: float, resolution: int) -> tuple[int, int]:
    first, last = math.ceil(min(p, q, r) - REACH), math.floor(max(p, q, r) + REACH)
    return max(first, 0), min(last + 1, resolution)


@inlined
def _near_plane(x: int, y: int, along_z: tuple, p: tuple, normal: tuple) -> tuple[int, int]:
    """The part of a range along z where voxels touch the triangle's plane."""
    gap = dot(normal, (p[0] - x, p[1] - y, p[2]))
    reach = REACH * (abs(normal[0]) + abs(normal[1]) + abs(normal[2]))
    if normal[2] == 0:
        return along_z if abs(gap) <= reach else (0, 0)
    one, other = (gap - reach) / normal[2], (gap + reach) / normal[2]
    first, last = max(min(one, other), along_z[0]), min(max(one, other), along_z[1] - 1)
    return (math.ceil(first), math.floor(last) + 1) if first <= last else (0, 0)


@inlined
def _touches(voxel: tuple, p: tuple, q: tuple, r: tuple) -> bool:
    """The separating axis test, for a voxel that touches the triangle's plane and bounding box."""
    for start, end, opposite in ((p, q, r), (q, r, p), (r, p, q)):
        x, y, z = end[0] - start[0], end[1] - start[1], end[2] - start[2]
        for axis in ((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0)):
            if _separates(axis, voxel, start, opposite):
                return False
    return True


@inlined
def _separates(axis: tuple, voxel: tuple, p: tuple, q: tuple) -> bool:
    centre, reach = dot(axis, voxel), REACH * (abs(axis[0]) + abs(axis[1]) + abs(axis[2]))
    first, second = dot(axis, p) - centre, dot(axis, q) - centre
    return min(first, second) > reach or max(first, second) < -reach
