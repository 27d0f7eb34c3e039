"""A z-buffer rasteriser for flat-shaded triangles."""

import math

import numpy as np

from .compiled import compiled
from .mesh import area_vector


@compiled
def face_planes(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    planes = np.zeros((len(faces), 4))
    for f in range(len(faces)):
        a = faces[f, 0]
        x, y, z = area_vector(vertices, a, faces[f, 1], faces[f, 2])
        n = math.sqrt(x * x + y * y + z * z)
        if n > 0:
            x, y, z = x / n, y / n, z / n
            planes[f, 0], planes[f, 1], planes[f, 2] = x, y, z
            planes[f, 3] = x * vertices[a, 0] + y * vertices[a, 1] + z * vertices[a, 2]
    return planes


@compiled
def draw(
    vertices: np.ndarray,
    faces: np.ndarray,
    planes: np.ndarray,
    tints: np.ndarray,
    axes: np.ndarray,
    distance: float,
    focal: float,
    image: np.ndarray,
) -> None:
    size = len(image)
    s = np.empty((len(vertices), 3))
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        w = 1 / max(distance - axes[2, 0] * x - axes[2, 1] * y - axes[2, 2] * z, 1e-3)
        s[i, 0] = (size - 1) / 2 + focal * w * (axes[0, 0] * x + axes[0, 2] * z)
        s[i, 1] = (size - 1) / 2 - focal * w * (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z)
        s[i, 2] = w
    depth = np.zeros((size, size))
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        if s[a, 1] > s[b, 1]:
            a, b = b, a
        if s[b, 1] > s[c, 1]:
            b, c = c, b
        if s[a, 1] > s[b, 1]:
            a, b = b, a
        top, bottom = max(math.ceil(s[a, 1]), 0), min(math.ceil(s[c, 1]), size)
        nx, ny, nz = area_vector(s, a, b, c)
        if top >= bottom or nz == 0:
            continue
        p = planes[f]
        facing = p[0] * axes[2, 0] + p[1] * axes[2, 1] + p[2] * axes[2, 2]
        up = p[0] * axes[1, 0] + p[1] * axes[1, 1] + p[2] * axes[1, 2]
        right = p[0] * axes[0, 0] + p[2] * axes[0, 2]
        side = 1 if facing * distance > p[3] else -1
        grey = max(int(tints[f] * (100 + side * (100 * facing + 55 * up - 35 * right))), 1)
        for row in range(top, bottom):
            u, v = (a, b) if row < s[b, 1] else (b, c)
            x0 = s[a, 0] + (row - s[a, 1]) * (s[c, 0] - s[a, 0]) / (s[c, 1] - s[a, 1])
            x1 = s[u, 0] + (row - s[u, 1]) * (s[v, 0] - s[u, 0]) / (s[v, 1] - s[u, 1])
            for col in range(max(math.ceil(min(x0, x1)), 0), min(math.ceil(max(x0, x1)), size)):
                w = s[a, 2] - (nx * (col - s[a, 0]) + ny * (row - s[a, 1])) / nz
                if w > depth[row, col]:
                    depth[row, col] = w
                    image[row, col] = grey
