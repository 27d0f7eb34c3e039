"""The Princeton Shape Benchmark's scores of distances, on their device."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from .distances import sort_keys
from .means import named_means
from .scores import SCORE_NAMES, rank_scores

LAST_MISS = torch.iinfo(torch.int64).max - 1


def retrieval_figures(
    distances: Iterable[Tensor],
    labels: Tensor,
    gallery_labels: Tensor | None = None,
    class_names: list[str] | None = None,
) -> dict[str, Tensor]:
    """The named means for float32 chunks [rows, N] of a distance matrix.

    Without `gallery_labels` the matrix is square, and no query retrieves itself.
    """
    listed = len(labels) - 1 if gallery_labels is None else len(gallery_labels)
    scores = torch.empty(len(labels), len(SCORE_NAMES), dtype=torch.float64, device=labels.device)
    has_mates = torch.empty_like(labels, dtype=torch.bool)
    for rows, ranks in mate_ranks(distances, labels, gallery_labels):
        scores[rows] = rank_scores(ranks, listed, torch)
        has_mates[rows] = ranks[:, 0].isfinite()
    figures = named_means(SCORE_NAMES, scores[has_mates], labels[has_mates], class_names)
    return figures | {"queries_left_out": (~has_mates).sum().float()}


def mate_ranks(
    distances: Iterable[Tensor], labels: Tensor, gallery_labels: Tensor | None = None
) -> Iterator[tuple[slice, Tensor]]:
    """Each chunk's rows, and the rising ranks [rows, most mates] from 1, padded with infinity."""
    start = 0
    for chunk in distances:
        rows = slice(start, start + len(chunk))
        # The key's last bit marks a class mate, so that the sort need not carry indices along.
        is_mate = labels[rows, None] == (labels if gallery_labels is None else gallery_labels)
        keys = sort_keys(chunk).bitwise_or_(is_mate)
        if gallery_labels is None:
            keys.diagonal(start).fill_(LAST_MISS)
        queries, places = _sorted(keys).bitwise_and_(1).bool().nonzero().unbind(1)
        mates = torch.bincount(queries, minlength=len(chunk))
        filled = torch.arange(int(mates.max().clamp(min=1)), device=keys.device) < mates[:, None]
        ranks = torch.full_like(filled, torch.inf, dtype=torch.float64)
        yield rows, ranks.masked_scatter_(filled, places.double() + 1)
        start = rows.stop


def _sorted(keys: Tensor) -> Tensor:
    if not keys.is_cpu:
        return keys.sort(dim=1).values
    # NumPy sorts with vector instructions, many times faster than torch does on a CPU.
    keys.numpy().sort(axis=1)
    return keys
