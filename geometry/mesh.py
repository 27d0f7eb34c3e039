"""A triangle mesh that is known to be sound."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..support.errors import InputError
from .compiled import compiled, inlined

MAX_FACES = 20_000_000
# Squares of coordinates within these bounds neither overflow nor vanish.
MAX_COORDINATE = 1e100
MIN_EXTENT = 1e-100


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles with y up. The arrays are checked, copied and made read-only.

    Attributes:
        vertices: [N, 3] float64, finite.
        faces: [M, 3] int32, each below N. Their winding does not matter.
    """

    vertices: np.ndarray
    faces: np.ndarray

    def __post_init__(self) -> None:
        vertices = np.array(self.vertices, np.float64, order="C")
        faces = np.asarray(self.faces)
        if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or faces.dtype.kind not in "iu":
            raise InputError(
                f"a mesh needs [N, 3] vertices and [M, 3] integer faces, "
                f"not {list(vertices.shape)} and {list(faces.shape)} of {faces.dtype}"
            )
        check_face_count(len(faces))
        check_indices(faces, len(vertices))
        if not np.abs(vertices).max(initial=0) < MAX_COORDINATE:
            bad = np.argmin((np.abs(vertices) < MAX_COORDINATE).all(axis=1))
            raise InputError(f"vertex {bad} is NaN, infinite or too large: {vertices[bad]}")
        for name, array in ("vertices", vertices), ("faces", faces.astype(np.int32, order="C")):
            array.flags.writeable = False
            object.__setattr__(self, name, array)


def check_face_count(count: int) -> None:
    if count > MAX_FACES:
        raise InputError(f"it has {count:,} faces, over the limit of {MAX_FACES:,}")


def check_indices(indices: np.ndarray, vertex_count: int) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < vertex_count:
        bad = indices.max() if indices.min() >= 0 else indices.min()
        raise InputError(
            f"a face has the index {bad:.0f}, out of range for {vertex_count:,} vertices "
            "counted from 0"
        )


class Centred(NamedTuple):
    """A mesh with the centre of its bounding box at the origin, and its farthest vertex at 1.

    Attributes:
        vertices: [N, 3]. Those that no face uses do not count, and are at the origin.
        faces: [M, 3], only those that have an area.
        sides: The three sides of the bounding box.
        placement: [4, 4], the move and scaling that were applied.
    """

    vertices: np.ndarray
    faces: np.ndarray
    sides: np.ndarray
    placement: np.ndarray


def centred(mesh: Mesh) -> Centred:
    faces = faces_with_area(mesh)
    vertices, sides, centre, scale = _centre(mesh.vertices, faces)
    placement = scaling(scale)
    placement[:3, 3] = -scale * centre
    return Centred(vertices, faces, sides, placement)


def scaling(factor: float) -> np.ndarray:
    """[4, 4], for points (x, y, z, 1)."""
    return np.diag([factor, factor, factor, 1.0])


def faces_with_area(mesh: Mesh) -> np.ndarray:
    faces = _faces_with_area(mesh.vertices, mesh.faces)
    if len(faces) == 0:
        raise InputError("the mesh has no face with any area")
    return faces


@compiled
def _faces_with_area(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    kept = np.empty((len(faces), 3), np.int32)
    count = 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = area_vector(vertices, a, b, c)
        kept[count, 0], kept[count, 1], kept[count, 2] = a, b, c
        count += abs(x) + abs(y) + abs(z) > MIN_EXTENT**2
    return kept[:count]


@compiled
def _centre(
    vertices: np.ndarray, faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    used = np.zeros(len(vertices), np.bool_)
    for face in range(len(faces)):
        used[faces[face, 0]] = used[faces[face, 1]] = used[faces[face, 2]] = True

    moved, sides, centre = np.zeros((len(vertices), 3)), np.zeros(3), np.zeros(3)
    for axis in range(3):
        low, high = np.inf, -np.inf
        for i in range(len(vertices)):
            if used[i]:
                low, high = min(low, vertices[i, axis]), max(high, vertices[i, axis])
        sides[axis], centre[axis] = high - low, (low + high) / 2
        for i in range(len(vertices)):
            if used[i]:
                moved[i, axis] = vertices[i, axis] - centre[axis]

    radius_squared = 0.0
    for i in range(len(moved)):
        radius_squared = max(radius_squared, moved[i, 0] ** 2 + moved[i, 1] ** 2 + moved[i, 2] ** 2)
    scale = radius_squared**-0.5
    for axis in range(3):
        sides[axis] *= scale
        for i in range(len(moved)):
            moved[i, axis] *= scale
    return moved, sides, centre, scale


@inlined
def area_vector(points: np.ndarray, a: int, b: int, c: int) -> tuple[float, float, float]:
    """The normal of a triangle, as long as twice its area."""
    x, y, z = points[a, 0], points[a, 1], points[a, 2]
    ux, uy, uz = points[b, 0] - x, points[b, 1] - y, points[b, 2] - z
    vx, vy, vz = points[c, 0] - x, points[c, 1] - y, points[c, 2] - z
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


@inlined
def dot(u: tuple, v: tuple) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]
