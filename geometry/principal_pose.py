"""A pose that follows from a shape's surface alone, so that turned copies end up alike."""

from typing import NamedTuple

import numpy as np

from .integrals import integrate
from .mesh import Centred, Mesh, centred
from .repeated_faces import place_hashes
from .scene import Scene

# Variances this close leave their axes to chance, as across a square table or a cube.
TIED = 0.02
CANDIDATE_NORMALS, MOST_VOTERS = 128, 4096
# A face counts as facing a direction within about 10 degrees.
FACING_POWER = 64


class Posed(NamedTuple):
    """A shape with its longest axis along x, and its shortest along z. It is never mirrored.

    Attributes:
        shape: The shape in this pose.
        areas: [M], each face's share of the surface.
        centroid: [3], that of the surface of `shape`.
        radius: The surface's root mean square distance from there.
        moments: Exact integrals over the surface, which copies share whatever their pose, size
            and triangles. Mirror images do not.
    """

    shape: Centred
    areas: np.ndarray
    centroid: np.ndarray
    radius: float
    moments: np.ndarray


def principal_pose(given: Scene) -> Posed:
    # A scene may keep a few repeated faces, and which ones depends on its pose.
    keys = place_hashes(given.vertices)[given.faces].sum(1)
    faces = given.faces[np.sort(np.unique(keys, return_index=True)[1])]
    areas, normals, powers, twist = integrals = integrate(given.vertices, faces)
    area, centroid, covariance = areas.sum(), integrals.centroid, integrals.covariance
    to_centroid = np.column_stack([np.eye(3), -centroid])
    radius = float(np.sqrt(np.trace(covariance)))

    def third_moments(axes: np.ndarray) -> np.ndarray:
        turn = axes @ to_centroid / radius
        return np.einsum("ai,bj,ck,ijk->abc", turn, turn, turn, powers) / area

    variances, columns = np.linalg.eigh(covariance / radius**2)
    variances, axes = variances[::-1], columns.T[::-1].copy()
    _settle_ties(axes, variances, normals, areas)
    # Each axis points to the shape's longer tail, but for the most even one, which keeps the hand.
    skews = np.einsum("aaa->a", third_moments(axes)) / np.maximum(variances, 1e-6) ** 1.5
    axes[skews < 0] *= -1
    axes[np.abs(skews).argmin()] *= np.sign(np.linalg.det(axes))

    shape = centred(Mesh(given.vertices @ axes.T, faces))._replace(faces=faces)
    # The twist tells a screw from its mirror image, which no moment of position does.
    twist = twist[:, :3] - np.cross(centroid, twist[:, 3:])
    moments = np.r_[
        np.log(area / radius**2),
        variances,
        third_moments(axes)[tuple(np.array(_rising_triples()).T)],
        np.diag(axes @ twist @ axes.T) / (area * radius),
    ]
    placed = shape.placement @ np.r_[axes @ centroid, 1]
    return Posed(shape, areas / area, placed[:3], radius * shape.placement[0, 0], moments)


def _settle_ties(
    axes: np.ndarray, variances: np.ndarray, normals: np.ndarray, areas: np.ndarray
) -> None:
    """Turns axes of one variance to the directions that most of the surface faces."""
    tied = variances[1:] > (1 - TIED) * variances[:-1]
    for first in np.flatnonzero(tied):
        free = axes[first : 3 if tied[1] else 2]
        across = normals @ free.T
        lengths = np.linalg.norm(across, axis=1)
        votes = areas * lengths**2
        voters = np.argsort(-votes)[:MOST_VOTERS]
        voters = voters[lengths[voters] > 1e-3]
        if len(voters):
            directions = across[voters] / lengths[voters, None]
            support = (directions[:CANDIDATE_NORMALS] @ directions.T) ** FACING_POWER @ votes[
                voters
            ]
            # The right singular vectors of one row start with it, and complete the basis.
            free[:] = np.linalg.svd(directions[support.argmax(), None]).Vh @ free


def _rising_triples() -> list[tuple[int, int, int]]:
    return [(i, j, k) for i in range(3) for j in range(i, 3) for k in range(j, 3)]
