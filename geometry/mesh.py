"""A triangle mesh that is known to be sound."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ..support.errors import InputError, unknown_choice
from .compiled import compiled

UpAxis = Literal["x", "y", "z"]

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


def turned_y_up(vertices: np.ndarray, up: UpAxis) -> np.ndarray:
    """Rotates [N, 3] points by the quarter turn that takes the `up` axis to y."""
    if up not in get_args(UpAxis):
        raise unknown_choice("up axis", up, get_args(UpAxis))
    if up == "y":
        return vertices
    x, y, z = vertices.T
    return np.stack((x, z, -y) if up == "z" else (-y, x, z), axis=1)


def centred(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """The [N, 3] vertices, and the three sides of their bounding box.

    The box's centre is at the origin, and the farthest vertex at distance 1. Vertices that no face
    of any area uses do not count, and are put at the origin.
    """
    vertices, sides = _centred(mesh.vertices, mesh.faces)
    if not sides.any():
        raise InputError("none of its faces has any area")
    return vertices, sides


@compiled
def _centred(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    used = np.zeros(len(vertices), np.bool_)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = area_vector(vertices, a, b, c)
        if max(abs(x), abs(y), abs(z)) > MIN_EXTENT**2:
            used[a] = used[b] = used[c] = True

    moved, sides = np.zeros((len(vertices), 3)), np.zeros(3)
    for axis in range(3):
        low, high = np.inf, -np.inf
        for i in range(len(vertices)):
            if used[i]:
                low, high = min(low, vertices[i, axis]), max(high, vertices[i, axis])
        sides[axis] = max(high - low, 0.0)
        for i in range(len(vertices)):
            if used[i]:
                moved[i, axis] = vertices[i, axis] - (low + high) / 2

    radius_squared = MIN_EXTENT**2
    for i in range(len(moved)):
        radius_squared = max(radius_squared, moved[i, 0] ** 2 + moved[i, 1] ** 2 + moved[i, 2] ** 2)
    moved *= radius_squared**-0.5
    sides *= radius_squared**-0.5
    return moved, sides


@compiled
def area_vector(points: np.ndarray, a: int, b: int, c: int) -> tuple[float, float, float]:
    """The normal of a triangle, as long as twice its area."""
    x, y, z = points[a, 0], points[a, 1], points[a, 2]
    ux, uy, uz = points[b, 0] - x, points[b, 1] - y, points[b, 2] - z
    vx, vy, vz = points[c, 0] - x, points[c, 1] - y, points[c, 2] - z
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
