"""Retrieval of shapes by the L2 distance between their descriptors."""

import torch
from torch import Tensor

from .distances import distance_rows
from .ranking import mate_ranks, retrieval_figures
from .sample_state import SampleMetric
from .scores import SCORE_NAMES

RECALL_LEVELS = 20


class ShapeRetrieval(SampleMetric):
    """Each shape queries all the others, or the gallery if one was given.

    Gives map, nn, ft, st, e and dcg; each as class_mean_KEY; and with `class_names`, as KEY/CLASS.
    Queries with no class mate to find are counted in queries_left_out. The means are NaN if that
    is all of them, or if a descriptor is not finite.
    """

    higher_is_better = True

    def __init__(self, class_names: list[str] | None = None) -> None:
        super().__init__()
        self.class_names = class_names

    def update(
        self, embeddings: Tensor, labels: Tensor, index: Tensor | None = None, gallery: bool = False
    ) -> None:
        """Adds descriptors [B, D] as queries, or to the gallery, which has an index of its own."""
        self.keep(
            None if index is None else 2 * index + gallery,
            embeddings=embeddings,
            labels=labels,
            in_gallery=torch.full_like(labels, gallery, dtype=torch.bool),
        )

    def compute(self) -> dict[str, Tensor]:
        if not (rows := self.rows()):
            return {}
        queries, labels, in_gallery = rows["embeddings"], rows["labels"], rows["in_gallery"]
        is_finite = queries.abs().amax().isfinite()
        gallery = gallery_labels = None
        if in_gallery.any():
            gallery, gallery_labels = queries[in_gallery], labels[in_gallery]
            queries, labels = queries[~in_gallery], labels[~in_gallery]
        distances = distance_rows(queries, gallery) if len(queries) else ()
        figures = retrieval_figures(distances, labels, gallery_labels, self.class_names)
        if not is_finite:
            # A diverged model would otherwise be scored on the order of the data set.
            for key in figures:
                if key.removeprefix("class_mean_").partition("/")[0] in SCORE_NAMES:
                    figures[key] = figures[key] * torch.nan
        return figures


def precision_recall(embeddings: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Recall levels 0.05 to 1, and the mean precision at the rank that first reaches each."""
    levels = torch.arange(1, RECALL_LEVELS + 1, device=embeddings.device)
    precisions = []
    for _, ranks in mate_ranks(distance_rows(embeddings), labels):
        ranks = ranks[ranks[:, 0].isfinite()]
        mates = ranks.isfinite().sum(1, keepdim=True)
        needed = (levels * mates + RECALL_LEVELS - 1) // RECALL_LEVELS
        precisions.append(needed / ranks.gather(1, needed - 1))
    return levels / RECALL_LEVELS, torch.cat(precisions).mean(0).float()
