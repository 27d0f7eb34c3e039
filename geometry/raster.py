"""A z-buffer rasteriser for triangles of one grey each, within the unit sphere.

Each pixel of the buffer is one integer: nearness (inverse depth) in the high bits and grey in the
low byte. Drawing is then a maximum, and does not depend on the order of the faces.
"""

import math

import numpy as np

from .compiled import compiled
from .scanlines import fill_triangles, next_pixel
from .spans import GREY_MASK, LANES

NEAR_PLANE = 0.01
FARTHEST, NEAREST = 2.0**20, 2.0**30


def draw(
    vertices: np.ndarray,
    faces: np.ndarray,
    greys: np.ndarray,
    axes: np.ndarray,
    distance: float,
    field_of_view: float,
    image: np.ndarray,
    hairlines: bool = False,
) -> np.ndarray:
    """Fills a square uint8 `image` with the grey seen at each pixel's centre, or with 0.

    Faces whose grey is 0 are left out. `axes` are those of `Camera.axes`. With `hairlines`, the
    faces' edges are drawn too, a pixel wide, where the background would show.

    Returns:
        The z-buffer, int32 in the image's shape, which `depths` reads.
    """
    if distance - 1 < NEAR_PLANE:
        vertices, faces, greys = _clip(vertices, faces, greys, axes[2], distance - NEAR_PLANE)
    focal_length = len(image) / 2 / math.tan(math.radians(field_of_view / 2))
    buffer = _draw(vertices, faces, greys, axes, distance, focal_length, image)
    if hairlines:
        points, _ = _project(vertices.ravel(), axes, distance, focal_length, len(image))
        _draw_edges(points.reshape(-1, 3), faces, greys, image)
    return buffer[: image.size].reshape(image.shape)


def depths(buffer: np.ndarray, distance: float) -> np.ndarray:
    """float32 distances along the axis of a camera outside the sphere. The background is behind."""
    least, most = 1 / (distance + 1), 1 / (distance - 1)
    step = (most - least) / (NEAREST - FARTHEST)
    return 1 / (buffer.astype(np.float32) * np.float32(step) + np.float32(least - step * FARTHEST))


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
) -> np.ndarray:
    size = len(image)
    points, cells = _project(vertices.ravel(), axes, distance, focal_length, size)
    kept = _faces_around_a_pixel(cells, faces.ravel(), greys)
    buffer = np.zeros(size * size + LANES, np.int32)
    fill_triangles(buffer, size, points, faces.ravel(), greys, kept)
    pixels = image.reshape(-1)
    for i in range(len(pixels)):
        pixels[i] = buffer[i] & GREY_MASK
    return buffer


@compiled
def _project(
    vertices: np.ndarray, axes: np.ndarray, distance: float, focal_length: float, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """[3 N] column, row and nearness; and the next pixel centre, as row << 16 | column."""
    points, cells = np.empty(len(vertices)), np.empty(len(vertices) // 3, np.int32)
    (rx, ry, rz), (ux, uy, uz), (tx, ty, tz) = axes[0], axes[1], axes[2]
    least, most = 1 / (distance + 1), 1 / max(distance - 1, NEAR_PLANE)
    gain, middle = (NEAREST - FARTHEST) / (most - least), (size - 1) / 2
    for i in range(len(cells)):
        x, y, z = vertices[3 * i], vertices[3 * i + 1], vertices[3 * i + 2]
        inverse_depth = 1 / max(distance - tx * x - ty * y - tz * z, NEAR_PLANE)
        column = middle + focal_length * inverse_depth * (rx * x + ry * y + rz * z)
        row = middle - focal_length * inverse_depth * (ux * x + uy * y + uz * z)
        points[3 * i], points[3 * i + 1] = column, row
        points[3 * i + 2] = FARTHEST + gain * (inverse_depth - least)
        cells[i] = next_pixel(row, size) << 16 | next_pixel(column, size)
    return points, cells


@compiled
def _faces_around_a_pixel(cells: np.ndarray, faces: np.ndarray, greys: np.ndarray) -> np.ndarray:
    """The faces with a pixel centre in their bounding box. About half of a real mesh has none."""
    kept = np.empty(len(greys), np.uint32)
    count = np.uint64(0)
    for face in range(len(greys)):
        a, b, c = faces[3 * face], faces[3 * face + 1], faces[3 * face + 2]
        cell = cells[np.uint32(a)]
        spread = (cell ^ cells[np.uint32(b)]) | (cell ^ cells[np.uint32(c)])
        kept[count] = face
        count += np.uint64((spread & 0xFFFF != 0) & (spread >> 16 != 0) & (greys[face] != 0))
    return kept[:count]


@compiled
def _draw_edges(
    points: np.ndarray, faces: np.ndarray, greys: np.ndarray, image: np.ndarray
) -> None:
    for face in range(len(faces)):
        for corner in range(3):
            a, b = points[faces[face, corner - 1]], points[faces[face, corner]]
            steps = int(min(max(abs(b[0] - a[0]), abs(b[1] - a[1])), 4 * len(image))) + 1
            for step in range(steps + 1):
                column = math.floor(a[0] + (b[0] - a[0]) * step / steps + 0.5)
                row = math.floor(a[1] + (b[1] - a[1]) * step / steps + 0.5)
                if 0 <= row < len(image) and 0 <= column < len(image) and not image[row, column]:
                    image[row, column] = greys[face]
