"""A shape, placed before the cameras."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..support.cores import usable_cores
from ..support.errors import InputError
from .grid_surface import grid_to_mesh
from .lighting import face_greys, face_planes
from .mesh import Mesh, centred, scaling
from .raster import draw
from .repeated_faces import without_duplicates
from .rigs import Camera

MAX_SIZE = 4096
CUBE_RADIUS = math.sqrt(3) / 2
# A rod across the view that is two pixels thick has about this area, divided by the view's side.
WIRE_AREA = 26


def check_size(size: int) -> None:
    if not 1 <= size <= MAX_SIZE:
        raise InputError(f"The size must be from 1 to {MAX_SIZE} pixels, not {size}.")


@dataclass(frozen=True, eq=False)
class Scene:
    """Faces within the unit sphere.

    Attributes:
        diagonal: The length here of a camera's `diagonal` unit.
        closed: Whether the faces that point away from a camera are hidden anyway.
        from_grid: [4, 4], which takes a point here from the shape's grid, the cube [-1, 1]^3.
    """

    vertices: np.ndarray
    faces: np.ndarray
    diagonal: float
    closed: bool
    from_grid: np.ndarray

    @classmethod
    def of_mesh(cls, mesh: Mesh) -> Self:
        vertices, faces, sides, _ = centred(mesh)
        faces = without_duplicates(vertices, faces)
        return cls(vertices, faces, math.hypot(*sides), False, scaling(sides.max() / 2))

    @classmethod
    def of_grid(cls, grid: np.ndarray, scale: float | None = None) -> Self:
        """Centred like a mesh or, with a `scale`, as a cube of that side around the origin."""
        mesh = grid_to_mesh(grid)
        if scale is None and len(mesh.faces):
            return cls._fitted(mesh, True, scaling(0.5))
        return cls.of_cube(mesh, 1.0 if scale is None else scale)

    @classmethod
    def of_cube(cls, surface: Mesh, side: float) -> Self:
        if not 1e-6 < side < 1e6:
            raise InputError(f"The scale of a grid must be from 1e-6 to 1e6, not {side}.")
        vertices, diagonal = surface.vertices / CUBE_RADIUS, 1 / (side * CUBE_RADIUS)
        return cls(vertices, surface.faces.copy(), diagonal, True, scaling(0.5 / CUBE_RADIUS))

    @classmethod
    def _fitted(cls, mesh: Mesh, closed: bool, from_grid: np.ndarray) -> Self:
        vertices, faces, sides, placement = centred(mesh)
        return cls(vertices, faces, math.hypot(*sides), closed, placement @ from_grid)

    def turned(self, random: np.random.Generator) -> Self:
        """The shape in a pose drawn evenly from all, and centred anew. Its grid turns with it."""
        from scipy.spatial.transform import Rotation

        if not len(self.faces):
            return self
        turn = np.eye(4)
        turn[:3, :3] = Rotation.from_quat(random.normal(size=4)).as_matrix()
        mesh = Mesh(self.vertices @ turn[:3, :3].T, self.faces)
        return self._fitted(mesh, self.closed, turn @ self.from_grid)

    def views(
        self,
        rig: tuple[Camera, ...],
        size: int,
        threads: int | None = 1,
        tints: np.ndarray | None = None,
    ) -> np.ndarray:
        """uint8 [V, size, size], as `render` describes. `tints` [M] scale the faces' greys."""
        check_size(size)
        views = np.empty((len(rig), size, size), np.uint8)
        planes = face_planes(self.vertices, self.faces)

        def draw_view(camera: Camera, view: np.ndarray, hairlines: bool = False) -> None:
            axes, distance = camera.axes(), self._distance(camera)
            greys = face_greys(planes, axes, distance, self.closed and distance > 1)
            if tints is not None:
                greys = np.clip(greys * tints, greys > 0, 255).astype(np.uint8)
            angle = camera.field_of_view
            draw(self.vertices, self.faces, greys, axes, distance, angle, view, hairlines)

        if threads == 1:
            list(map(draw_view, rig, views))
        else:
            with ThreadPoolExecutor(threads or usable_cores()) as pool:
                list(pool.map(draw_view, rig, views))
        if all(np.count_nonzero(view) < size / 4 for view in views) and self._is_wiry(size):
            for camera, view in zip(rig, views, strict=True):
                draw_view(camera, view, hairlines=True)
        return views

    def _is_wiry(self, size: int) -> bool:
        """Whether the shape is so thin that it may slip between the pixel centres of any view."""
        a, b, c = self.vertices[self.faces.T]
        area = np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2
        return not self.closed and area < WIRE_AREA / size

    def projections(self, rig: tuple[Camera, ...]) -> np.ndarray:
        """float32 [V, 3, 4], which take a point (x, y, z, 1) of the grid to w (column, row, 1).

        A view spans -1 to 1, and w is 1 at the grid's centre.
        """
        matrices = np.zeros((len(rig), 3, 4))
        for camera, matrix in zip(rig, matrices, strict=True):
            focal_length = 1 / math.tan(math.radians(camera.field_of_view / 2))
            matrix[:, :3] = camera.axes() * [[focal_length], [-focal_length], [-1]]
            matrix[2, 3] = self._distance(camera)
        matrices = matrices @ self.from_grid
        return (matrices / matrices[:, 2:, 3:]).astype(np.float32)

    def _distance(self, camera: Camera) -> float:
        return camera.distance * (self.diagonal if camera.unit == "diagonal" else 1.0)
