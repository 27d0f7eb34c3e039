"""A spatial code: each voxel takes the features of the pixel that shows it.

No camera is given with a photo, so the network estimates one first.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .cameras import CameraHead, cell_centres, lift
from .image_encoder import Encoding, flat, standardise
from .voxel_decoder import normed

HIDDEN_WIDTH = 512
PYRAMID_WIDTH = 32
CAMERA_FEATURES = 8


class FeaturePyramid(nn.Module):
    """A backbone's maps, from fine to coarse, to one map [N, channels, H, W] like the first."""

    def __init__(self, maps: list[Tensor], channels: int) -> None:
        super().__init__()
        self.inputs = nn.ModuleList(nn.Conv2d(each.shape[1], PYRAMID_WIDTH, 1) for each in maps)
        self.output = nn.Sequential(
            nn.Conv2d(PYRAMID_WIDTH, PYRAMID_WIDTH, 3, padding=1, bias=False),
            nn.BatchNorm2d(PYRAMID_WIDTH),
            nn.ReLU(inplace=True),
            nn.Conv2d(PYRAMID_WIDTH, channels, 1),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, maps: list[Tensor]) -> Tensor:
        *finer, total = (layer(each) for layer, each in zip(self.inputs, maps, strict=True))
        for level in reversed(finer):
            total = level + functional.interpolate(total, level.shape[2:])
        return self.output(total)


class LiftingHead(nn.Module):
    """A backbone's maps to a code, cameras and a volume [N, width, R/2, R/2, R/2].

    Args:
        maps: An example of the maps, from fine to coarse.
        resolution: R.
        width: The volume's channels.
        code_size: The length of a code.
        voxel_features: The channels that each voxel takes from its pixel.
        mirrors: The axes along which shapes tend to be symmetric.
        neck: The channels of one more map, of half the last one's side, from which the code is
            made. It suits a large last map. 0 makes none.
        layer_norms: Whether the camera's estimate has them, as a high learning rate needs.
    """

    points: Tensor

    def __init__(
        self,
        maps: list[Tensor],
        resolution: int,
        width: int,
        code_size: int,
        voxel_features: int = 4,
        mirrors: str = "xz",
        neck: int = 0,
        layer_norms: bool = False,
    ) -> None:
        super().__init__()
        if voxel_features < 1 or neck < 0 or set(mirrors) - set("xyz"):
            raise ValueError(
                "voxel_features must be positive, neck not negative, and mirrors of x, y and z"
            )
        self.voxel_features, self.mirrors, self.neck = voxel_features, mirrors, None
        if neck:
            halving = nn.Conv2d(maps[-1].shape[1], neck, 3, 2, 1, bias=False)
            self.neck = nn.Sequential(halving, nn.BatchNorm2d(neck), nn.ReLU(inplace=True))
            maps = [*maps, halving.to(memory_format=torch.channels_last)(maps[-1])]
        self.hidden = nn.Sequential(
            nn.Linear(maps[-1][0].numel(), HIDDEN_WIDTH), nn.LayerNorm(HIDDEN_WIDTH), nn.ReLU()
        )
        self.code = nn.Linear(HIDDEN_WIDTH, code_size)
        self.pyramid = FeaturePyramid(maps, voxel_features + CAMERA_FEATURES)
        self.camera = CameraHead(HIDDEN_WIDTH, CAMERA_FEATURES, layer_norms)
        lifted = (1 + len(mirrors)) * 8 * voxel_features
        self.mix = nn.Sequential(*normed(nn.Conv3d(lifted, width, 1, bias=False)))

        # A cell of the volume holds eight voxels, which come first in this order.
        self.side = side = resolution // 2
        points = cell_centres(resolution).view(4, side, 2, side, 2, side, 2)
        points = points.permute(0, 2, 4, 6, 1, 3, 5).flatten(1)
        self.register_buffer("points", points, persistent=False)

    def forward(
        self, maps: list[Tensor], true_camera: Tensor | None = None, guidance: Tensor | float = 0.0
    ) -> Encoding:
        """In training, it lifts through a camera that is `guidance` of the way to the true one."""
        maps = [*maps, self.neck(maps[-1])] if self.neck else maps
        hidden = self.hidden(flat(maps[-1]))
        for_voxels, for_camera = self.pyramid(maps).split([self.voxel_features, CAMERA_FEATURES], 1)
        cameras = self.camera(hidden, for_camera)
        used = cameras[:, -1] if true_camera is None else cameras[:, -1].lerp(true_camera, guidance)
        volume = self.mix(lift(for_voxels, used, self.points, self.side, self.mirrors))
        return Encoding(standardise(self.code(hidden)), volume, cameras)
