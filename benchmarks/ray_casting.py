"""The baseline for views: python -m benchmarks.ray_casting MESH_FOLDER OUT_FOLDER

Open3D reads each mesh and casts its rays, a process for each core, and Pillow writes the PNGs.
"""

import multiprocessing
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import open3d as o3d
from PIL import Image

SIZE, VIEWS = 224, 12


@cache
def ring_rays() -> o3d.core.Tensor:
    """The rays of ring12, around z."""
    turns, elevation = np.radians(np.arange(VIEWS) * 360 / VIEWS), np.radians(30)
    around = np.cos(elevation) * np.stack([np.cos(turns), -np.sin(turns)], axis=1)
    eyes = np.column_stack([around, np.full(VIEWS, np.sin(elevation))]) / np.sin(np.radians(14.7))
    pinhole = o3d.t.geometry.RaycastingScene.create_rays_pinhole
    return o3d.core.Tensor(
        np.stack([pinhole(30, [0, 0, 0], eye, [0, 0, -1], SIZE, SIZE).numpy() for eye in eyes])
    )


@cache
def view_directions() -> np.ndarray:
    directions = ring_rays().numpy()[:, SIZE // 2, SIZE // 2, 3:]
    return (directions / np.linalg.norm(directions, axis=1, keepdims=True))[:, None, :, None]


def cast(vertices: np.ndarray, faces: np.ndarray) -> o3d.core.Tensor:
    """The normals that the rays meet, on one core."""
    vertices = vertices - (vertices.min(0) + vertices.max(0)) / 2
    vertices /= np.linalg.norm(vertices, axis=1).max()
    scene = o3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(vertices.astype(np.float32), faces.astype(np.uint32))
    return scene.cast_rays(ring_rays(), nthreads=1)["primitive_normals"]


def write_views(source: Path, out: Path, path: Path) -> None:
    mesh = o3d.io.read_triangle_mesh(str(path))
    normals = cast(np.asarray(mesh.vertices), np.asarray(mesh.triangles)).numpy()
    views = (np.abs(normals @ view_directions())[..., 0] * 255).astype(np.uint8)
    folder = out / path.parent.relative_to(source)
    folder.mkdir(parents=True, exist_ok=True)
    for number, view in enumerate(views, 1):
        Image.fromarray(view).save(folder / f"{path.stem}_{number:03}.png")


if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    with multiprocessing.Pool() as pool:
        pool.map(partial(write_views, source, out), sorted(source.rglob("*.off")), chunksize=4)
