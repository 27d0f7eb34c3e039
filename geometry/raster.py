"""A z-buffer rasteriser for triangles of one grey each, within the unit sphere.

Each pixel of the buffer is one integer: nearness (inverse depth) in the high bits and grey in the
low byte. Drawing is then a maximum, and does not depend on the order of the faces.
"""

import math

import numpy as np

from .compiled import compiled, inlined
from .mesh import area_vector
from .spans import GREY_MASK, LANES, fill_span

NEAR_PLANE = 0.01
FARTHEST, NEAREST = 2.0**20, 2.0**30
# In square pixels. The depth across a thinner face is rounding noise.
LEAST_AREA = 1e-8


def draw(
    vertices: np.ndarray,
    faces: np.ndarray,
    greys: np.ndarray,
    axes: np.ndarray,
    distance: float,
    field_of_view: float,
    image: np.ndarray,
) -> None:
    """Fills a square uint8 `image` with the grey seen at each pixel's centre, or with 0.

    Faces whose grey is 0 are left out. `axes` are those of `Camera.axes`.
    """
    if distance - 1 < NEAR_PLANE:
        vertices, faces, greys = _clip(vertices, faces, greys, axes[2], distance - NEAR_PLANE)
    focal_length = len(image) / 2 / math.tan(math.radians(field_of_view / 2))
    _draw(vertices, faces, greys, axes, distance, focal_length, image)


def _clip(
    vertices: np.ndarray, faces: np.ndarray, greys: np.ndarray, normal: np.ndarray, offset: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What is left of the faces below a plane."""
    heights = vertices @ normal - offset
    above = (heights > 0)[faces]
    counts = above.sum(axis=1)
    cut = np.flatnonzero((counts == 1) | (counts == 2))
    tip_is_above = counts[cut] == 1
    tip = (above[cut] == tip_is_above[:, None]).argmax(axis=1)
    a, b, c = (faces[cut, (tip + i) % 3] for i in range(3))

    def crossings(ends: np.ndarray) -> np.ndarray:
        share = heights[a] / (heights[a] - heights[ends])
        return vertices[a] + share[:, None] * (vertices[ends] - vertices[a])

    ab = len(vertices) + np.arange(len(cut))
    ac = ab + len(cut)
    pieces = [
        (faces, greys * (counts == 0)),
        (np.stack([a, ab, ac], axis=1), greys[cut] * ~tip_is_above),
        (np.stack([ab, b, c], axis=1), greys[cut] * tip_is_above),
        (np.stack([ab, c, ac], axis=1), greys[cut] * tip_is_above),
    ]
    new_faces, new_greys = map(np.concatenate, zip(*pieces, strict=True))
    new_vertices = np.concatenate([vertices, crossings(b), crossings(c)])
    return new_vertices, new_faces.astype(np.int32), new_greys


@compiled
def _draw(
    vertices: np.ndarray,
    faces: np.ndarray,
    greys: np.ndarray,
    axes: np.ndarray,
    distance: float,
    focal_length: float,
    image: np.ndarray,
) -> None:
    size = len(image)
    points, cells = _project(vertices, axes, distance, focal_length, size)
    buffer = np.zeros(size * size + LANES, np.int32)
    for face in _faces_around_a_pixel(cells, faces, greys):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        _fill_triangle(buffer, size, points, a, b, c, greys[face])
    pixels = image.reshape(-1)
    for i in range(len(pixels)):
        pixels[i] = buffer[i] & GREY_MASK


@compiled
def _project(
    vertices: np.ndarray, axes: np.ndarray, distance: float, focal_length: float, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """[N, 3] column, row and nearness; and the next pixel centre, as row << 16 | column."""
    points, cells = np.empty((len(vertices), 3)), np.empty(len(vertices), np.int32)
    (rx, ry, rz), (ux, uy, uz), (tx, ty, tz) = axes[0], axes[1], axes[2]
    least, most = 1 / (distance + 1), 1 / max(distance - 1, NEAR_PLANE)
    gain, middle = (NEAREST - FARTHEST) / (most - least), (size - 1) / 2
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        inverse_depth = 1 / max(distance - tx * x - ty * y - tz * z, NEAR_PLANE)
        column = middle + focal_length * inverse_depth * (rx * x + ry * y + rz * z)
        row = middle - focal_length * inverse_depth * (ux * x + uy * y + uz * z)
        points[i, 0], points[i, 1] = column, row
        points[i, 2] = FARTHEST + gain * (inverse_depth - least)
        cells[i] = _next_pixel(row, size) << 16 | _next_pixel(column, size)
    return points, cells


@compiled
def _faces_around_a_pixel(cells: np.ndarray, faces: np.ndarray, greys: np.ndarray) -> np.ndarray:
    """The faces with a pixel centre in their bounding box. About half of a real mesh has none."""
    kept = np.empty(len(faces), np.uint32)
    count = np.uint64(0)
    for face in range(len(faces)):
        a = cells[np.uint32(faces[face, 0])]
        spread = (a ^ cells[np.uint32(faces[face, 1])]) | (a ^ cells[np.uint32(faces[face, 2])])
        kept[count] = face
        count += np.uint64((spread & 0xFFFF != 0) & (spread >> 16 != 0) & (greys[face] != 0))
    return kept[:count]


@inlined
def _fill_triangle(
    buffer: np.ndarray, size: int, points: np.ndarray, a: int, b: int, c: int, grey: int
) -> None:
    a, b = (b, a) if points[a, 1] > points[b, 1] else (a, b)
    b, c = (c, b) if points[b, 1] > points[c, 1] else (b, c)
    a, b = (b, a) if points[a, 1] > points[b, 1] else (a, b)
    nx, ny, nz = area_vector(points, a, b, c)
    if abs(nz) < LEAST_AREA:
        return
    ax, ay, bx, by = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
    cx, cy = points[c, 0], points[c, 1]
    # Each edge is followed from its upper end, so that two faces agree exactly on a shared one.
    ac, ab, bc = (cx - ax) / (cy - ay), (bx - ax) / (by - ay), (cx - bx) / (cy - by)
    per_column, per_row = -nx / nz, -ny / nz
    step = np.int64(min(max(per_column, -NEAREST), NEAREST))
    corner = points[a, 2] - per_column * ax - per_row * ay
    for row in range(_next_pixel(ay, size), _next_pixel(cy, size)):
        upper, lower = ax + (row - ay) * ab, bx + (row - by) * bc
        one, other = (
            _next_pixel(ax + (row - ay) * ac, size),
            _next_pixel(upper if row < by else lower, size),
        )
        column, length = min(one, other), abs(one - other)
        nearness = np.int64(corner + per_row * row + per_column * column)
        start = row * size + column
        fill_span(buffer, start, length, nearness, step, grey)
        while length > LANES:
            start, length, nearness = start + LANES, length - LANES, nearness + LANES * step
            fill_span(buffer, start, length, nearness, step, grey)


@inlined
def _next_pixel(position: float, size: int) -> np.int64:
    """The first pixel centre from `position` on, held to 0..size so that writes stay in bounds."""
    position = position if position > 0 else 0.0
    return np.int64(np.ceil(position if position < size else float(size)))
