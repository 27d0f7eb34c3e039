"""Finds one mesh saved twice: in another format, vertex order, precision, unit or up axis.

Mirror images, revisions and other tessellations of a shape are not twins.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from .axes import axis_turns
from .compiled import compiled
from .mesh import Mesh, area_vector, centred

# In radii. Four decimals, the fewest that exporters write, move a vertex of a unit shape by less.
ROUNDING = 3e-4
PROBES_PER_SIDE = 4
SIGNATURE_LENGTH = PROBES_PER_SIDE**3 + 1
# Rounding, and cutting a bent quad along its other diagonal, change the area by less than this.
AREA_TOLERANCE = 0.01
MESHES_IN_MEMORY = 16


def shape_signature(mesh: Mesh) -> np.ndarray:
    """float32 [SIGNATURE_LENGTH], which differs between twins by less than ROUNDING throughout.

    It holds the area, and the sorted distances from a lattice of probes to their nearest vertices.
    """
    vertices, faces, sides, _ = centred(mesh)
    steps = np.linspace(-0.4, 0.4, PROBES_PER_SIDE)
    probes = np.array(list(itertools.product(steps, repeat=3))) * sides
    distances, area = _measure(vertices, faces, np.ascontiguousarray(probes.T, np.float32))
    return np.array([*np.sort(distances), math.log(area) * ROUNDING / AREA_TOLERANCE], np.float32)


def find_twins(
    signatures: Sequence[np.ndarray] | np.ndarray, read: Callable[[int], Mesh]
) -> list[list[int]]:
    """The groups of two or more shapes that are the same, as sorted positions in `signatures`.

    Args:
        signatures: The `shape_signature` of each shape.
        read: Gives the shape at a position. It is called only where signatures agree, to compare
            the vertices themselves.
    """
    from scipy.spatial import KDTree

    if len(signatures) < 2:
        return []
    tree = KDTree(np.asarray(signatures))
    second_nearest = tree.query(tree.data, [2], p=np.inf, distance_upper_bound=ROUNDING)[0][:, 0]
    corners = lru_cache(MESHES_IN_MEMORY)(lambda shape: _corners(read(shape)))
    groups, grouped = [], set()
    for first in np.flatnonzero(np.isfinite(second_nearest)).tolist():
        if first in grouped:
            continue
        near = sorted(tree.query_ball_point(tree.data[first], ROUNDING, p=np.inf))
        later = [other for other in near if other > first and other not in grouped]
        if twins := [other for other in later if _coincide(corners(first), corners(other))]:
            groups.append([first, *twins])
            grouped.update(twins)
    return groups


def _corners(mesh: Mesh) -> np.ndarray:
    vertices, faces, _, _ = centred(mesh)
    return vertices[np.bincount(faces.ravel(), minlength=len(vertices)) > 0]


def _coincide(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether quarter turns lay each point of either set on one of the other."""
    from scipy.spatial import KDTree

    if np.array_equal(first, second):
        return True
    trees = KDTree(first), KDTree(second)

    def lie_on(points: np.ndarray, tree: KDTree) -> bool:
        return bool(np.isfinite(tree.query(points, distance_upper_bound=ROUNDING)[0]).all())

    few = first[:: 1 + len(first) // 32]
    return any(
        lie_on(few @ turn, trees[1])
        and lie_on(first @ turn, trees[1])
        and lie_on(second @ turn.T, trees[0])
        for turn in axis_turns()[np.linalg.det(axis_turns()) > 0]
    )


@compiled
def _measure(
    vertices: np.ndarray, faces: np.ndarray, probes: np.ndarray
) -> tuple[np.ndarray, float]:
    """The distance from each of the [3, P] probes to its nearest vertex, and the area."""
    used, area = np.zeros(len(vertices), np.bool_), 0.0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        used[a] = used[b] = used[c] = True
        nx, ny, nz = area_vector(vertices, a, b, c)
        area += math.sqrt(nx * nx + ny * ny + nz * nz) / 2
    nearest = np.full(probes.shape[1], np.inf, np.float32)
    for i in np.flatnonzero(used):
        x, y, z = np.float32(vertices[i, 0]), np.float32(vertices[i, 1]), np.float32(vertices[i, 2])
        for probe in range(len(nearest)):
            dx, dy, dz = probes[0, probe] - x, probes[1, probe] - y, probes[2, probe] - z
            nearest[probe] = min(nearest[probe], dx * dx + dy * dy + dz * dz)
    return np.sqrt(nearest), area
