"""Keeps what is no part of a shape from deciding its framing: far specks, and a huge floor.

A shape that would still be a few dots in an empty view is refused. One quick pass over the faces
clears nearly every mesh; only a suspect is looked at closely.
"""

import math
from typing import NamedTuple

import numpy as np

from ..support.errors import InputError
from .compiled import compiled
from .mesh import Mesh, area_vector, faces_with_area
from .repeated_faces import place_hashes

BINS = 256
# Specks hold at most this share of the area, and make the frame at least this much larger.
SPECK_AREA, SPECK_FRAME = 0.01, 1.5
# What lies within this share of a shape's diagonal belongs to it.
REACH = 0.1
# As shares of a floor's width: how thick and how long it may be, and how large the shape on it.
# The first kind is a mere plane. The second may be a slab, and so must dwarf the shape.
FLOORS = ((1e-4, 1.8, 1 / 5), (1e-2, np.inf, 1 / 20))
# At least this share of the area faces the way that a floor does.
FLOOR_FACING = 0.8
# A view is nearly empty if no piece spans this share of it, and the area, in squared diagonals, is
# below this too.
LEAST_PIECE, LEAST_AREA = 0.1, 0.04
# A spike is at most two vertices, with few of the faces, that make the frame this much larger.
SPIKE_FRAME, FEW_FACES = 20, 0.2


class NearlyEmpty(InputError):
    """The message has the cause and the remedy."""


class Spread(NamedTuple):
    """How the faces fill their bounding box. Lengths are diagonals of boxes, good to a few BINS.

    Attributes:
        frame: That of the bounding box.
        most_area: That of what is left when each side gives up SPECK_AREA of the area.
        most_faces: The same, for FEW_FACES of the faces.
        piece: That of the longest stretch without a gap along each axis.
        facing: [3, 3], the sum of area * normal * normal^T. Its trace is the area.
    """

    frame: float
    most_area: float
    most_faces: float
    piece: float
    facing: np.ndarray


def without_strays(mesh: Mesh) -> tuple[Mesh, list[str]]:
    """The mesh that is left, and what was left out, in words.

    Raises:
        NearlyEmpty: Views of what is left would be nearly empty.
    """
    faces, left_out = faces_with_area(mesh), []
    spread = Spread(*_spread(mesh.vertices, faces))
    for find, what in (_specks, "far specks"), (_floor, "a floor"), (_specks, "far specks"):
        strays = find(mesh.vertices, faces, spread)
        if strays is not None:
            left_out.append(f"{what} ({strays.sum():,} of {len(faces):,} faces)")
            faces = faces[~strays]
            spread = Spread(*_spread(mesh.vertices, faces))
    _check_pieces(spread)
    _check_spikes(mesh.vertices, faces, spread)
    return Mesh(mesh.vertices, faces) if left_out else mesh, left_out


def _specks(vertices: np.ndarray, faces: np.ndarray, spread: Spread) -> np.ndarray | None:
    if SPECK_FRAME * spread.most_area > spread.frame:
        return None
    corners = vertices[faces]
    lows, highs = corners.min(axis=1), corners.max(axis=1)
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    low = np.quantile(lows, SPECK_AREA, axis=0, weights=areas, method="inverted_cdf")
    high = np.quantile(highs, 1 - SPECK_AREA, axis=0, weights=areas, method="inverted_cdf")
    outside = np.arange(len(faces))
    while True:
        reach = REACH * np.linalg.norm(high - low)
        near = ((highs[outside] >= low - reach) & (lows[outside] <= high + reach)).all(axis=1)
        if not near.any():
            break
        low = np.minimum(low, lows[outside[near]].min(axis=0))
        high = np.maximum(high, highs[outside[near]].max(axis=0))
        outside = outside[~near]
    decide_frame = SPECK_FRAME * np.linalg.norm(high - low) <= spread.frame
    # Where most faces are far off, they may be the shape, and the large ones the strays.
    slight = areas[outside].sum() <= SPECK_AREA * areas.sum() and 2 * len(outside) < len(faces)
    if not (decide_frame and slight):
        return None
    return np.bincount(outside, minlength=len(faces)) > 0


def _floor(vertices: np.ndarray, faces: np.ndarray, spread: Spread) -> np.ndarray | None:
    """A piece of its own that is flat, and far larger than all the rest."""
    shares, axes = np.linalg.eigh(spread.facing / spread.facing.trace())
    if shares[-1] < FLOOR_FACING:
        return None
    # The point farthest from the others is the floor's, and what is not level with it is small.
    points = vertices[faces[:, 0]] @ axes
    edge = np.abs(points - points.mean(axis=0)).sum(axis=1).argmax()
    thickest, _, largest = np.max(FLOORS, axis=0) * spread.frame
    raised = points[np.abs(points[:, 2] - points[edge, 2]) > 2 * thickest]
    if len(raised) and np.ptp(raised, axis=0).max() > largest:
        return None
    corners = vertices[faces]
    pieces = _pieces(corners)
    outline = corners[pieces == pieces[edge]].reshape(-1, 3)
    corners = corners @ np.linalg.eigh(np.cov(np.unique(outline, axis=0).T))[1]
    heights = corners[..., 0] - corners[pieces == pieces[edge], :, 0].min()
    top, margin = heights[pieces == pieces[edge]].max(), FLOORS[0][0] * spread.frame / 2
    level = ((heights >= -margin) & (heights <= top + margin)).all(axis=1)
    floor = ~np.isin(pieces, pieces[~level])  # Its other tiles too.
    if floor.all():
        return None
    thickness, width, length = np.sort(np.ptp(corners[floor], axis=(0, 1)))
    shape = np.linalg.norm(np.ptp(corners[~floor], axis=(0, 1)))
    stands_out = np.ptp(corners[..., 0]) > max(2 * thickness, shape / 100)
    fits = ((np.array([thickness, length, shape]) <= np.array(FLOORS) * width).all(axis=1)).any()
    return floor if stands_out and fits else None


def _pieces(corners: np.ndarray) -> np.ndarray:
    """[M]: a label that the faces share which hang together by corners in the same place."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    places, faces = np.unique(place_hashes(corners.reshape(-1, 3)), return_inverse=True)
    faces = faces.reshape(-1, 3)
    edges = faces[:, :2].ravel(), faces[:, 1:].ravel()
    links = coo_array((np.ones(len(edges[0]), bool), edges), (len(places), len(places)))
    return connected_components(links, directed=False)[1][faces[:, 0]]


def _check_pieces(spread: Spread) -> None:
    share = spread.piece / spread.frame
    if share < LEAST_PIECE and spread.facing.trace() < LEAST_AREA * spread.frame**2:
        raise NearlyEmpty(
            f"its pieces lie so far apart that none spans over {share:.0%} of a view, which would "
            "be nearly empty. Remove the stray pieces, or save each as a file of its own"
        )


def _check_spikes(vertices: np.ndarray, faces: np.ndarray, spread: Spread) -> None:
    if SPIKE_FRAME * spread.most_faces > spread.frame:
        return
    corners = vertices[faces]
    middle = np.median(corners.reshape(-1, 3), axis=0)
    far = np.linalg.norm(corners - middle, axis=2) > spread.frame / (2 * SPIKE_FRAME)
    tips = np.unique(corners[far], axis=0)
    if len(tips) <= 2 and far.any(axis=1).mean() < FEW_FACES:
        raise NearlyEmpty(
            f"vertex {faces[far][0]}, counted from 0, lies so far from the rest that the views "
            "would be nearly empty. Move or remove that vertex"
        )


@compiled
def _spread(
    vertices: np.ndarray, faces: np.ndarray
) -> tuple[float, float, float, float, np.ndarray]:
    used = np.zeros(len(vertices), np.bool_)
    for face in range(len(faces)):
        used[faces[face, 0]] = used[faces[face, 1]] = used[faces[face, 2]] = True
    sides, slices = np.zeros(3), np.zeros((len(vertices), 3), np.uint8)
    for axis in range(3):
        low, high = np.inf, -np.inf
        for i in range(len(vertices)):
            if used[i]:
                low, high = min(low, vertices[i, axis]), max(high, vertices[i, axis])
        sides[axis] = high - low
        scale = (BINS - 0.5) / sides[axis] if sides[axis] > 0 else 0.0
        for i in range(len(vertices)):
            if used[i]:
                slices[i, axis] = min((vertices[i, axis] - low) * scale, BINS - 1)

    # The area and number of the faces that start in each slice, and of those that end in it.
    areas, counts, facing = np.zeros((3, 2, BINS)), np.zeros((3, 2, BINS)), np.zeros((3, 3))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        normal = area_vector(vertices, a, b, c)
        size = abs(normal[0]) + abs(normal[1]) + abs(normal[2])  # Squares of it might overflow.
        x, y, z = normal[0] / size, normal[1] / size, normal[2] / size
        length = math.sqrt(x * x + y * y + z * z)
        area, weight = size * length / 2, size / length / 2
        for axis, along in enumerate((x, y, z)):
            first = min(slices[a, axis], slices[b, axis], slices[c, axis])
            last = max(slices[a, axis], slices[b, axis], slices[c, axis])
            areas[axis, 0, first] += area
            areas[axis, 1, last] += area
            counts[axis, 0, first] += 1
            counts[axis, 1, last] += 1
            facing[axis, 0] += weight * along * x
            facing[axis, 1] += weight * along * y
            facing[axis, 2] += weight * along * z

    squares = np.zeros(4)
    for axis in range(3):
        most = _middle(areas[axis], SPECK_AREA), _middle(counts[axis], FEW_FACES)
        for i, count in enumerate((BINS, *most, _longest_stretch(counts[axis]))):
            squares[i] += (sides[axis] * count / BINS) ** 2
    frame, most_area, most_faces, piece = np.sqrt(squares)
    return frame, most_area, most_faces, piece, facing


@compiled
def _middle(amounts: np.ndarray, share: float) -> int:
    """How many slices are left when each end gives up `share` of what starts or ends there."""
    total, started, ended, count = amounts[0].sum(), 0.0, 0.0, 0
    for i in range(BINS):
        started, ended = started + amounts[0, i], ended + amounts[1, i]
        count += int(ended < (1 - share) * total) - int(started <= share * total)
    return count


@compiled
def _longest_stretch(counts: np.ndarray) -> int:
    crossing = stretch = longest = 0
    for i in range(BINS):
        crossing += int(counts[0, i] - counts[1, i])
        longest, stretch = max(longest, stretch + 1), stretch + 1 if crossing else 0
    return longest
