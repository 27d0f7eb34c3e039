"""Checks views and grids against Open3D and real data: python benchmarks/agreement.py DATA

DATA holds ModelNet10/, ShapeNetChairs/ShapeNetVox32/, samples/ShapeNetCore/ and samples/R2N2/.
"""

import argparse
import math
import sys
from pathlib import Path

import numpy as np
import open3d as o3d
from PIL import Image

from shapelight import geometry
from shapelight.geometry import Camera, Mesh
from shapelight.geometry.lighting import face_greys, face_planes
from shapelight.geometry.mesh import centred

CHAIRS = "03001627"
SIZE = 224


def pixel_rays(camera: Camera, size: int) -> np.ndarray:
    """[size, size, 6] origins and directions, by Open3D's own pinhole model."""
    _, up, backward = camera.axes()
    # Open3D's `up` is the direction in which rows count.
    rays = o3d.t.geometry.RaycastingScene.create_rays_pinhole(
        camera.field_of_view, [0, 0, 0], camera.distance * backward, -up, size, size
    )
    return rays.numpy()


def cast(vertices: np.ndarray, faces: np.ndarray, rays: o3d.core.Tensor) -> np.ndarray:
    """The face that each ray hits, or a number beyond the faces."""
    scene = o3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(vertices.astype(np.float32), faces.astype(np.uint32))
    return scene.cast_rays(rays, nthreads=1)["primitive_ids"].numpy()


def compare_with_ray_casting(meshes: list[Mesh]) -> tuple[float, float]:
    """Shares of pixels that agree in silhouette and in grey."""
    rig = geometry.cameras("ring12")
    rays = o3d.core.Tensor(np.stack([pixel_rays(camera, SIZE) for camera in rig]))
    rows = []
    for mesh in meshes:
        vertices, faces, *_ = centred(mesh)
        views = geometry.render(mesh, rig, SIZE, threads=1)
        hits = cast(vertices, faces, rays)

        planes = face_planes(vertices, faces)
        greys = [np.append(face_greys(planes, c.axes(), c.distance, False), 0) for c in rig]
        expected = np.stack(list(map(np.take, greys, np.minimum(hits, len(faces)))))
        silhouette = np.mean((views > 0) == (expected > 0))
        rows.append((silhouette, np.mean(views == expected)))
    return tuple(np.mean(rows, axis=0))


def iou(one: np.ndarray, other: np.ndarray) -> float:
    return (one & other).sum() / (one | other).sum()


def voxel_iou(data: Path) -> float:
    (path,) = (data / "samples/ShapeNetCore" / CHAIRS).glob("*/model.obj")
    real = data / "ShapeNetChairs/ShapeNetVox32" / CHAIRS / path.parent.name / "model.binvox"
    return iou(geometry.voxelize(geometry.read_mesh(path)), geometry.read_binvox(real))


def silhouette_iou(data: Path) -> float:
    root = data / "samples/R2N2"
    scores = []
    for path in sorted((root / "ShapeNetVox32" / CHAIRS).glob("*/model.binvox")):
        folder = root / "ShapeNetRendering" / CHAIRS / path.parent.name / "rendering"
        grid, scale = geometry.read_binvox_with_scale(path)
        rig = geometry.r2n2_cameras(np.loadtxt(folder / "rendering_metadata.txt"))
        for picture in sorted(folder.glob("*.png")):
            real = np.asarray(Image.open(picture).getchannel("A")) > 0
            (view,) = geometry.render_grid(grid, rig[int(picture.stem)], len(real), scale=scale)
            scores.append(iou(view > 0, real))
    return math.fsum(scores) / len(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth ModelNet10 mesh")
    options = parser.parse_args()
    paths = sorted((options.data / "ModelNet10").glob("*/*/*.off"))[:: options.every]
    if not paths:
        parser.error(f"{options.data} has no ModelNet10/CLASS/SPLIT/NAME.off")

    meshes = [geometry.read_mesh(path, "z") for path in paths]
    silhouette, grey = compare_with_ray_casting(meshes)
    checks = [
        ("pixels with Open3D's silhouette", silhouette, 0.999),
        ("pixels with the grey of Open3D's face", grey, 0.999),
        ("IoU of the voxelised chair", voxel_iou(options.data), 0.84),
        ("IoU of the chair grids' silhouettes", silhouette_iou(options.data), 0.89),
    ]
    for name, value, target in checks:
        print(f"{name:<40}{value:10.6f}  target {target}  {'met' if value >= target else 'MISSED'}")
    sys.exit(any(value < target for _, value, target in checks))


if __name__ == "__main__":
    main()
