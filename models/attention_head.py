"""A code from a frozen backbone's patches, by attention pooling."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .image_encoder import Encoding

HIDDEN_WIDTH = 512
# Attention starts around the image's centre, with this deviation as a share of the side.
CENTRE_SPREAD = 0.22
LEFT_OUT = -20.0


class AttentionHead(nn.Module):
    """The last of a backbone's maps to a code. Each query takes a weighted mean of the patches.

    It is small and sees disturbed features in training, so that what it learns on made-up photos
    holds for real ones.

    Args:
        maps: An example of the maps.
        code_size: The length of a code.
        queries: How many means it takes.
        patch_width: The channels to which each patch is reduced first.
        dropout: The share of the patches, and of the channels, that a training step leaves out.
        noise: The deviation of a shift that training adds to all of an image's patches alike, as a
            share of the features' own.
    """

    takes_normed_maps = True

    def __init__(
        self,
        maps: list[Tensor],
        code_size: int,
        queries: int = 16,
        patch_width: int = 64,
        dropout: float = 0.25,
        noise: float = 0.3,
    ) -> None:
        super().__init__()
        _, channels, side, _ = maps[-1].shape
        self.dropout, self.noise = dropout, noise
        self.reduce = nn.Linear(channels, patch_width)
        self.places = nn.Parameter(0.3 * torch.randn(side**2, patch_width))
        self.mix = nn.Sequential(
            nn.LayerNorm(patch_width), nn.GELU(), nn.Linear(patch_width, patch_width)
        )
        self.queries = nn.Linear(patch_width, queries)
        offsets = ((torch.arange(side) + 0.5) / side - 0.5) / CENTRE_SPREAD
        central = -torch.cartesian_prod(offsets, offsets).square().sum(1, keepdim=True) / 2
        self.prior = nn.Parameter(central.repeat(1, queries))
        last = nn.Linear(HIDDEN_WIDTH, code_size)
        last.weight.data *= 0.3
        self.code = nn.Sequential(
            nn.Linear(queries * patch_width, HIDDEN_WIDTH),
            nn.LayerNorm(HIDDEN_WIDTH),
            nn.GELU(),
            last,
        )

    def forward(self, maps: list[Tensor]) -> Encoding:
        patches = maps[-1].flatten(2).mT.float()
        patches = patches * patches.square().mean((1, 2), keepdim=True).add(1e-12).rsqrt()
        if self.training:
            shift = self.noise * torch.randn_like(patches[:, :1])
            patches = (patches + shift) * functional.dropout(torch.ones_like(shift), self.dropout)
        patches = self.reduce(patches)
        patches = patches + self.mix(patches + self.places)
        scores = self.queries(patches + self.places) + self.prior
        if self.training:
            scores = scores + LEFT_OUT * (torch.rand_like(scores[..., :1]) < self.dropout)
        return Encoding(self.code((scores.softmax(1).mT @ patches).flatten(1)).float())
