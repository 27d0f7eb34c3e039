"""Intersection over union of voxel grids (3DMGNet's eq. 9)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .means import named_means
from .sample_state import SampleMetric

# The probability above which a voxel counts as solid, where one value is needed.
THRESHOLD = 0.3


class VoxelIoU(SampleMetric):
    """Each shape's IoU of `prediction > t`, averaged over shapes: voxels are never pooled.

    Gives iou@T; with labels, class_mean_iou@T; and with `class_names` too, iou@T/CLASS.
    An empty prediction of an empty grid scores 1.
    """

    higher_is_better = True

    def __init__(
        self,
        thresholds: Sequence[float] = (0.1, 0.3, 0.5, 0.7, 0.9),
        class_names: list[str] | None = None,
    ) -> None:
        super().__init__()
        self.thresholds = tuple(thresholds)
        self.class_names = class_names

    def update(
        self,
        probabilities: Tensor,
        target: Tensor,
        labels: Tensor | None = None,
        index: Tensor | None = None,
    ) -> None:
        """Probabilities and target (0 or 1, of any type) are [B, X, Y, Z]; the others are [B]."""
        if probabilities.shape != target.shape:
            shapes = f"{list(probabilities.shape)} and {list(target.shape)}"
            raise ValueError(f"Prediction and target must have one shape, not {shapes}.")
        count = _overlaps_on_cpu if probabilities.is_cpu else _overlaps
        overlaps = count(
            probabilities.detach().flatten(1).float(), target.flatten(1), self.thresholds
        )
        self.keep(index, overlaps=overlaps, labels=labels)

    def by_shape(self) -> dict[str, Tensor]:
        intersection, union = self.rows()["overlaps"].double().unbind(2)
        iou = torch.where(union > 0, intersection / union, 1)
        return {f"iou@{each:g}": iou[:, place] for place, each in enumerate(self.thresholds)}

    def compute(self) -> dict[str, Tensor]:
        if not (rows := self.rows()):
            return {}
        scores = self.by_shape()
        columns = torch.stack(list(scores.values()), dim=1)
        return named_means(list(scores), columns, rows.get("labels"), self.class_names)


def _overlaps(probabilities: Tensor, target: Tensor, thresholds: tuple[float, ...]) -> Tensor:
    """[B, T, 2] sizes of intersection and union, for flat grids [B, N]."""
    predicted = torch.stack([probabilities > threshold for threshold in thresholds], dim=1)
    solid = target[:, None].bool()
    return torch.stack([(predicted & solid).sum(2), (predicted | solid).sum(2)], dim=2)


def _overlaps_on_cpu(
    probabilities: Tensor, target: Tensor, thresholds: tuple[float, ...]
) -> Tensor:
    from .overlap_kernel import count_overlaps

    solid = target if target.dtype == torch.uint8 else target.bool().view(torch.uint8)
    grids = probabilities.contiguous().numpy(), solid.contiguous().numpy()
    return torch.from_numpy(count_overlaps(*grids, np.array(thresholds, np.float32)))
