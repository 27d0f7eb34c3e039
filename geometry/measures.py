"""Histograms of a shape's surface. They see the proportions and the insides that views miss."""

from functools import cache

import numpy as np

from .integrals import even_samples
from .principal_pose import Posed

MEASURES = 956
POINTS, PAIR_ROUNDS = 8192, 6

# Values, the range that is counted, and the number of bins. Outliers go to the outer bins.
Axis = tuple[np.ndarray, float, float, int]


def surface_measures(posed: Posed) -> np.ndarray:
    """float32 [MEASURES]: four histograms one after another, each as the roots of its shares."""
    points, normals = _samples(posed)
    (x, y, z), (across_x, _, across_z) = np.abs(points), np.abs(normals)
    radii = _lengths(points)
    outward = _cosines(points, normals) / radii
    histograms = [
        _point_pairs(points, normals),
        _histogram([(radii, 0, 2.2, 12), (outward, 0, 1, 6)], 0.6),
        _histogram([(points[0], -2, 2, 10), (y, 0, 1.3, 4), (z, 0, 1, 4)], 0.5),
        _histogram(
            [(x, 0, 1.8, 4), (y, 0, 1.2, 3), (z, 0, 0.8, 3)]
            + [(across, 0, 1, 3) for across in (across_x, across_z)],
            0.4,
        ),
    ]
    return np.concatenate([np.sqrt(each / each.sum()).ravel() for each in histograms], dtype="f4")


def _samples(posed: Posed) -> tuple[np.ndarray, np.ndarray]:
    """Points [3, N] in radii from the centroid, and their unit normals, in a shuffled order."""
    order = np.random.default_rng(0).permutation(POINTS)
    points, (a, b, c) = even_samples(posed.shape.vertices, posed.shape.faces, posed.areas, order)
    points -= posed.centroid[:, None]
    normals = np.cross(b - a, c - a, axis=0)
    return (points / posed.radius).astype("f4"), (normals / _lengths(normals)).astype("f4")


def _point_pairs(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Pairs by their distance, the angles of their normals to their chord, and to each other."""
    first = np.tile(np.vstack([points, normals]), PAIR_ROUNDS)
    second = np.roll(first, 1, axis=1)
    for turn, part in enumerate(np.split(second, PAIR_ROUNDS, axis=1)):
        part[:] = np.roll(part, turn, axis=1)
    chords = first[:3] - second[:3]
    lengths = _lengths(chords)
    cosines = [_cosines(chords, end[3:]) / lengths for end in (first, second)]
    cosines.append(_cosines(first[3:], second[3:]))
    counts = _histogram([(lengths, 0, 3.2, 10), *((each, 0, 1, 4) for each in cosines)], 0.3)
    # A pair has no order.
    rows, columns = np.triu_indices(4)
    return (counts + counts.swapaxes(1, 2))[:, rows, columns]


def _histogram(axes: list[Axis], blur: float) -> np.ndarray:
    """Counts, blurred by so many bins."""
    shape = [bins for *_, bins in axes]
    places = [
        ((values - low) * (bins / (high - low))).astype(np.intp) for values, low, high, bins in axes
    ]
    cells = np.ravel_multi_index(places, shape, mode="clip")
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    for bins in shape:  # Each step moves its axis to the end.
        counts = np.tensordot(counts, _blurring(bins, blur), (0, 0))
    return counts


@cache
def _blurring(bins: int, blur: float) -> np.ndarray:
    weights = np.exp(-(np.subtract.outer(range(bins), range(bins)) ** 2) / (2 * blur**2))
    return weights / weights.sum(1, keepdims=True)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors).sum(0)) + 1e-30


def _cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Without their sign, since a face's winding means nothing."""
    return np.abs((first * second).sum(0))
