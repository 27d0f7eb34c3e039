"""MVCNN's heads: pooled features [B, D] to class logits [B, K] and descriptors [B, D]."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# The scale of the cosines that decide which centres a descriptor is drawn to.
PULL_SHARPNESS = 16.0


class LinearClassifier(nn.Sequential):
    """The paper's: a linear layer, with the features as the descriptor."""

    def __init__(self, width: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__(nn.Dropout(dropout), nn.Linear(width, classes))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(features).float(), features


class ClassCentres(nn.Module):
    """Metric learning: the logits are cosines between the features and a centre for each class.

    Cross-entropy then gathers each class around its centre on the unit sphere. The descriptor lies
    on that sphere too, halfway from the features to the centres of their likely classes.
    """

    def __init__(self, width: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.norm, self.dropout = nn.BatchNorm1d(width, affine=False), nn.Dropout(dropout)
        # Only their directions count, so short ones turn quickly even at a backbone's low lr.
        self.centres = nn.Parameter(1e-3 * torch.randn(classes, width))
        # With labels smoothed by 0.1, the loss is then least where shapes lie on their centres.
        self.scale = math.log(1 + 9 * classes) * (classes - 1) / classes

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(features.device.type, enabled=False):
            directions = functional.normalize(self.dropout(self.norm(features)))
            centres = functional.normalize(self.centres)
            cosines = directions @ centres.T
            likely = (PULL_SHARPNESS * cosines).softmax(1) @ centres
            return self.scale * cosines, functional.normalize(directions + likely)


CLASSIFIERS: dict[str, type] = {"linear": LinearClassifier, "centres": ClassCentres}
