"""Layers that merge views element by element: [B, V, ...] to [B, ...]."""

import torch
from torch import Tensor, nn


class MaxPooling(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features.amax(1)


class MeanPooling(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features.mean(1)


class LMPF(nn.Module):
    """Learning-based multiple pooling fusion (eq. 3): w1 * max + w2 * mean, with learned w."""

    def __init__(self, w1: float = 1.0, w2: float = 0.0) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([float(w1), float(w2)]))

    def forward(self, features: Tensor) -> Tensor:
        w1, w2 = self.weights
        # Half precision would round away the weights' first steps from [1, 0].
        wide = features.to(self.weights.dtype)
        return w1 * wide.amax(1) + w2 * wide.mean(1)

    def logged(self) -> dict[str, Tensor]:
        return dict(zip(("w1", "w2"), self.weights.detach().clone(), strict=True))


POOLINGS: dict[str, type] = {"lmpf": LMPF, "max": MaxPooling, "mean": MeanPooling}
