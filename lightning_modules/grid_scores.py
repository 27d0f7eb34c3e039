"""The figures of a model that reconstructs."""

import torch
from torch import Tensor

from ..datamodules import ShapeData
from ..metrics import SurfaceFScore, VoxelIoU
from ..models.batch import Batch, Needs

GRIDS_AT_ONCE = 256
# Beside these there are the autoencoder's grids and the mean shape, for which IoU is enough.
FROM_IMAGES = ("", "fused_")


class GridScores:
    """Scores several kinds of prediction, each under its own prefix. The F-score is slow."""

    def __init__(self, prefixes: list[str], classes: list[str], f_score: bool) -> None:
        self.metrics: dict[str, list[VoxelIoU | SurfaceFScore]] = {}
        for prefix in prefixes:
            self.metrics[prefix] = [VoxelIoU(class_names=classes)]
            if f_score and prefix in FROM_IMAGES:
                self.metrics[prefix].append(SurfaceFScore(class_names=classes))

    def update(self, prefix: str, probabilities: Tensor, batch: Batch) -> None:
        for metric in self.metrics[prefix]:
            metric.update(probabilities, batch["voxels"], batch["label"], batch["index"])

    def compute(self, device: torch.device) -> dict[str, Tensor]:
        return {
            prefix + name: value
            for prefix, metrics in self.metrics.items()
            for metric in metrics
            for name, value in metric.to(device).compute().items()
        }


def mean_training_shape(data: ShapeData) -> Tensor:
    count = len(data.shapes("train"))
    sums = [
        data.fetch("train", part.tolist(), Needs(views=0, voxels=True))["voxels"].sum(0)
        for part in torch.arange(count).split(GRIDS_AT_ONCE)
    ]
    return torch.stack(sums).sum(0) / count
