"""Exact integrals over a mesh's surface, and points spread evenly over it."""

from typing import NamedTuple

import numpy as np

from .compiled import compiled
from .mesh import area_vector

# The plastic number's sequence fills a square evenly, however many of its points are taken.
EVEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


class Integrals(NamedTuple):
    """Below, p is a point of the surface, q is (p, 1), and n is the unit normal there.

    Attributes:
        areas: [M], of the faces.
        normals: [M, 3], their n.
        powers: [4, 4, 4], the integral of q q q.
        twist: [3, 6], the integral of n (p x n, n).
    """

    areas: np.ndarray
    normals: np.ndarray
    powers: np.ndarray
    twist: np.ndarray

    @property
    def centroid(self) -> np.ndarray:
        return self.powers[3, 3, :3] / self.areas.sum()

    @property
    def covariance(self) -> np.ndarray:
        return self.powers[3, :3, :3] / self.areas.sum() - np.outer(self.centroid, self.centroid)


def integrate(vertices: np.ndarray, faces: np.ndarray) -> Integrals:
    return Integrals(*_integrate(vertices, faces))


def even_samples(
    vertices: np.ndarray, faces: np.ndarray, areas: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[3, N] points with equal shares of the area, and the [3 corners, 3, N] of their faces.

    The faces are walked through as listed. `order`, a permutation of 0..N-1, arranges the points.
    """
    steps, passed = order + 0.5, np.cumsum(areas)
    shares = (np.arange(len(order)) + 0.5) * (passed[-1] / len(order))
    chosen = np.searchsorted(passed, shares)[order]
    a, b, c = corners = vertices.take(faces.take(chosen, 0).T, 0).transpose(0, 2, 1).copy()
    u, v = np.modf(EVEN_STEPS[:, None] * steps)[0]
    return a + np.sqrt(u) * (b - a + v * (c - b)), corners


@compiled
def _integrate(
    vertices: np.ndarray, faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    areas, normals = np.empty(len(faces)), np.empty((len(faces), 3))
    powers, twist = np.zeros((4, 4, 4)), np.zeros((3, 6))
    a, b, c, s = np.ones(4), np.ones(4), np.ones(4), np.full(4, 3.0)
    for face in range(len(faces)):
        x, y, z = area_vector(vertices, faces[face, 0], faces[face, 1], faces[face, 2])
        areas[face] = area = max(np.sqrt(x * x + y * y + z * z), 1e-300) / 2
        x, y, z = x / (2 * area), y / (2 * area), z / (2 * area)
        normals[face, 0], normals[face, 1], normals[face, 2] = x, y, z
        for i in range(3):
            a[i], b[i] = vertices[faces[face, 0], i], vertices[faces[face, 1], i]
            c[i] = vertices[faces[face, 2], i]
            s[i] = a[i] + b[i] + c[i]
        moment = (s[1] * z - s[2] * y) / 3, (s[2] * x - s[0] * z) / 3, (s[0] * y - s[1] * x) / 3
        for i in range(3):
            for j in range(3):
                twist[i, j] += area * normals[face, i] * moment[j]
                twist[i, 3 + j] += area * normals[face, i] * normals[face, j]
        # A triangle's integral is the part of this that is symmetric in i, j and k.
        for i in range(4):
            for j in range(4):
                aa, bb, cc = a[i] * a[j], b[i] * b[j], c[i] * c[j]
                pairs = s[i] * s[j] + 3 * (aa + bb + cc)
                for k in range(4):
                    triples = aa * a[k] + bb * b[k] + cc * c[k]
                    powers[i, j, k] += area * (pairs * s[k] + 2 * triples)
    symmetric = powers + powers.transpose(1, 2, 0) + powers.transpose(2, 0, 1)
    return areas, normals, symmetric / 180, twist
