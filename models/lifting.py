"""A spatial code: each voxel takes the features of the pixel that shows it.

No camera is given with a photo, so the network estimates one first.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .image_encoder import Encoding, flat, standardise

HIDDEN_WIDTH = 512
PYRAMID_WIDTH = 32
VOXEL_FEATURES = 4
# Keeps the division sound while the estimated cameras are still wild.
LEAST_DEPTH = 0.2


def cell_centres(side: int) -> Tensor:
    """[4, side^3]: (x, y, z, 1) for each cell of the cube [-1, 1]^3, in [x, y, z] order."""
    steps = (torch.arange(side) * 2 + 1) / side - 1
    return functional.pad(torch.cartesian_prod(steps, steps, steps).T, (0, 0, 0, 1), value=1.0)


def project(cameras: Tensor, points: Tensor) -> Tensor:
    """[N, 2, P]: the column and row, from -1 to 1, where cameras [N, 3, 4] see points [4, P]."""
    with torch.autocast(cameras.device.type, enabled=False):
        seen = cameras @ points
    return seen[:, :2] / seen[:, 2:].clamp(min=LEAST_DEPTH)


class FeaturePyramid(nn.Module):
    """A backbone's maps, from fine to coarse, to one map [N, VOXEL_FEATURES, H, W] as the first."""

    def __init__(self, maps: list[Tensor]) -> None:
        super().__init__()
        self.inputs = nn.ModuleList(nn.Conv2d(each.shape[1], PYRAMID_WIDTH, 1) for each in maps)
        self.output = nn.Sequential(
            nn.Conv2d(PYRAMID_WIDTH, PYRAMID_WIDTH, 3, padding=1, bias=False),
            nn.BatchNorm2d(PYRAMID_WIDTH),
            nn.ReLU(inplace=True),
            nn.Conv2d(PYRAMID_WIDTH, VOXEL_FEATURES, 1),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, maps: list[Tensor]) -> Tensor:
        *finer, total = (layer(each) for layer, each in zip(self.inputs, maps, strict=True))
        for level in reversed(finer):
            total = level + functional.interpolate(total, level.shape[2:])
        return self.output(total)


class LiftingHead(nn.Module):
    """A backbone's maps to a code, a camera and a volume [N, width, R/2, R/2, R/2].

    Args:
        maps: An example of the maps, from fine to coarse.
        resolution: R.
        width: The volume's channels.
        code_size: The length of a code.
    """

    points: Tensor

    def __init__(self, maps: list[Tensor], resolution: int, width: int, code_size: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(maps[-1][0].numel(), HIDDEN_WIDTH), nn.LayerNorm(HIDDEN_WIDTH), nn.ReLU()
        )
        self.code = nn.Linear(HIDDEN_WIDTH, code_size)
        entries = nn.Linear(HIDDEN_WIDTH // 2, 11)
        nn.init.normal_(entries.weight, std=0.004)
        self.camera = nn.Sequential(nn.Linear(HIDDEN_WIDTH, HIDDEN_WIDTH // 2), nn.ReLU(), entries)
        self.pyramid = FeaturePyramid(maps)
        self.mix = nn.Sequential(
            nn.Conv3d(3 * 8 * VOXEL_FEATURES, width, 1, bias=False),
            nn.BatchNorm3d(width),
            nn.ReLU(inplace=True),
        )

        # A cell of the volume holds eight voxels, which come first in this order.
        self.side = side = resolution // 2
        points = cell_centres(resolution).view(4, side, 2, side, 2, side, 2)
        points = points.permute(0, 2, 4, 6, 1, 3, 5).flatten(1)
        self.register_buffer("points", points, persistent=False)

    def forward(
        self, maps: list[Tensor], true_camera: Tensor | None = None, guidance: Tensor | float = 0.0
    ) -> Encoding:
        """In training, it lifts through a camera that is `guidance` of the way to the true one."""
        hidden = self.hidden(flat(maps[-1]))
        # Half precision would move a voxel by a good part of its size.
        with torch.autocast(hidden.device.type, enabled=False):
            camera = functional.pad(self.camera(hidden.float()), (0, 1), value=1.0).view(-1, 3, 4)
        used = camera if true_camera is None else camera.lerp(true_camera, guidance)
        cells = self.lift(self.pyramid(maps), used)
        # Most objects are symmetric, so what shows at a cell's mirror image tells of the cell.
        volume = self.mix(torch.cat([cells, cells.flip(1), cells.flip(3)], dim=4).movedim(4, 1))
        return Encoding(standardise(self.code(hidden)), volume, camera)

    def lift(self, features: Tensor, camera: Tensor) -> Tensor:
        """Features [N, C, H, W] at each voxel's pixel, as [N, R/2, R/2, R/2, C * 8]."""
        pixels = project(camera, self.points).mT[:, None]
        sampled = functional.grid_sample(
            features.float().contiguous(), pixels, padding_mode="border", align_corners=False
        )
        cells = sampled.to(features.dtype).view(-1, 8 * features.shape[1], self.side**3)
        return cells.mT.contiguous().unflatten(1, (self.side,) * 3)
