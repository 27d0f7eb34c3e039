"""Labels a mesh by the examples in an index, with no training."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..models.confidence import REJECTED_SHARE
from ..support.errors import InputError, or_raise
from .index_store import Description
from .labelling import Label, index_labels
from .shape_index import ShapeIndex
from .space import Space
from .view_matching import mean_views

if TYPE_CHECKING:
    from ..geometry import UpAxis

# A class's likeness is half a weighted mean of the cosines to its nearest examples, and half its
# part in a ridge regression of the shape on the examples around it.
NEAREST_WEIGHTS = 0.5 ** np.arange(4)
NEIGHBOURS, RIDGE = 64, 0.5
TEMPERATURE = 0.05
# What the upright views count, where the examples have a common pose.
UPRIGHT_SHARE = 0.42
# They make the answer depend on the pose, so a gain that may be chance does not do.
CLEAR_GAIN = 0.15
# Examples this alike are copies or revisions, which say nothing of how far a class reaches.
SAME_SHAPE = 0.95
FEWEST_HELD_OUT, MOST_HELD_OUT = 5, 200
# Chosen on ModelNet10's training shapes. A few held-out examples reach less than new shapes do,
# since the index's space was fitted to them.
LEAST_THRESHOLD = 0.27


class IndexClassifier:
    """Classifies meshes by the labelled shapes of an index.

    Example:
        IndexClassifier("examples-index").label("part.stl").name  # "bracket", or "unknown"

    Args:
        index: An index, or its folder.
        labels: A CSV or .cla file. The default is the names of the indexed folders.
        threshold: The confidence below which a shape is unknown. The default is one that 95% of
            the examples reach when each is held out, but at least 0.27.

    Attributes:
        is_upright: Whether it also compares the views that the index has for photos. It does if
            held-out examples are told apart better so, as they are in a common pose.
    """

    def __init__(
        self,
        index: str | Path | ShapeIndex,
        labels: str | Path | None = None,
        threshold: float | None = None,
    ) -> None:
        self.index = index if isinstance(index, ShapeIndex) else ShapeIndex(index)
        listed = Path(labels) if labels else None
        self.classes, self._labels = index_labels(self.index.root, self.index.names, listed)
        self._labelled = np.flatnonzero(self._labels >= 0)
        self._parts, self.is_upright = [(self.index.descriptors, 1.0)], False
        reached, margins = self._held_out()
        if self.index.version > 1 and len(reached) and (views := self.index.views()).size:
            upright = mean_views(views)
            self._space = Space.fit(upright, [(upright.shape[1], 1.0)])
            pose_free = self._parts
            self._parts = [(self.index.descriptors, 1 - UPRIGHT_SHARE)]
            self._parts.append((self._space.place(upright), UPRIGHT_SHARE))
            also_reached, wider = self._held_out()
            least = _separation(margins) + CLEAR_GAIN * abs(_separation(margins))
            self.is_upright = len(wider) > 0 and _separation(wider) > least
            reached = also_reached if self.is_upright else reached
            self._parts = self._parts if self.is_upright else pose_free
        usual = np.quantile(reached, REJECTED_SHARE) if len(reached) >= FEWEST_HELD_OUT else 0
        self.threshold = max(LEAST_THRESHOLD, float(usual)) if threshold is None else threshold

    def label(self, mesh: str | Path, up: "UpAxis | None" = None) -> Label:
        (outcome,) = self.label_all([Path(mesh)], up)
        return or_raise(outcome)

    def label_all(
        self, meshes: Sequence[Path], up: "UpAxis | None" = None
    ) -> Iterator[Label | InputError]:
        return (
            each if isinstance(each, InputError) else self.label_described(each.description)
            for each in self.index.queries(meshes, up, photos=self.is_upright)
        )

    def label_described(self, description: Description) -> Label:
        points = [self.index.placed(description)]
        if self.is_upright:
            points += [*self._space.place(mean_views(description.views[None]))]
        likeness = self._likeness(self._cosines(points), self._labelled)
        return Label.of(self.classes, likeness / TEMPERATURE, float(likeness.max()), self.threshold)

    def class_of(self, name: str) -> str | None:
        """That of an indexed shape, if it has one."""
        place = self._labels[self.index.names.index(name)]
        return self.classes[place] if place >= 0 else None

    def _cosines(self, points: list[np.ndarray]) -> np.ndarray:
        pairs = zip(self._parts, points, strict=True)
        return np.sum([share * (part @ point) for (part, share), point in pairs], 0)

    def _likeness(self, cosines: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """[classes], from the cosines [N] to all shapes, of which `rows` are the examples."""
        rows = rows[np.argsort(-cosines[rows], kind="stable")]
        labels, near = self._labels[rows], rows[:NEIGHBOURS]
        among = np.sum([share * part[near] @ part[near].T for part, share in self._parts], 0)
        mix = np.linalg.solve(among + RIDGE * np.eye(len(near)), cosines[near])
        likeness = np.bincount(labels[:NEIGHBOURS], mix, len(self.classes)) / 2
        for label in range(len(self.classes)):
            if len(nearest := cosines[rows[labels == label][: len(NEAREST_WEIGHTS)]]):
                likeness[label] += np.average(nearest, weights=NEAREST_WEIGHTS[: len(nearest)]) / 2
        if cosines[rows[0]] >= SAME_SHAPE:
            likeness[labels[0]] = max(cosines[rows[0]], likeness.max())
        return likeness

    def _held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Examples' likeness to the rest of their class, and its lead over that to any other."""
        reached, margins = [], []
        for row in self._labelled[:: -(-len(self._labelled) // MOST_HELD_OUT)]:
            own, cosines = self._labels[row], self._cosines([part[row] for part, _ in self._parts])
            others = self._labelled[cosines[self._labelled] < SAME_SHAPE]
            if own in self._labels[others]:
                likeness = self._likeness(cosines, others)
                reached.append(likeness[own])
                margins.append(likeness[own] - np.delete(likeness, own).max(initial=0))
        return np.array(reached), np.array(margins)


def _separation(margins: np.ndarray) -> float:
    return margins.mean() / (margins.std() + 1e-6)
