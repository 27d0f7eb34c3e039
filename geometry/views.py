"""Shaded views of meshes and voxel grids."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..support.errors import InputError
from .grid_surface import grid_surface, grid_to_mesh
from .mesh import Mesh, centred
from .raster import draw, face_planes
from .rigs import Camera, Rig, cameras

MAX_SIZE = 4096
CUBE_RADIUS = math.sqrt(3) / 2


def render(
    mesh: Mesh, rig: Rig = "ring12", size: int = 224, *, seed: int = 0, threads: int | None = None
) -> np.ndarray:
    """Grey views of a mesh, which is centred and scaled to suit the cameras."""
    vertices, sides = centred(mesh)
    return _views(vertices, mesh.faces, math.hypot(*sides), cameras(rig, seed), size, threads)


def render_grid(
    grid: np.ndarray,
    rig: Rig = "ring12",
    size: int = 224,
    *,
    seed: int = 0,
    threads: int | None = None,
    scale: float | None = None,
) -> np.ndarray:
    mesh = grid_to_mesh(grid)
    if scale is None and len(mesh.faces):
        return render(mesh, rig, size, seed=seed, threads=threads)
    diagonal = 1 / ((scale or 1) * CUBE_RADIUS)
    return _views(
        mesh.vertices / CUBE_RADIUS, mesh.faces, diagonal, cameras(rig, seed), size, threads
    )


def render_coloured_grid(
    grid: np.ndarray, colours: np.ndarray, camera_or_rig: Rig, size: int = 224
) -> np.ndarray:
    mesh, voxels = grid_surface(grid)
    tints = (colours.reshape(-1, 3)[voxels].T / 255).copy()
    rig = cameras(camera_or_rig)
    views = np.stack(
        [_views(mesh.vertices / CUBE_RADIUS, mesh.faces, 2, rig, size, 1, t) for t in tints],
        axis=-1,
    )
    views[views == 0] = 255
    return views


def check_size(size: int) -> None:
    if not 1 <= size <= MAX_SIZE:
        raise InputError(f"The size must be from 1 to {MAX_SIZE} pixels, not {size}.")


def _views(
    vertices: np.ndarray,
    faces: np.ndarray,
    diagonal: float,
    rig: tuple[Camera, ...],
    size: int,
    threads: int | None,
    tints: np.ndarray | None = None,
) -> np.ndarray:
    check_size(size)
    views = np.zeros((len(rig), size, size), np.uint8)
    planes = face_planes(vertices, faces)
    tinted = np.ones(len(faces)) if tints is None else tints

    def draw_view(camera: Camera, view: np.ndarray) -> None:
        distance = camera.distance * (diagonal if camera.unit == "diagonal" else 1.0)
        focal = size / 2 / math.tan(math.radians(camera.field_of_view / 2))
        draw(vertices, faces, planes, tinted, camera.axes(), float(distance), focal, view)

    if threads == 1:
        list(map(draw_view, rig, views))
    else:
        with ThreadPoolExecutor(threads or os.cpu_count()) as pool:
            list(pool.map(draw_view, rig, views))
    return views
