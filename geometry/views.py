"""Shaded views of meshes and voxel grids."""

import numpy as np

from ..support.errors import InputError
from .grid_surface import grid_surface
from .mesh import Mesh
from .rigs import Rig, cameras
from .scene import CUBE_RADIUS, Scene

# The grey of a face that shows its colour in full.
FULL_COLOUR = 210


def render(
    mesh: Mesh, rig: Rig = "ring12", size: int = 224, *, seed: int = 0, threads: int | None = None
) -> np.ndarray:
    """Grey views of a mesh, which is first centred and scaled to suit the cameras.

    Args:
        mesh: The shape, with y up.
        rig: A name that `cameras` knows, or cameras.
        size: The side of a view in pixels.
        seed: Chooses the cameras of a random rig.
        threads: None uses every core, and 1 stays on the calling thread.

    Returns:
        uint8 [V, size, size]: 0 for the background, at least 1 for the shape.
    """
    return Scene.of_mesh(mesh).views(cameras(rig, seed), size, threads)


def render_grid(
    grid: np.ndarray,
    rig: Rig = "ring12",
    size: int = 224,
    *,
    seed: int = 0,
    threads: int | None = None,
    scale: float | None = None,
) -> np.ndarray:
    """As `render`, for the surface of a bool [x, y, z] grid.

    With the `scale` of a binvox header, the grid is instead placed as 3D-R2N2's cameras saw it: as
    a cube of that side around the origin.
    """
    return Scene.of_grid(grid, scale).views(cameras(rig, seed), size, threads)


def render_coloured_grid(
    grid: np.ndarray, colours: np.ndarray, camera_or_rig: Rig, size: int = 224
) -> np.ndarray:
    """uint8 [V, size, size, 3] views, on white, of a grid with uint8 [R, R, R, 3] `colours`.

    The grid's whole cube is in view whatever it holds, so that pictures of two grids compare.
    """
    mesh, voxels = grid_surface(grid)
    if colours.shape != (*grid.shape, 3) or colours.dtype != np.uint8:
        raise InputError(
            f"Colours must be uint8 {[*grid.shape, 3]}, not {colours.dtype} {list(colours.shape)}."
        )
    scene, rig = Scene.of_cube(mesh, 1 / (2 * CUBE_RADIUS)), cameras(camera_or_rig)
    tints = colours.reshape(-1, 3)[voxels].T / FULL_COLOUR
    views = np.stack([scene.views(rig, size, 1, tint) for tint in tints], axis=-1)
    views[views == 0] = 255
    return views
