"""The nearest points of a surface, through a tree of boxes around its triangles."""

import math

import numpy as np

from .compiled import compiled, inlined
from .mesh import dot

LEAF_FACES = 4
DEEPEST = 64


class BoxTree:
    """Node i has the children 2 i and 2 i + 1, which halve its triangles along their longest side.

    Args:
        triangles: [M, 3, 3], each with an area.
    """

    def __init__(self, triangles: np.ndarray) -> None:
        leaves = 1 << max(math.ceil(math.log2(len(triangles) / LEAF_FACES)), 0)
        self.triangles = triangles[_halving_order(triangles.sum(axis=1), leaves)]
        self._boxes = _boxes(self.triangles, leaves)

    def offsets(self, points: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Each of [N, 3] points' distance, at most `reach`, and its offset from the nearest point.

        The offset is 0 beyond `reach`.
        """
        return _offsets(self.triangles, self._boxes, np.ascontiguousarray(points), reach)

    def distances(self, points: np.ndarray, reach: float) -> np.ndarray:
        """As `offsets`, for points of any shape [..., 3]."""
        return self.offsets(points.reshape(-1, 3), reach)[0].reshape(points.shape[:-1])


@compiled
def _halving_order(centres: np.ndarray, leaves: int) -> np.ndarray:
    order, parts = np.arange(len(centres)), 1
    while parts < leaves:
        for part in range(parts):
            first, last = len(order) * part // parts, len(order) * (part + 1) // parts
            longest, widest = 0, -1.0
            for axis in range(3):
                low, high = np.inf, -np.inf
                for i in range(first, last, 1 + (last - first) // 32):
                    low, high = (
                        min(low, centres[order[i], axis]),
                        max(high, centres[order[i], axis]),
                    )
                if high - low > widest:
                    longest, widest = axis, high - low
            middle = len(order) * (2 * part + 1) // (2 * parts)
            _select(order, centres[:, longest], first, last - 1, middle)
        parts *= 2
    return order


@inlined
def _select(order: np.ndarray, keys: np.ndarray, first: int, last: int, middle: int) -> None:
    """Hoare's selection: no key before `middle` is larger than one after it."""
    while first < last:
        pivot, i, j = keys[order[middle]], first, last
        while i <= j:
            while keys[order[i]] < pivot:
                i += 1
            while keys[order[j]] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        first, last = (i if j < middle else first), (j if middle < i else last)


@compiled
def _boxes(triangles: np.ndarray, leaves: int) -> np.ndarray:
    """[2 leaves, 6]: the low and the high corner of each node."""
    boxes = np.empty((2 * leaves, 6))
    for node in range(2 * leaves - 1, 0, -1):
        for axis in range(3):
            low, high = np.inf, -np.inf
            if node < leaves:
                low = min(boxes[2 * node, axis], boxes[2 * node + 1, axis])
                high = max(boxes[2 * node, 3 + axis], boxes[2 * node + 1, 3 + axis])
            else:
                for face in range(*_faces_of(node, leaves, len(triangles))):
                    for corner in range(3):
                        value = triangles[face, corner, axis]
                        low, high = min(low, value), max(high, value)
            boxes[node, axis], boxes[node, 3 + axis] = low, high
    return boxes


@inlined
def _faces_of(node: int, leaves: int, count: int) -> tuple[int, int]:
    return count * (node - leaves) // leaves, count * (node - leaves + 1) // leaves


@compiled
def _offsets(
    triangles: np.ndarray, boxes: np.ndarray, points: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    distances, offsets = np.empty(len(points)), np.zeros((len(points), 3))
    leaves, nodes, gaps = len(boxes) // 2, np.empty(DEEPEST, np.int64), np.empty(DEEPEST)
    for i in range(len(points)):
        point, least = (points[i, 0], points[i, 1], points[i, 2]), reach * reach
        nodes[0], gaps[0], pending = 1, 0.0, 1
        while pending:
            pending -= 1
            node = nodes[pending]
            if gaps[pending] >= least:
                continue
            if node >= leaves:
                for face in range(*_faces_of(node, leaves, len(triangles))):
                    offset = _from_triangle(triangles, face, point)
                    if dot(offset, offset) < least:
                        least = dot(offset, offset)
                        offsets[i, 0], offsets[i, 1], offsets[i, 2] = offset
                continue
            left, right = _gap(boxes, 2 * node, point), _gap(boxes, 2 * node + 1, point)
            nodes[pending], gaps[pending] = 2 * node + (right >= left), max(left, right)
            nodes[pending + 1], gaps[pending + 1] = 2 * node + (right < left), min(left, right)
            pending += 2
        distances[i] = math.sqrt(least)
    return distances, offsets


@inlined
def _gap(boxes: np.ndarray, node: int, point: tuple) -> float:
    """The squared distance to a node's box."""
    x = max(boxes[node, 0] - point[0], point[0] - boxes[node, 3], 0.0)
    y = max(boxes[node, 1] - point[1], point[1] - boxes[node, 4], 0.0)
    z = max(boxes[node, 2] - point[2], point[2] - boxes[node, 5], 0.0)
    return x * x + y * y + z * z


@inlined
def _from_triangle(triangles: np.ndarray, face: int, point: tuple) -> tuple[float, float, float]:
    """The point's offset from the triangle's plane if it lies over it, or else from an edge."""
    a = triangles[face, 0, 0], triangles[face, 0, 1], triangles[face, 0, 2]
    b = triangles[face, 1, 0], triangles[face, 1, 1], triangles[face, 1, 2]
    c = triangles[face, 2, 0], triangles[face, 2, 1], triangles[face, 2, 2]
    u, v, w = _less(b, a, 1.0), _less(c, a, 1.0), _less(point, a, 1.0)
    uu, uv, vv, wu, wv = dot(u, u), dot(u, v), dot(v, v), dot(w, u), dot(w, v)
    whole, s, t = uu * vv - uv * uv, vv * wu - uv * wv, uu * wv - uv * wu
    if s >= 0 and t >= 0 and s + t <= whole and whole > 0:
        return _less(_less(w, u, s / whole), v, t / whole)
    best = _from_edge(_less(point, b, 1.0), _less(c, b, 1.0))
    for offset in (_from_edge(w, u), _from_edge(w, v)):
        best = offset if dot(offset, offset) < dot(best, best) else best
    return best


@inlined
def _from_edge(point: tuple, edge: tuple) -> tuple[float, float, float]:
    return _less(point, edge, min(max(dot(point, edge) / dot(edge, edge), 0.0), 1.0))


@inlined
def _less(u: tuple, v: tuple, times: float) -> tuple[float, float, float]:
    return u[0] - times * v[0], u[1] - times * v[1], u[2] - times * v[2]
