"""The IoU of the Pix3D benchmark (Sun et al., 2018), which ignores a shape's place and size."""

import numpy as np
import torch
from torch import Tensor

from ..geometry.pix3d_grid import pix3d_grid
from .means import named_means
from .sample_state import SampleMetric

THRESHOLDS = np.arange(1, 51, dtype=np.float32) / 100


class Pix3DIoU(SampleMetric):
    """Each shape's IoU after `pix3d_grid`, at the one threshold that gives the best mean.

    Gives pix3d_iou and pix3d_threshold, and with labels the means that `VoxelIoU` gives. Choosing
    the threshold on the scored shapes is part of the benchmark's definition.
    """

    higher_is_better = True

    def __init__(self, class_names: list[str] | None = None) -> None:
        super().__init__()
        self.class_names = class_names

    def update(
        self,
        probabilities: Tensor,
        target: Tensor,
        labels: Tensor | None = None,
        index: Tensor | None = None,
    ) -> None:
        """Probabilities are [B, X, Y, Z]. The target is [B, 32, 32, 32], made by `pix3d_grid`."""
        pairs = zip(probabilities.detach().float().cpu().numpy(), target.cpu().numpy(), strict=True)
        ious = np.stack([_ious(pix3d_grid(predicted), true) for predicted, true in pairs])
        self.keep(index, ious=torch.from_numpy(ious).to(probabilities.device), labels=labels)

    def by_shape(self) -> dict[str, Tensor]:
        ious = self.rows()["ious"]
        return {"pix3d_iou": ious[:, ious.mean(0).argmax()]}

    def compute(self) -> dict[str, Tensor]:
        if not (rows := self.rows()):
            return {}
        best = rows["ious"].mean(0).argmax()
        scores = rows["ious"][:, best, None]
        means = named_means(["pix3d_iou"], scores, rows.get("labels"), self.class_names)
        return means | {"pix3d_threshold": scores.new_tensor(THRESHOLDS[int(best)])}


def _ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """float32 [T]. A voxel is in both above its lesser value, and in either above its greater."""
    both, either = (
        each.size - np.searchsorted(np.sort(each, axis=None), THRESHOLDS, side="right")
        for each in (np.minimum(first, second), np.maximum(first, second))
    )
    return (both / np.maximum(either, 1)).astype(np.float32)
