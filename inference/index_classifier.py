"""Labels a mesh by the examples in an index, with no training."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..models.confidence import REJECTED_SHARE
from ..support.errors import InputError
from .labelling import Label, index_labels
from .shape_index import ShapeIndex

if TYPE_CHECKING:
    from ..geometry import UpAxis

# A class's likeness is a weighted mean of the cosines to its nearest examples.
NEAREST_WEIGHTS = 0.5 ** np.arange(4)
TEMPERATURE = 0.05
# Examples this alike are copies or revisions, which say nothing of how far a class reaches.
SAME_SHAPE = 0.95
FEWEST_HELD_OUT, MOST_HELD_OUT = 5, 500
USUAL_THRESHOLD = 0.25


class IndexClassifier:
    """Classifies meshes by the labelled shapes of an index.

    Example:
        IndexClassifier("examples-index").label("part.stl").name  # "bracket", or "unknown"

    Args:
        index: An index, or its folder.
        labels: A CSV or .cla file. The default is the names of the indexed folders.
        threshold: The confidence below which a shape is unknown. The default is one that 95% of
            the examples reach when each is held out.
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
        self._members = [np.flatnonzero(self._labels == each) for each in range(len(self.classes))]
        self.threshold = self._held_out_threshold() if threshold is None else threshold

    def label(self, mesh: str | Path, up: "UpAxis | None" = None) -> Label:
        return self.label_point(self.index.query(mesh, up).point)

    def label_all(
        self, meshes: Sequence[Path], up: "UpAxis | None" = None
    ) -> Iterator[Label | InputError]:
        queries = self.index.queries(meshes, up)
        return (
            each if isinstance(each, InputError) else self.label_point(each.point)
            for each in queries
        )

    def label_point(self, point: np.ndarray) -> Label:
        """For the `point` of one of the index's queries."""
        cosines = self.index.descriptors @ point
        likeness = np.array([_likeness(cosines[rows]) for rows in self._members])
        return Label.of(self.classes, likeness / TEMPERATURE, float(likeness.max()), self.threshold)

    def _held_out_threshold(self) -> float:
        points, labelled = self.index.descriptors, np.flatnonzero(self._labels >= 0)
        reached = []
        for row in labelled[:: -(-len(labelled) // MOST_HELD_OUT)]:
            cosines = points[self._members[self._labels[row]]] @ points[row]
            if len(others := cosines[cosines < SAME_SHAPE]):
                reached.append(_likeness(others))
        if len(reached) < FEWEST_HELD_OUT:
            return USUAL_THRESHOLD
        return float(np.quantile(reached, REJECTED_SHARE))


def _likeness(cosines: np.ndarray) -> float:
    nearest = -np.sort(-cosines)[: len(NEAREST_WEIGHTS)]
    if nearest[0] >= SAME_SHAPE:
        return float(nearest[0])
    return float(np.average(nearest, weights=NEAREST_WEIGHTS[: len(nearest)]))
