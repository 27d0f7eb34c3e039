"""Shaded views of meshes and voxel grids."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ..support.errors import InputError
from .duplicates import without_duplicates
from .grid_surface import grid_surface, grid_to_mesh
from .lighting import face_greys, face_planes
from .mesh import Mesh, centred
from .raster import draw
from .rigs import Camera, Rig, cameras

MAX_SIZE = 4096
CUBE_RADIUS = math.sqrt(3) / 2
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
    return _Scene.fitted(mesh, closed=False).views(cameras(rig, seed), size, threads)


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
    if scale is not None and not 1e-6 < scale < 1e6:
        raise InputError(f"The scale of a grid must be from 1e-6 to 1e6, not {scale}.")
    mesh = grid_to_mesh(grid)
    if scale is None and len(mesh.faces):
        scene = _Scene.fitted(mesh, closed=True)
    else:
        scene = _Scene.of_cube(mesh, scale or 1.0)
    return scene.views(cameras(rig, seed), size, threads)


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
    scene, rig = _Scene.of_cube(mesh, 1 / (2 * CUBE_RADIUS)), cameras(camera_or_rig)
    tints = colours.reshape(-1, 3)[voxels].T / FULL_COLOUR
    views = np.stack([scene.views(rig, size, 1, tint) for tint in tints], axis=-1)
    views[views == 0] = 255
    return views


def check_size(size: int) -> None:
    if not 1 <= size <= MAX_SIZE:
        raise InputError(f"The size must be from 1 to {MAX_SIZE} pixels, not {size}.")


@dataclass
class _Scene:
    """Faces within the unit sphere, and the length there of a camera's `diagonal` unit."""

    vertices: np.ndarray
    faces: np.ndarray
    diagonal: float
    closed: bool

    @classmethod
    def fitted(cls, mesh: Mesh, closed: bool) -> "_Scene":
        vertices, faces, sides = centred(mesh)
        return cls(vertices, without_duplicates(vertices, faces), math.hypot(*sides), closed)

    @classmethod
    def of_cube(cls, mesh: Mesh, side: float) -> "_Scene":
        return cls(
            mesh.vertices / CUBE_RADIUS, mesh.faces.copy(), 1 / (side * CUBE_RADIUS), closed=True
        )

    def views(
        self,
        rig: tuple[Camera, ...],
        size: int,
        threads: int | None,
        tints: np.ndarray | None = None,
    ) -> np.ndarray:
        check_size(size)
        views = np.empty((len(rig), size, size), np.uint8)
        planes = face_planes(self.vertices, self.faces)

        def draw_view(camera: Camera, view: np.ndarray) -> None:
            axes = camera.axes()
            distance = camera.distance * (self.diagonal if camera.unit == "diagonal" else 1.0)
            greys = face_greys(planes, axes, distance, self.closed and distance > 1)
            if tints is not None:
                greys = np.clip(greys * tints, greys > 0, 255).astype(np.uint8)
            draw(self.vertices, self.faces, greys, axes, distance, camera.field_of_view, view)

        if threads == 1:
            list(map(draw_view, rig, views))
        else:
            with ThreadPoolExecutor(threads or os.cpu_count()) as pool:
                list(pool.map(draw_view, rig, views))
        return views
