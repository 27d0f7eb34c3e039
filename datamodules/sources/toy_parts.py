"""The solids that the built-in shapes are put together from."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...geometry import Mesh

Point = Sequence[float]
# A part is a stack of rings, [rings, corners, 3]. Neighbours are joined and the ends are closed.
Part = np.ndarray

ROUND_SIDES = 16
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


def slab(bottom: Point, top: Point, depth: float, width: float) -> Part:
    """A level rectangle, `depth` along x and `width` along z, swept from `bottom` to `top`."""
    ring = np.insert(SQUARE * (depth, width), 1, 0, axis=1)
    return np.stack([ring + bottom, ring + top])


def box(x: float, y: float, z: float, depth: float, height: float, width: float) -> Part:
    """A box that stands on the point (x, y, z)."""
    return slab((x, y, z), (x, y + height, z), depth, width)


def lathe(profile: Sequence[tuple[float, float]], axis: int = 1, at: Point = (0, 0, 0)) -> Part:
    """The solid that (radius, position) pairs sweep about a line through `at` along `axis`."""
    angles = np.linspace(0, 2 * np.pi, ROUND_SIDES, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return (
        np.stack([np.insert(radius * circle, axis, along, axis=1) for radius, along in profile])
        + at
    )


def rod(points: Sequence[Point], thickness: float) -> Part:
    """A square bar through `points`, which lie in a plane of constant z."""
    path = np.array(points, dtype=float)
    normal = np.cross(np.gradient(path, axis=0), (0, 0, 1))
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    section = SQUARE[:, :1] * normal[:, None] + SQUARE[:, 1:] * (0, 0, 1)
    return path[:, None] + thickness * section


def wing(root: Point, tip: Point, root_chord: float, tip_chord: float, thickness: float) -> Part:
    """A plate that tapers from `root` out to `tip`, with its chord along x."""
    ends = [(root, root_chord), (tip, tip_chord)]
    return np.stack(
        [np.insert(SQUARE * (chord, thickness), 2, 0, axis=1) + at for at, chord in ends]
    )


def pair(part: Part) -> list[Part]:
    """The part and its mirror image on the other side of z = 0."""
    return [part, part * (1, 1, -1)]


def assemble(parts: Iterable[Part]) -> Mesh:
    vertices, faces, start = [], [], 0
    for part in parts:
        rings, corners, _ = part.shape
        here = start + np.arange(rings * corners).reshape(rings, corners)
        beside = np.roll(here, -1, axis=1)
        faces += [
            np.stack([here[:-1], beside[:-1], beside[1:]], axis=-1).reshape(-1, 3),
            np.stack([here[:-1], beside[1:], here[1:]], axis=-1).reshape(-1, 3),
        ]
        for end in (here[0], here[-1]):
            faces.append(np.stack([np.full(corners - 2, end[0]), end[1:-1], end[2:]], axis=-1))
        vertices.append(part.reshape(-1, 3))
        start += rings * corners
    return Mesh(np.concatenate(vertices), np.concatenate(faces))
