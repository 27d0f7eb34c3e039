"""A shape's mesh or grid, read in the pose that its data set shares."""

import zlib
from pathlib import Path
from typing import cast

import numpy as np

from ..geometry import Mesh, UpAxis, read_binvox, read_mesh, voxelize
from ..geometry.grid_surface import checked_grid
from ..geometry.pix3d_grid import boxed_in_cube, max_pooled
from ..support.errors import InputError
from .making import once_per_shape
from .records import Shape


def mesh_of(shape: Shape, default_up: str) -> Mesh:
    reading = Path(cast(str, shape.mesh)), shape.up, cast(UpAxis, default_up)
    mesh = once_per_shape(reading, lambda: read_mesh(*reading))
    if not shape.faces_minus_z:
        return mesh
    x, y, z = mesh.vertices.T
    return Mesh(np.stack([-z, y, x], axis=1), mesh.faces)


def own_grid(path: str) -> np.ndarray:
    """The bool [x, y, z] grid of a binvox file, or of Pix3D's voxel.mat."""
    return _read_mat(path) if _is_mat(path) else read_binvox(path)


def grid_at(shape: Shape, default_up: str, side: int) -> np.ndarray:
    """The shape as a bool grid of this side."""
    if not shape.grid:
        return voxelize(mesh_of(shape, default_up), side)
    grid = own_grid(shape.grid)
    if _is_mat(shape.grid):
        # As `voxelize` has it: the longest side fills the grid, and any touch sets a voxel.
        cube = boxed_in_cube(grid, grid)
        return max_pooled(cube, np.arange(side) * len(cube) // side)
    if len(grid) != side:
        raise InputError(
            f"{shape.grid}: its grid is {' x '.join(map(str, grid.shape))}, but resolution is "
            f"{side}. Set resolution to the grids' side."
        )
    return grid


def _is_mat(path: str) -> bool:
    return str(path).lower().endswith(".mat")


def _read_mat(path: str) -> np.ndarray:
    from scipy.io.matlab import MatReadError, loadmat

    unreadable = (MatReadError, NotImplementedError, OSError, zlib.error)
    try:
        stored = loadmat(path, variable_names=["voxel"])["voxel"]
        grid = checked_grid(np.ascontiguousarray(stored.transpose(1, 2, 0) > 0.5))
    except (*unreadable, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: it holds no cube of voxels under the key 'voxel' ({error}). Save it as Pix3D "
            "does, in MATLAB's format 7 or older, or as binvox."
        ) from error
    if not grid.any():
        raise InputError(f"{path}: its grid is empty. Make it again.")
    return grid
