"""A linear decoder that starts from the principal components of the training shapes."""

import torch
from torch import Tensor, nn

# How far one unit of a code moves the logits along its component, which has the length 1.
COMPONENT_SCALE = 10.0
LEAST_OCCUPANCY = 0.003


class Eigenshapes(nn.Linear):
    """Codes [B, code_size] to logits [B, R, R, R].

    Where an image leaves the shape in doubt, it gives a blend of the likely ones.
    """

    def __init__(self, resolution: int = 32, code_size: int = 128) -> None:
        super().__init__(code_size, resolution**3)
        self.shape = (resolution,) * 3

    def forward(self, codes: Tensor) -> Tensor:
        return super().forward(codes).float().unflatten(1, self.shape)

    @torch.no_grad()
    def start_from_grids(self, grids: Tensor) -> None:
        """Components beyond those that the grids [N, R, R, R] span keep their random start."""
        centred = grids.flatten(1).float()
        mean = centred.mean(0)
        centred -= mean
        variances, mixes = torch.linalg.eigh((centred @ centred.T).double())
        count = min(self.in_features, int((variances > 0.1).sum()))
        mixes = (mixes / variances.abs().sqrt()).flip(1)[:, :count].float()
        self.weight[:, :count] = COMPONENT_SCALE * (mixes.T @ centred).T
        self.bias.copy_(mean.logit(LEAST_OCCUPANCY))
