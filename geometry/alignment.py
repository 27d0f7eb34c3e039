"""Lays one surface on another, and says how alike they are.

Lengths are in a shape's `unit`: its RMS radius, or less for a rod, whose girth is what can differ.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.spatial.transform import Rotation

from .axes import axis_turns
from .surface import Surface

Grade = Literal["exact", "remeshed", "revision"]
GRADES = get_args(Grade)

# The largest gap between copies, between fine tessellations of one shape, and between coarse ones.
EXACT_GAP, FINE_GAP, COARSE_GAP = 0.001, 0.004, 0.04
# A coarse tessellation leaves gaps all over, and an edit in one place: the largest over the mean.
MOST_UNEVEN = 20
# The mean gap between revisions, where no point counts for more than CHANGED.
REVISION_GAP, CHANGED = 0.005, 0.05
# Principal axes whose spreads differ by less than this share may have swapped or turned.
UNSURE_AXES = 0.1
# How many points search for a pose, and how many verify it.
SKETCH_POINTS, VERIFYING_POINTS = 192, 2048
SEARCH_REACH = 0.25
# Where a start ends at this mean gap, the worse ones are not tried.
HOPELESS_GAP = 0.015
TURNS_ABOUT_AN_AXIS, TURNS_IN_SPACE = 120, 1500
POSES_REFINED, ICP_STEPS = 4, 12


class Likeness(NamedTuple):
    """How two surfaces agree, in the better of the poses with and without a mirroring.

    Attributes:
        turn: [3, 3], which turns rows of the first's points onto the second's, in principal axes.
    """

    grade: Grade
    mean_gap: float
    largest_gap: float
    turn: np.ndarray

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.turn) < 0)


class Pose(NamedTuple):
    turn: np.ndarray
    scale: float = 1.0
    shift: np.ndarray = np.zeros(3)

    def forward(self, points: np.ndarray) -> np.ndarray:
        return self.scale * points @ self.turn + self.shift

    def back(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) @ self.turn.T / self.scale


def sketch(surface: Surface) -> np.ndarray:
    """The few points that `compare` needs of its first surface to rule out most pairs."""
    return surface.samples[:SKETCH_POINTS].astype(np.float32, order="C")


def compare(points: np.ndarray, first: Callable[[], Surface], second: Surface) -> Likeness | None:
    """None unless the surfaces are at least revisions. `points` are the `sketch` of the `first`."""
    plain = _best_likeness(points, first, second, _starting_turns(second.spreads))
    if plain and plain.grade == "exact":
        return plain
    mirrored = _best_likeness(points, first, second, -_starting_turns(second.spreads))
    if not (plain and mirrored):
        return plain or mirrored
    # A symmetric shape fits both ways, and is then no mirror image.
    finer = GRADES.index(mirrored.grade) < GRADES.index(plain.grade)
    if plain.grade == "revision" and mirrored.grade == "revision":
        return mirrored if 2 * mirrored.mean_gap < plain.mean_gap else plain
    return mirrored if finer and 2 * mirrored.largest_gap < plain.largest_gap else plain


def _unit(surface: Surface) -> float:
    return float(np.clip(2 * math.hypot(*surface.spreads[1:]), 0.05, 1))


def _best_likeness(
    points: np.ndarray, first: Callable[[], Surface], second: Surface, turns: np.ndarray
) -> Likeness | None:
    found: list[tuple[Likeness, Pose]] = []
    for pose in _fitting_poses(points, second, turns):
        if likeness := _verified(first(), second, pose):
            if likeness.grade == "exact":
                return likeness
            found.append((likeness, pose))
    if not found:
        return None
    best, pose = min(found, key=lambda pair: _rank(pair[0]))
    if len(turns) > POSES_REFINED and best.grade == "revision":
        # On a round or regular shape, only a small detail may tell the right turn.
        detail = _worst_placed(first(), second, pose)
        turns = pose.turn @ _starting_turns(second.spreads)
        gaps = _mean_gaps(detail, second, turns) + _mean_gaps(points[:32], second, turns)
        pose = _refined(np.vstack([points, detail]), second, Pose(turns[gaps.argmin()]))
        best = min(filter(None, (best, _verified(first(), second, pose))), key=_rank)
    return best


def _rank(likeness: Likeness) -> tuple[int, float]:
    return GRADES.index(likeness.grade), likeness.mean_gap


def _starting_turns(spreads: np.ndarray) -> np.ndarray:
    """[K, 3, 3] rotations between two sets of principal axes. The first four change only signs."""
    unsure = spreads[1:] > (1 - UNSURE_AXES) * spreads[:2]
    return _turns(bool(unsure[0]), bool(unsure[1]))


@cache
def _turns(first_two_unsure: bool, last_two_unsure: bool) -> np.ndarray:
    quarters = axis_turns()[np.linalg.det(axis_turns()) > 0]
    if first_two_unsure and last_two_unsure:
        return np.vstack([quarters, Rotation.random(TURNS_IN_SPACE, 0).as_matrix()])
    if not (first_two_unsure or last_two_unsure):
        return quarters[:4]
    angles = np.linspace(0, 2 * np.pi, TURNS_ABOUT_AN_AXIS, endpoint=False)
    about = Rotation.from_rotvec(angles[:, None] * np.eye(3)[2 * first_two_unsure]).as_matrix()
    return np.vstack([quarters[:4], about, about @ np.diag([-1.0, 1, -1])])


def _fitting_poses(points: np.ndarray, surface: Surface, turns: np.ndarray) -> Iterator[Pose]:
    """The poses, best first, in which the points lie close enough to be worth verifying."""
    others, count = turns[POSES_REFINED:], 8
    while len(others) > POSES_REFINED:
        order = np.argsort(_mean_gaps(points[:count], surface, others))
        others, count = others[order[: max(len(others) // 4, POSES_REFINED)]], 2 * count
    turns = np.vstack([turns[:POSES_REFINED], others])
    gaps, unit = _mean_gaps(points[:64], surface, turns), _unit(surface)
    for start in np.argsort(gaps)[:POSES_REFINED]:
        if gaps[start] > min(3 * gaps.min() + REVISION_GAP, SEARCH_REACH / 3):
            return
        pose = _refined(points, surface, Pose(turns[start]))
        gap = surface.tree.distances(pose.forward(points), CHANGED * unit).mean() / unit
        if gap < 2 * REVISION_GAP:  # So few points give only a rough mean.
            yield pose
        elif gap > HOPELESS_GAP:
            return


def _mean_gaps(points: np.ndarray, surface: Surface, turns: np.ndarray) -> np.ndarray:
    return surface.tree.distances(points @ turns, SEARCH_REACH).mean(axis=1)


def _refined(points: np.ndarray, surface: Surface, pose: Pose) -> Pose:
    """Point-to-plane ICP with a scale. Points on a changed part lose their say."""
    last = math.inf
    for _ in range(ICP_STEPS):
        moved = pose.forward(points)
        gaps, offsets = surface.tree.offsets(moved, SEARCH_REACH)
        typical = gaps.mean()
        if typical < EXACT_GAP / 1000 or typical > (0.8 if typical > HOPELESS_GAP else 0.95) * last:
            break
        last, normals = typical, offsets / np.maximum(gaps, 1e-12)[:, None]
        slopes = np.column_stack([np.cross(moved, normals), normals, (moved * normals).sum(axis=1)])
        weighted = slopes.T / (1 + np.square(gaps / (2 * typical)))
        # The damping holds still what no point pins down, such as a rod's turn about itself.
        step = np.linalg.solve(weighted @ slopes + 0.02 * np.eye(7), -weighted @ gaps)
        turn, growth = Rotation.from_rotvec(step[:3]).as_matrix().T, math.exp(step[6])
        pose = Pose(pose.turn @ turn, pose.scale * growth, growth * pose.shift @ turn + step[3:6])
    return pose


def _verified(first: Surface, second: Surface, pose: Pose) -> Likeness | None:
    """Measures both ways, since either surface may have a part that the other lacks."""
    unit = _unit(second)
    ways = (first, pose.forward, second), (second, pose.back, first)

    def gaps(points: Callable[[Surface], np.ndarray]) -> list[np.ndarray]:
        reach = CHANGED * unit
        return [to.tree.distances(move(points(of)), reach) / unit for of, move, to in ways]

    on_area = gaps(lambda surface: surface.samples[:VERIFYING_POINTS])
    mean, largest = max(map(np.mean, on_area)), max(map(np.max, on_area))
    if mean > REVISION_GAP:
        return None
    if largest <= COARSE_GAP:
        largest = max(largest, *map(np.max, gaps(lambda surface: surface.corners)))
    # Where the triangles are the same ones, a gap is an edit and not another tessellation.
    remeshed = largest <= max(FINE_GAP, min(MOST_UNEVEN * mean, COARSE_GAP))
    remeshed = remeshed and first.face_count != second.face_count
    grade: Grade = "exact" if largest <= EXACT_GAP else "remeshed" if remeshed else "revision"
    return Likeness(grade, float(mean), float(largest), pose.turn)


def _worst_placed(first: Surface, second: Surface, pose: Pose) -> np.ndarray:
    gaps = second.tree.distances(pose.forward(first.corners), SEARCH_REACH)
    return first.corners[np.argsort(gaps)[-16:]]
