"""Groups the shapes that are the same in any pose, size and tessellation, or nearly so.

Invariants pick a few earlier shapes for each new one, and each such pair is verified on the
surfaces. So every shape costs about the same, and only a sketch of each stays in memory.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np

from .alignment import Likeness, compare, sketch
from .mesh import Mesh
from .surface import INVARIANTS, Surface, surfaces_of

Kind = Literal["exact", "remeshed", "mirror", "revision"]

# So many of the nearest earlier shapes are tried: those whose invariants are NEAR, and up to FAR
# those that stand out, at half the distance of the CROWD-th nearest. With one fixed distance, ever
# more would be tried as a library grows.
CANDIDATES, NEAR, FAR, CROWD = 4, 0.04, 0.12, 9
MESHES_IN_MEMORY = 8


@dataclass(frozen=True)
class Group:
    """Shapes that belong together, by their numbers.

    Attributes:
        kind: `exact` and `remeshed` groups hold one shape. `mirror` and `revision` groups join two
            or more, every pair of which was verified.
        shapes: The copies of each shape.
        turns: For each number, the [3, 3] matrix that turns, and may mirror, rows of its vertices
            into the pose of the group's first.
    """

    kind: Kind
    shapes: list[list[int]]
    turns: dict[int, np.ndarray]


@dataclass(eq=False)
class _Shape:
    """Some copies. The later ones were verified against the first, whose `number` this has."""

    number: int
    turns: dict[int, np.ndarray]
    kind: Kind = "exact"
    relatives: dict["_Shape", "_Relation"] = field(default_factory=dict)


class _Relation(NamedTuple):
    """`turn` takes the other shape into the pose of the one that has this relation to it."""

    kind: Kind
    gap: float
    turn: np.ndarray


class _Entry(NamedTuple):
    """What is kept of one of a shape's `surfaces_of`."""

    shape: _Shape
    place: int
    sketch: np.ndarray
    axes: np.ndarray


def find_duplicates(
    meshes: Iterable[tuple[int, list[Surface]]], read: Callable[[int], Mesh]
) -> list[Group]:
    """The groups among numbered meshes: copies first, then mirror images, then revisions.

    Args:
        meshes: Each one's number and its `surfaces_of`.
        read: Gives the mesh of a number again, where its sketch fits a later one.
    """
    read_again = lru_cache(MESHES_IN_MEMORY)(lambda number: surfaces_of(read(number)))

    def surface_of(entry: _Entry) -> Surface:
        return read_again(entry.shape.number)[entry.place]

    shapes, catalogue = [], _Catalogue()
    for number, surfaces in meshes:
        relations: dict[_Shape, _Relation] = {}
        for entry, surface in catalogue.candidates(surfaces):
            likeness = compare(entry.sketch, partial(surface_of, entry), surface)
            if likeness is None:
                continue
            kind, turn = _kind(likeness), surface.axes @ likeness.turn.T @ entry.axes.T
            if kind in ("exact", "remeshed"):
                entry.shape.turns[number] = turn
                entry.shape.kind = entry.shape.kind if kind == "exact" else kind
                break
            relations[entry.shape] = _Relation(kind, likeness.mean_gap, turn)
        else:
            shape = _Shape(number, {number: np.eye(3)})
            for earlier, relation in relations.items():
                earlier.relatives[shape] = relation
                shape.relatives[earlier] = relation._replace(turn=relation.turn.T)
            shapes.append(shape)
            catalogue.add(shape, surfaces)
    copies = [Group(s.kind, [list(s.turns)], s.turns) for s in shapes if len(s.turns) > 1]
    copies.sort(key=lambda group: group.kind)
    return copies + _cliques(shapes, "mirror") + _cliques(shapes, "revision")


def _kind(likeness: Likeness) -> Kind:
    return "mirror" if likeness.mirrored else likeness.grade


class _Catalogue:
    """Each row holds an entry's invariants and their squared norm: one product gives distances."""

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._rows = np.empty((0, INVARIANTS + 1), np.float32)

    def add(self, shape: _Shape, surfaces: list[Surface]) -> None:
        for place, surface in enumerate(surfaces):
            count, invariants = len(self._entries), surface.invariants
            if count == len(self._rows):
                self._rows = np.resize(self._rows, (2 * count + 1, INVARIANTS + 1))
            self._rows[count] = [*invariants, invariants @ invariants]
            self._entries.append(_Entry(shape, place, sketch(surface), surface.axes))

    def candidates(self, surfaces: list[Surface]) -> list[tuple[_Entry, Surface]]:
        """The nearest shapes, each with the one of `surfaces` that is nearest to it."""
        invariants = np.array([surface.invariants for surface in surfaces])
        factors = np.vstack([-2 * invariants.T, np.ones(len(surfaces), np.float32)])
        squares = self._rows[: len(self._entries)] @ factors + np.square(invariants).sum(axis=1)
        near = np.flatnonzero(squares < (2 * FAR) ** 2)
        found: dict[_Shape, tuple[float, _Entry, Surface]] = {}
        for position in near[np.argsort(squares.flat[near])][: 4 * CROWD]:
            entry, surface = self._entries[position // len(surfaces)], position % len(surfaces)
            found.setdefault(entry.shape, (squares.flat[position], entry, surfaces[surface]))
        nearest = list(found.values())
        limit = max(nearest[CROWD - 1][0] / 4, NEAR**2) if len(nearest) >= CROWD else FAR**2
        return [(entry, of) for square, entry, of in nearest[:CANDIDATES] if square < limit]


def _cliques(shapes: list[_Shape], kind: Kind) -> list[Group]:
    """Groups that cover every pair of this kind. A chain of small changes makes no single group."""
    links: dict[_Shape, list[_Shape]] = {}
    for shape in shapes:
        closest_first = sorted(shape.relatives.items(), key=lambda item: item[1].gap)
        links[shape] = [other for other, relation in closest_first if relation.kind == kind]
    groups, covered = [], set()
    for first in shapes:
        for second in links[first]:
            if (first, second) in covered:
                continue
            clique = [first, second]
            for other in links[second]:
                if all(member in links[other] for member in clique):
                    clique.append(other)
            covered |= {(one, other) for one in clique for other in clique}
            turns = dict(first.turns)
            for other in clique[1:]:
                turns |= {n: turn @ first.relatives[other].turn for n, turn in other.turns.items()}
            groups.append(Group(kind, [list(member.turns) for member in clique], turns))
    return groups
