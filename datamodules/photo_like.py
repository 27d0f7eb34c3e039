"""Views of a shape that resemble photos of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry import Camera, voxelize
from ..geometry.photo_shading import shaded_parts
from ..geometry.relaxed_surface import relaxed_scene
from ..geometry.scene import Scene
from ..models.batch import DataSpec
from ..pictures import made_up
from ..support.errors import InputError
from .findings import BLANK
from .records import Shape
from .solids import grid_at, mesh_of

# In radii of the shape's bounding sphere: from a phone at arm's length to a long lens.
NEAREST, FARTHEST = 1.7, 7.0
MOST_INSET = 0.35
# The standard deviation, in degrees, of the azimuth about the front.
FRONT_SPREAD = 45
FRONT_SHARE = 0.65


@dataclass
class PhotoLike:
    """How photos of the shapes are made up.

    Args:
        elevations: The cameras' lowest, commonest and highest angle above the horizon, in degrees.
        front: The azimuth that the shapes face, from which most photos are taken: 0 (+x) in
            3D-R2N2's grids. The default favours no side.
        silhouettes: The share of views that are plain silhouettes.
        rooms: The share of the others that show the shape in a room. The rest are cut out.
        rough_masks: The share of the cut-outs whose mask loses parts and takes in clutter.
    """

    elevations: tuple[float, float, float] = (-10, 20, 60)
    front: float | None = None
    silhouettes: float = 0.3
    rooms: float = 0.65
    rough_masks: float = 0.3

    def __post_init__(self) -> None:
        low, usual, high = self.elevations
        if not (-90 <= low <= usual <= high <= 90 and low < high):
            raise InputError(
                f"photo_like.elevations is {list(self.elevations)}; use three rising angles from "
                "-90 to 90."
            )
        for name in ("silhouettes", "rooms", "rough_masks"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"photo_like.{name} is {getattr(self, name)}; use 0 to 1.")

    def shot(
        self, shape: Shape, spec: DataSpec, seed: int, count: int, random_pose: bool
    ) -> "PhotoShot":
        """The shape before `count` cameras. `seed` chooses them, and all else that varies."""
        generator = np.random.default_rng(seed)
        if shape.grid:
            grid = grid_at(shape, spec.up, spec.resolution)
            if not grid.any():
                raise InputError(f"{shape.grid}: {BLANK}")
            scene = relaxed_scene(grid, generator.uniform(0, MOST_INSET))
        else:
            mesh = mesh_of(shape, spec.up)
            grid, scene = voxelize(mesh, spec.resolution), Scene.of_mesh(mesh)
        if random_pose:
            scene = scene.turned(generator)
        rig = tuple(self._camera(generator) for _ in range(count))
        return PhotoShot(self, scene, grid, rig, generator)

    def fresh_views(
        self, spec: DataSpec, random_pose: bool, shape: Shape, seed: int, chosen: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        shot = self.shot(shape, spec, seed, len(chosen), random_pose)
        return shot.views(spec.view_size), shot.projections()

    def _camera(self, generator: np.random.Generator) -> Camera:
        azimuth = generator.uniform(0, 360)
        if self.front is not None and generator.random() < FRONT_SHARE:
            azimuth = generator.normal(self.front, FRONT_SPREAD)
        distance = 1 / generator.uniform(1 / FARTHEST, 1 / NEAREST)
        field_of_view = 2 * math.degrees(math.asin(1 / distance))
        return Camera(azimuth, generator.triangular(*self.elevations), distance, field_of_view)


@dataclass(frozen=True, eq=False)
class PhotoShot:
    """A shape and its cameras, ready to be photographed."""

    settings: PhotoLike
    scene: Scene
    grid: np.ndarray
    rig: tuple[Camera, ...]
    generator: np.random.Generator

    def views(self, size: int) -> np.ndarray:
        """uint8 RGBA [V, 4, size, size]."""
        return np.stack([self._view(camera, size) for camera in self.rig])

    def projections(self) -> np.ndarray:
        return self.scene.projections(self.rig)

    def _view(self, camera: Camera, size: int) -> np.ndarray:
        light, parts = shaded_parts(self.scene, self.grid, camera, size, self.generator)
        silhouette, room, rough = self.generator.random(3)
        if silhouette < self.settings.silhouettes:
            return made_up.silhouette(parts, self.generator)
        if room < self.settings.rooms:
            return made_up.in_room(light, parts, self.generator)
        return made_up.cut_out(light, parts, rough < self.settings.rough_masks, self.generator)
