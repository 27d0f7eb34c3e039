"""The Princeton Shape Benchmark's scores, all from the ranks at which class mates are found."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .means import named_means

SCORE_NAMES = ["map", "nn", "ft", "st", "e", "dcg"]
E_MEASURE_RANK = 32


def rank_scores(ranks: Any, listed: int, arrays: Any) -> Any:
    """[rows, SCORE_NAMES] for float64 ranks in lists of `listed` shapes.

    An infinite rank adds nothing. `arrays` is torch or numpy, whichever holds the ranks.
    """

    def count(hits: Any) -> Any:
        return hits.sum(1, dtype=arrays.float64)

    def gain(ranks: Any) -> Any:
        return 1 / arrays.log2(ranks.clip(2))

    is_mate, found = arrays.isfinite(ranks), arrays.ones_like(ranks[0]).cumsum(0)
    mates, depth = count(is_mate), min(E_MEASURE_RANK, listed)

    average_precision = (found / ranks).sum(1) / mates
    nearest_neighbour = count(ranks[:, :1] == 1)
    first_tier = count(ranks <= mates[:, None]) / mates
    second_tier = count(ranks <= 2 * mates[:, None]) / mates
    # The harmonic mean of hits / depth and hits / mates.
    e_measure = 2 * count(ranks <= depth) / (depth + mates)
    dcg = gain(ranks).sum(1) / gain(found).cumsum(0)[is_mate.sum(1) - 1]
    scores = [average_precision, nearest_neighbour, first_tier, second_tier, e_measure, dcg]
    return arrays.stack(scores, 1)


def score_rows(
    distances: Iterable[np.ndarray], labels: np.ndarray, class_names: list[str]
) -> dict[str, float]:
    """What `ShapeRetrieval` reports, for chunks [rows, N] of a square matrix, without torch.

    A shape with the label -1 is neither a query nor listed.
    """
    listed = np.flatnonzero(labels >= 0)
    has_mates = (labels >= 0) & (np.bincount(labels[listed])[labels] > 1)
    rows = (row for chunk in distances for row in chunk)
    scores = []
    for query, row in enumerate(rows):
        if has_mates[query]:
            others = listed[listed != query]
            is_mate = labels[others[_order(row[others])]] == labels[query]
            found = np.flatnonzero(is_mate)[None] + 1.0
            scores.append(rank_scores(found, len(others), np)[0])
    means = named_means(SCORE_NAMES, np.array(scores), labels[has_mates], class_names)
    left_out = {"queries_left_out": float(len(listed) - has_mates.sum())}
    return {name: float(mean) for name, mean in means.items()} | left_out


def _order(distances: np.ndarray) -> np.ndarray:
    """A stable argsort of float32 from 0 up, whose bits order as they do. It is far quicker."""
    keys = distances.view(np.int32).astype(np.int64) << 32 | np.arange(len(distances))
    return np.sort(keys) & 0xFFFFFFFF
