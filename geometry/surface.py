"""A mesh's surface apart from its pose, size and triangles."""

import math
from functools import cached_property

import numpy as np

from .integrals import even_samples, integrate
from .mesh import Mesh, centred
from .nearest import BoxTree
from .repeated_faces import place_hashes

SAMPLES = 8192
# Odd, and near SAMPLES over the golden ratio: it visits every sample, and evenly from the start.
GOLDEN_STRIDE = 5063
CORNERS = 4096
# The invariants look at these distances from the centre, each through a window of this width.
SHELLS, SHELL_WIDTH = np.linspace(0.2, 1.8, 5), 0.3
DEGREES = 7
INVARIANTS = 3 + len(SHELLS) * DEGREES
# Other samples of one surface move its invariants by less than this.
SAMPLING_NOISE = 0.01


class Surface:
    """Triangles around the centre of their area, along their principal axes, at an RMS radius of 1.

    Attributes:
        axes: [3, 3], the rotation whose columns are the principal axes in the mesh, longest first.
        spreads: The standard deviation along each of them.
        samples: [SAMPLES, 3] points spread evenly over the area, and so is any leading part.
        invariants: float32 [INVARIANTS], which no turn or mirroring changes, and an edit little.
    """

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        integrals = integrate(vertices, faces)
        variances, axes = np.linalg.eigh(integrals.covariance)
        variances = np.maximum(variances[::-1], 0)
        self.axes = axes[:, ::-1] * np.sign(np.linalg.det(axes[:, ::-1]))
        self.spreads = np.sqrt(variances / variances.sum())
        self._vertices = (vertices - integrals.centroid) @ (self.axes / math.sqrt(variances.sum()))
        self._faces, self.face_count = faces, len(faces)
        # In the order of distance from the centre, which no pose or face order changes.
        radii = np.square(self._vertices).sum(axis=1)[faces] @ np.ones(3)
        order = np.argsort(radii.astype(np.float32))
        areas, spread = integrals.areas[order], np.arange(SAMPLES) * GOLDEN_STRIDE % SAMPLES
        self.samples = even_samples(self._vertices, faces[order], areas, spread)[0].T
        self.invariants = self._invariants()

    @cached_property
    def tree(self) -> BoxTree:
        return BoxTree(self._vertices[self._faces])

    @cached_property
    def corners(self) -> np.ndarray:
        """[N, 3] vertices, which crowd on the small details that samples miss."""
        used = np.flatnonzero(np.bincount(self._faces.ravel()))
        return self._vertices[used[:: 1 + len(used) // CORNERS]]

    def _invariants(self) -> np.ndarray:
        """The spreads, and the norm of each degree of spherical harmonics in each shell."""
        radii = np.linalg.norm(self.samples, axis=1)
        windows = np.exp(-0.5 * np.square((radii - SHELLS[:, None]) / SHELL_WIDTH), dtype="f4")
        harmonics = _harmonics((self.samples.T / np.maximum(radii, 1e-9)).astype("f4", order="C"))
        powers = np.square(windows @ harmonics.T / SAMPLES)
        norms = np.sqrt(np.add.reduceat(powers, np.arange(DEGREES) ** 2, axis=1))
        return np.array([*self.spreads, *norms.ravel()], np.float32)


def surfaces_of(mesh: Mesh) -> list[Surface]:
    """The surface with each face once and, if that weighs its parts otherwise, with all its faces.

    Many meshes store faces twice, once for each side. A copy may have dropped the repeats, or may
    have cut the two sides differently, so that they no longer show as repeats.
    """
    vertices, faces, _, _ = centred(mesh)
    _, distinct = np.unique(place_hashes(vertices + 0.0)[faces].sum(axis=1), return_index=True)
    surfaces = [Surface(vertices, faces[np.sort(distinct)])]
    if len(distinct) < len(faces):
        whole = Surface(vertices, faces)
        if np.linalg.norm(whole.invariants - surfaces[0].invariants) > SAMPLING_NOISE:
            surfaces.append(whole)
    return surfaces


def _harmonics(directions: np.ndarray) -> np.ndarray:
    """[DEGREES^2, N] real spherical harmonics of [3, N] unit vectors, of norm 1 in each degree."""
    x, y, z = directions
    rows = np.empty((DEGREES**2, len(x)), np.float32)
    cosine, sine, start = np.ones_like(x), np.zeros_like(x), 1.0
    for order in range(DEGREES):
        before, legendre = 0 * z, start + 0 * z
        for degree in range(order, DEGREES):
            middle = degree * degree + degree
            rows[middle - order], rows[middle + order] = legendre * sine, legendre * cosine
            following = (2 * degree + 1) * z * legendre - math.sqrt(degree**2 - order**2) * before
            before, legendre = legendre, following / math.sqrt((degree + 1) ** 2 - order**2)
        cosine, sine = cosine * x - sine * y, sine * x + cosine * y
        start *= math.sqrt((2 * order + 1) / (2 * order + 2)) if order else 1.0
    return rows
