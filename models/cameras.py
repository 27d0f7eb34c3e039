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
# Keeps the division sound while the estimated cameras are still wild.
LEAST_DEPTH = 0.2


def cell_centres(side: int, reach: float = 1.0) -> Tensor:
    """[4, side^3]: (x, y, z, 1) for each cell of the cube [-reach, reach]^3, in [x, y, z] order."""
    steps = reach * ((torch.arange(side) * 2 + 1) / side - 1)
    return functional.pad(torch.cartesian_prod(steps, steps, steps).T, (0, 0, 0, 1), value=1.0)


def project(cameras: Tensor, points: Tensor) -> Tensor:
    """[N, 2, P]: the column and row, from -1 to 1, where cameras [N, 3, 4] see points [4, P]."""
    with torch.autocast(cameras.device.type, enabled=False):
        seen = cameras @ points
    return seen[:, :2] / seen[:, 2:].clamp(min=LEAST_DEPTH)


def lift(features: Tensor, cameras: Tensor, points: Tensor, side: int) -> Tensor:
    """What features [N, C, H, W] show at the cells of a cube, as [N, 3 C K, side, side, side].

    `points` are K sets of a point for each cell. Most objects are symmetric, so the channels go on
    with those of the cell's mirror images along x and along z.
    """
    pixels = project(cameras, points).mT[:, None]
    sampled = functional.grid_sample(
        features.float().contiguous(), pixels, padding_mode="border", align_corners=False
    )
    by_channel = sampled.to(features.dtype).flatten(1).unflatten(1, (-1, side**3))
    cells = by_channel.mT.contiguous().unflatten(1, (side,) * 3)
    return torch.cat([cells, cells.flip(1), cells.flip(3)], dim=4).movedim(4, 1)


class CameraHead(nn.Module):
    """A vector [N, width] and features [N, channels, H, W] to two estimates, [N, 2, 3, 4].

    The first is read off the vector. Lifted through it, the features show how far the object is
    from filling its grid, and the second corrects that.
    """

    lattice: Tensor

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        entries, self.correction = nn.Linear(HIDDEN_WIDTH, 11), nn.Linear(HIDDEN_WIDTH, 12)
        nn.init.normal_(entries.weight, std=0.004)
        for each in self.correction.parameters():
            nn.init.zeros_(each)
        self.guess = nn.Sequential(nn.Linear(width, HIDDEN_WIDTH), nn.ReLU(), entries)
        self.look = nn.Sequential(
            *normed(nn.Conv3d(3 * channels, 32, 2, 2, bias=False)),
            *normed(nn.Conv3d(32, 32, 4, 2, 1, bias=False)),
        ).to(memory_format=torch.channels_last_3d)
        self.hidden = nn.Linear(32 * (LATTICE_SIDE // 4) ** 3, HIDDEN_WIDTH)
        self.register_buffer("lattice", cell_centres(LATTICE_SIDE, LATTICE_REACH), persistent=False)

    def forward(self, vector: Tensor, features: Tensor) -> Tensor:
        # Half precision would move a voxel by a good part of its size.
        with torch.autocast(vector.device.type, enabled=False):
            first = functional.pad(self.guess(vector.float()), (0, 1), value=1.0).view(-1, 3, 4)
        start = first.detach()
        seen = self.hidden(flat(self.look(lift(features, start, self.lattice, LATTICE_SIDE))))
        with torch.autocast(vector.device.type, enabled=False):
            move = CORRECTION_SCALE * self.correction(seen.float().relu()).view(-1, 3, 4)
            return torch.stack([first, start + start[:, :, :3] @ move], dim=1)
