"""Estimating where a shape's grid lies in its image. A camera is a 3 x 4 projection."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .image_encoder import flat
from .voxel_decoder import normed

HIDDEN_WIDTH = 256
# The correction looks at a lattice of this side, which reaches this far beyond the grid's faces.
LATTICE_SIDE, LATTICE_REACH = 16, 1.2
CORRECTION_SCALE = 0.05
# Normed units are all active, so each may move the camera less.
NORMED_SCALE = 0.25
# Keeps the division sound while the estimated cameras are still wild.
LEAST_DEPTH = 0.2


def cell_centres(side: int, reach: float = 1.0) -> Tensor:
    """[4, side^3]: (x, y, z, 1) for each cell of the cube [-reach, reach]^3, in [x, y, z] order."""
    steps = reach * ((torch.arange(side) * 2 + 1) / side - 1)
    return functional.pad(torch.cartesian_prod(steps, steps, steps).T, (0, 0, 0, 1), value=1.0)


def project(cameras: Tensor, points: Tensor) -> Tensor:
    """[N, 2, P]: the column and row, from -1 to 1, where cameras [N, 3, 4] see points [4, P]."""
    with torch.autocast(cameras.device.type, enabled=False):
        return cameras[:, :2] @ points / (cameras[:, 2:] @ points).clamp(min=LEAST_DEPTH)


def lift(
    features: Tensor, cameras: Tensor, points: Tensor, side: int, mirrors: str = "xz"
) -> Tensor:
    """What features [N, C, H, W] show at the cells of a cube, as [N, M C K, side, side, side].

    `points` are K sets of a point for each cell. Most objects are symmetric, so the channels go on
    with those of the cell's mirror image along each axis in `mirrors`. M is one more than those.
    """
    pixels = project(cameras, points).mT[:, None]
    sampled = functional.grid_sample(
        features.float().contiguous(), pixels, padding_mode="border", align_corners=False
    )
    by_channel = sampled.to(features.dtype).flatten(1).unflatten(1, (-1, side**3))
    cells = by_channel.mT.contiguous().unflatten(1, (side,) * 3)
    flipped = [cells.flip(1 + "xyz".index(axis)) for axis in mirrors]
    return torch.cat([cells, *flipped], dim=4).movedim(4, 1)


class CameraHead(nn.Module):
    """A vector [N, width] and features [N, channels, H, W] to two estimates, [N, 2, 3, 4].

    The first is read off the vector. Lifted through it, the features show how far the object is
    from filling its grid, and the second corrects that. Without `layer_norms`, a high learning rate
    kills the units of the correction.
    """

    lattice: Tensor

    def __init__(self, width: int, channels: int, layer_norms: bool = False) -> None:
        super().__init__()

        def activation() -> nn.Module:
            return (
                nn.Sequential(nn.LayerNorm(HIDDEN_WIDTH), nn.GELU()) if layer_norms else nn.ReLU()
            )

        self.activation, self.scale = activation(), NORMED_SCALE if layer_norms else 1.0
        entries, self.correction = nn.Linear(HIDDEN_WIDTH, 11), nn.Linear(HIDDEN_WIDTH, 12)
        nn.init.normal_(entries.weight, std=0.004)
        for each in self.correction.parameters():
            nn.init.zeros_(each)
        self.guess = nn.Sequential(nn.Linear(width, HIDDEN_WIDTH), activation(), entries)
        self.look = nn.Sequential(
            *normed(nn.Conv3d(3 * channels, 32, 2, 2, bias=False)),
            *normed(nn.Conv3d(32, 32, 4, 2, 1, bias=False)),
        ).to(memory_format=torch.channels_last_3d)
        self.hidden = nn.Linear(32 * (LATTICE_SIDE // 4) ** 3, HIDDEN_WIDTH)
        self.register_buffer("lattice", cell_centres(LATTICE_SIDE, LATTICE_REACH), persistent=False)

    def forward(self, vector: Tensor, features: Tensor) -> Tensor:
        # Half precision would move a voxel by a good part of its size.
        with torch.autocast(vector.device.type, enabled=False):
            entries = self.scale * self.guess(vector.float())
            first = functional.pad(entries, (0, 1), value=1.0).view(-1, 3, 4)
        start = first.detach()
        seen = self.hidden(flat(self.look(lift(features, start, self.lattice, LATTICE_SIDE))))
        with torch.autocast(vector.device.type, enabled=False):
            entries = self.scale * self.correction(self.activation(seen.float()))
            move = CORRECTION_SCALE * entries.view(-1, 3, 4)
            return torch.stack([first, start + start[:, :, :3] @ move], dim=1)
