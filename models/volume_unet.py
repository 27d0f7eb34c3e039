"""A decoder for a spatial code, which spends its work where the grid is coarse."""

import torch
from torch import Tensor, nn

from .voxel_decoder import LastDeconvolution, keeping, normed


class VolumeUNet(nn.Module):
    """Codes [B, code_size] and volumes [B, width, R/2, R/2, R/2] to logits [B, R, R, R].

    At its coarsest level, R/8, each cell sees most of the shape, and the code joins there.

    Args:
        resolution: R.
        width: The channels at R/2. The levels below have three and four times as many.
        code_size: The length of a code.
    """

    def __init__(self, resolution: int = 32, width: int = 16, code_size: int = 128) -> None:
        super().__init__()
        side, middle, coarse = resolution // 8, 3 * width, 4 * width
        self.seed_shape = (side, side, side, coarse)
        self.seed = nn.Sequential(nn.Linear(code_size, side**3 * coarse), nn.ReLU())
        self.to_middle, self.to_coarse = _halving(width, middle), _halving(middle, coarse)
        self.coarse = nn.ModuleList(nn.Sequential(*keeping(coarse)) for _ in range(2))
        self.from_coarse = _doubling(coarse, middle)
        self.middle = nn.Sequential(*keeping(middle), *_doubling(middle, width))
        self.fine = nn.Sequential(*keeping(width), LastDeconvolution(width))
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, codes: Tensor, volumes: Tensor | None = None) -> Tensor:
        seed = self.seed(codes).unflatten(1, self.seed_shape).permute(0, 4, 1, 2, 3)
        if volumes is None:
            return self.fine(self.middle(self._from_coarse(seed)))[:, 0]
        middle = self.to_middle(volumes)
        middle = middle + self._from_coarse(seed + self.to_coarse(middle))
        return self.fine(self.middle(middle) + volumes)[:, 0]

    def _from_coarse(self, features: Tensor) -> Tensor:
        for layer in self.coarse:
            features = features + layer(features)
        return self.from_coarse(features)


def _halving(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*normed(nn.Conv3d(inputs, outputs, 2, 2, bias=False)))


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*normed(nn.ConvTranspose3d(inputs, outputs, 2, 2, bias=False)))
