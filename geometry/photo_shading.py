"""A shape under random lights, in parts of different materials."""

import numpy as np
from scipy import ndimage

from .lighting import face_planes
from .raster import draw
from .rigs import Camera
from .scene import Scene

# The side of the cube, in voxels of a 32^3 grid, over which the shape's bulk is averaged.
BULK_SIDE = 5
LIGHTS = 2


def shaded_parts(
    scene: Scene, grid: np.ndarray, camera: Camera, size: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Two images [size, size]: the light, in (0, 1], and the part, from 1 to 4. Beyond it, 0.

    The parts follow the shape: 1 and 2 are its body, and 3 and 4 its thinner, outer or lower rest.
    The camera's distance is in radii.
    """
    axes = camera.axes()
    planes = face_planes(scene.vertices, scene.faces)
    facing = (camera.distance * axes[2]).astype(np.float32) @ planes[:3] > planes[3]
    shown = facing if scene.closed else np.ones_like(facing)
    faces = scene.faces[shown]
    normals = (planes[:3] * np.where(facing, np.float32(1), np.float32(-1)))[:, shown]
    to_grid = np.linalg.inv(scene.from_grid)
    corners = (to_grid[:3, :3] @ scene.vertices.T + to_grid[:3, 3:]).astype(np.float32)
    centres = corners.take(faces.T, axis=1).sum(axis=1) / np.float32(3)
    bulk = ndimage.uniform_filter(
        grid.astype(np.float32), BULK_SIDE * len(grid) // 32 | 1, mode="constant"
    )

    light = _light(normals, axes[2], generator)
    # Little light reaches a face that has much of the shape in front of it.
    light *= 1 - generator.uniform(0.3, 1) * _at(bulk, centres + 0.15 * normals)
    parts = _parts(centres, _at(bulk, centres), generator)
    images = np.empty((2, size, size), np.uint8)
    for image, values in zip(images, (1 + 254 * light, parts), strict=True):
        greys = values.astype(np.uint8)
        draw(scene.vertices, faces, greys, axes, camera.distance, camera.field_of_view, image)
    return images[0] / np.float32(255), images[1]


def _at(volume: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The values of a volume that fills the cube [-1, 1]^3, at points [3, M]."""
    side = len(volume)
    x, y, z = ((points + 1) * (side / 2)).astype(np.int32).clip(0, side - 1)
    return volume.take((x * side + y) * side + z)


def _light(normals: np.ndarray, eye: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """[M] in [0, 1], from ambient light and lamps that tend to be above and near the camera."""
    lamps = generator.normal(0.6 * eye + [0, 0.7, 0], 0.6, (LIGHTS, 3)).astype(np.float32)
    lamps /= np.linalg.norm(lamps, axis=1, keepdims=True)
    ambient, *strengths = generator.dirichlet([2] + [1.5] * LIGHTS).astype(np.float32)
    return (ambient + np.array(strengths) @ (0.2 + 0.8 * lamps @ normals).clip(0)).clip(0, 1)


def _parts(centres: np.ndarray, bulk: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    if not len(bulk):
        return bulk
    x, y, z = centres
    traits = np.stack([4 * bulk, y, -abs(x), -abs(z)])
    body = generator.exponential([1, 0.5, 0.5, 0.5]).astype(np.float32) @ traits
    other = generator.normal(size=len(traits)).astype(np.float32) @ traits
    in_rest = body < body.mean() - generator.uniform(0, 1) * body.std()
    return 1 + 2 * in_rest + (other > other.mean() + generator.uniform(0, 1) * other.std())
