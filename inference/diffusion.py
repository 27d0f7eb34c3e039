"""Distances that shrink between shapes which a chain of close neighbours joins.

This is ranking on manifolds (Zhou et al. 2003) over a graph of mutual nearest neighbours.
"""

from collections.abc import Iterator

import numpy as np

NEIGHBOURS, SIMILARITY_POWER = 10, 3
# The weight that is left to a link which only one of its ends would make.
ONE_WAY = 0.05
SPREAD = 0.8
# A distance is multiplied by (1 + affinity / LEAST_AFFINITY) ** -PULL.
LEAST_AFFINITY, PULL = 0.003, 0.4
# Up to so many shapes the graph is whole. Beyond, it holds a query's nearest.
WHOLE_GRAPH, SHORTLIST = 2000, 256
CHUNK_DISTANCES = 2**22


def distances_from(query: np.ndarray, points: np.ndarray, own: int | None = None) -> np.ndarray:
    """[N] from a point [D] to points [N, D], all of length 1. `own` is the query's row in them."""
    return _pulled(points @ query, query, points, own)


def distances_among(points: np.ndarray) -> Iterator[np.ndarray]:
    """Chunks [rows, N] of `distances_from` each of the points."""
    if len(points) <= WHOLE_GRAPH:
        similarities = points @ points.T
        yield euclidean(similarities) * _factors(similarities, len(points))
        return
    for start, chunk in similarity_chunks(points):
        rows = enumerate(chunk, start)
        yield np.stack([_pulled(row, points[own], points, own) for own, row in rows])


def similarity_chunks(points: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each chunk's first row, and its products [rows, N] with all the points."""
    step = max(1, CHUNK_DISTANCES // len(points))
    for start in range(0, len(points), step):
        yield start, points[start : start + step] @ points.T


def euclidean(similarities: np.ndarray) -> np.ndarray:
    return np.sqrt((2 - 2 * similarities).clip(0))


def _pulled(
    similarities: np.ndarray, query: np.ndarray, points: np.ndarray, own: int | None
) -> np.ndarray:
    distances, near = euclidean(similarities), np.arange(len(points))
    if len(points) > WHOLE_GRAPH:
        near = np.argpartition(distances, SHORTLIST)[:SHORTLIST]
    near = near[near != own]
    nodes = np.vstack([query, points[near]])
    distances[near] *= _factors(nodes @ nodes.T, 1)[0, 1:]
    return distances


def _factors(similarities: np.ndarray, sources: int) -> np.ndarray:
    """[sources, N] in (0, 1], for the distances from the first of N nodes."""
    identity = np.eye(len(similarities), dtype=np.float32)
    links = similarities.clip(0) * (1 - identity)
    last = min(NEIGHBOURS, len(links))
    links *= links >= np.partition(links, -last, axis=1)[:, -last, None]
    links = np.power(links, SIMILARITY_POWER, where=links > 0, out=links)
    links = np.minimum(links, links.T) + ONE_WAY * np.maximum(links, links.T)
    scales = (links.sum(1) + 1e-9) ** -0.5
    walk = identity - SPREAD * scales[:, None] * links * scales
    affinities = np.linalg.solve(walk, identity[:, :sources]).T
    affinities /= affinities.diagonal().copy()[:, None]
    return (1 + affinities.clip(0) / LEAST_AFFINITY) ** -PULL
