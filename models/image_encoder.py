"""3DMGNet's 2DNet."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

HIDDEN_WIDTH = 1024


class Encoding(NamedTuple):
    """What N images say of their shapes. Only a lifting head gives the last two.

    Attributes:
        code: [N, code_size].
        volume: [N, C, R/2, R/2, R/2], features for each place in the grid.
        cameras: [N, 2, 3, 4], a first and a better estimate of where the grid lies in the image.
    """

    code: Tensor
    volume: Tensor | None = None
    cameras: Tensor | None = None

    def first_of(self, views: int) -> "Encoding":
        """The first of each shape's `views`."""
        volume, cameras = (None if each is None else each[::views] for each in self[1:])
        return Encoding(self.code[::views], volume, cameras)

    def followed_by(self, other: "Encoding") -> "Encoding":
        """The codes and volumes of both, as one batch."""
        code = torch.cat([self.code, other.code])
        if self.volume is None or other.volume is None:
            return Encoding(code)
        return Encoding(code, torch.cat([self.volume, other.volume]))


class CodeHead(nn.Sequential):
    """The paper's two linear layers, on the last of the backbone's outputs."""

    def __init__(self, features: list[Tensor], code_size: int = 128) -> None:
        width = features[-1][0].numel()
        super().__init__(
            nn.Linear(width, HIDDEN_WIDTH), nn.ReLU(), nn.Linear(HIDDEN_WIDTH, code_size)
        )

    def forward(self, features: list[Tensor]) -> Encoding:
        return Encoding(standardise(super().forward(flat(features[-1]))))


class ImageEncoder(nn.Module):
    """A backbone's features of N images to their encodings. `fusion` is for the caller to apply."""

    def __init__(self, head: nn.Module, fusion: nn.Module) -> None:
        super().__init__()
        self.head, self.fusion = head, fusion

    def forward(self, features: list[Tensor], *guide: Tensor) -> Encoding:
        return self.head(features, *guide)


def flat(features: Tensor) -> Tensor:
    """[N, C, ...] as [N, D], in the order in which channels-last memory has them."""
    return features.movedim(1, -1).flatten(1)


def standardise(codes: Tensor) -> Tensor:
    """Gives each code mean 0 and variance 1.

    Left free, the autoencoder's codes grow to a length that eq. 6, whose gradient has length 1,
    takes most of stage 2 to reach.
    """
    return functional.layer_norm(codes.float(), codes.shape[1:])
