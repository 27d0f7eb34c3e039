"""Cuts polygons into triangles."""

from typing import NamedTuple, Self

import numpy as np

from ..support.errors import InputError
from .axes import UpAxis
from .compiled import compiled, inlined
from .mesh import area_vector, check_face_count, check_indices

# Cutting a concave polygon takes time that grows at least with the square of this.
MAX_CORNERS = 10_000


class Polygons(NamedTuple):
    """A mesh as a file has it, not yet checked.

    Attributes:
        vertices: [N, 3].
        corners: The vertex indices of all faces, end to end.
        sizes: How many corners each face has.
        up: The axis that points up, where the format defines one.
    """

    vertices: np.ndarray
    corners: np.ndarray
    sizes: np.ndarray
    up: UpAxis | None = None

    @classmethod
    def of_triangles(
        cls, vertices: np.ndarray, faces: np.ndarray, up: UpAxis | None = None
    ) -> Self:
        return cls(vertices, faces.ravel(), np.full(faces.size // 3, 3), up)


def strip_triangles(strip: np.ndarray) -> np.ndarray:
    """[M, 3] faces of a triangle strip, which starts anew after each -1."""
    faces = np.stack([strip[:-2], strip[1:-1], strip[2:]], axis=1)
    faces[1::2] = faces[1::2, ::-1].copy()
    return faces[(faces != -1).all(axis=1)]


def triangulate(polygons: Polygons) -> np.ndarray:
    """[M, 3] faces that cover the polygons, concave ones too. Points and lines are left out."""
    vertices, corners, sizes, _ = polygons
    check_indices(corners, len(vertices))
    indices = corners.astype(np.int32)
    if (indices != corners).any():
        raise InputError("a face has a vertex index that is not a whole number")
    if (sizes == 3).all():
        return indices.reshape(-1, 3)
    if sizes.max() > MAX_CORNERS:
        raise InputError(f"a face has {sizes.max():,} corners, over the limit of {MAX_CORNERS:,}")
    count = int(np.maximum(sizes - 2, 0).sum())
    check_face_count(count)
    return _clip_ears(np.array(vertices, np.float64, order="C"), indices, sizes, count)


@compiled
def _clip_ears(
    points: np.ndarray, corners: np.ndarray, sizes: np.ndarray, count: int
) -> np.ndarray:
    faces = np.empty((count, 3), np.int32)
    face = start = 0
    for size in sizes:
        ring = corners[start : start + size]
        start += size
        nx = ny = nz = 0.0
        for i in range(2, size):
            x, y, z = area_vector(points, ring[0], ring[i - 1], ring[i])
            nx, ny, nz = nx + x, ny + y, nz + z

        tip, tried = 1, 0
        while len(ring) >= 3:
            tip %= len(ring)
            # A polygon that crosses itself may have no ear, and is then cut as a fan.
            if tried < len(ring) and not _is_ear(points, ring, tip, (nx, ny, nz)):
                tried += 1
                tip += -tried if tried % 2 else tried  # The next ear is most often near the last.
                continue
            faces[face, 0], faces[face, 1] = ring[tip - 1], ring[tip]
            faces[face, 2] = ring[(tip + 1) % len(ring)]
            face += 1
            for i in range(tip, len(ring) - 1):
                ring[i] = ring[i + 1]
            ring = ring[:-1]
            if tried <= len(ring):
                tried = 0
    return faces


@inlined
def _is_ear(points: np.ndarray, ring: np.ndarray, tip: int, normal: tuple) -> bool:
    a, b, c = ring[tip - 1], ring[tip], ring[(tip + 1) % len(ring)]
    if _turn(points, a, b, c, normal) < 0:
        return False
    for other in ring:
        ab, bc = _turn(points, other, a, b, normal), _turn(points, other, b, c, normal)
        if ab > 0 and bc > 0 and _turn(points, other, c, a, normal) >= 0:
            return False
    return True


@inlined
def _turn(points: np.ndarray, a: int, b: int, c: int, normal: tuple) -> float:
    x, y, z = area_vector(points, a, b, c)
    return x * normal[0] + y * normal[1] + z * normal[2]
