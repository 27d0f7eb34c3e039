"""What a classifier answers, and the labels of an index's shapes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from ..datamodules.classes import class_spellings
from ..datamodules.labels import label_files
from ..datamodules.splits import split_names
from ..support.errors import InputError
from ..support.progress import notice

UNKNOWN = "unknown"
MOST_NAMED = 10


@dataclass(frozen=True)
class Label:
    """A shape's class.

    Attributes:
        name: The likeliest class, or "unknown" if `confidence` is below the threshold.
        confidence: How much the shape is like that class, on the classifier's own scale.
        classes: Each class and its probability, likeliest first, given that it is one of them.
    """

    name: str
    confidence: float
    classes: dict[str, float]

    @classmethod
    def of(
        cls, classes: Sequence[str], logits: np.ndarray, confidence: float, least: float | None
    ) -> "Label":
        odds = np.exp(logits.astype(np.float64) - logits.max())
        order = np.argsort(-logits, kind="stable")
        probabilities = {classes[place]: float(odds[place] / odds.sum()) for place in order}
        is_known = least is None or confidence >= least
        return cls(classes[order[0]] if is_known else UNKNOWN, confidence, probabilities)


def index_labels(
    root: Path, names: Sequence[str], labels: Path | None
) -> tuple[list[str], np.ndarray]:
    """The classes, and each shape's place among them, or -1. Those without a class are named."""
    found = label_files(labels, [root / name for name in names]) if labels else _folders(names)
    classes = sorted(set(filter(None, found)))
    if not labels and len(classes) < 2:
        raise InputError(
            f"The shapes in {root} do not lie in a folder for each class. Sort them so, or give "
            "--labels a CSV file with the columns mesh and class, or a .cla file."
        )
    if unlabelled := [name for name, label in zip(names, found, strict=True) if not label]:
        more = ["..."] if len(unlabelled) > MOST_NAMED else []
        heading = f"Left out, since they have no class: {len(unlabelled)} of {len(names)} shapes"
        notice("\n  ".join([heading, *unlabelled[:MOST_NAMED], *more]))
    places = {name: place for place, name in enumerate(classes)}
    return classes, np.array([places[label] if label else -1 for label in found])


def _folders(names: Sequence[str]) -> list[str | None]:
    """Each shape's first folder, after those that all share and those of a split."""
    paths = [PurePosixPath(name).parts[:-1] for name in names]
    first = _below_shared(paths)
    # A `train` among other classes is a vehicle.
    if (tops := {path[0] for path in first if path}) <= split_names(tops).keys():
        first = _below_shared([path[1:] for path in first])
    spellings = class_spellings(path[0] for path in first if path)
    return [spellings[path[0]] if path else None for path in first]


def _below_shared(paths: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    shared = len(os.path.commonprefix([path for path in paths if path]))  # noqa: RUF071 (of parts)
    return [path[shared:] for path in paths]
