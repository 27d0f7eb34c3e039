"""The 3D deconvolution part of 3DMGNet, which both encoders feed."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# About one voxel in twelve is occupied; starting there spares the first steps a huge gradient.
START_LOGIT = -2.4


class LastDeconvolution(nn.ConvTranspose3d):
    """A transposed convolution to one channel that doubles each side.

    Kernels for a single output channel are slow, so it runs as an ordinary convolution with a
    channel for each of the eight voxels that one voxel turns into.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(channels, 1, kernel_size=4, stride=2, padding=1)
        nn.init.normal_(self.weight, std=0.02)
        self.bias = nn.Parameter(torch.tensor([START_LOGIT]))

    def forward(self, features: Tensor, output_size: list[int] | None = None) -> Tensor:
        # Along each axis, tap 2t + p takes the voxel t steps back to output phase p.
        taps = self.weight.reshape(-1, 2, 2, 2, 2, 2, 2).flip(1, 3, 5)
        kernel = taps.permute(2, 4, 6, 0, 1, 3, 5).flatten(0, 2)
        phases = functional.conv3d(features, kernel, padding=1).unflatten(1, (2, 2, 2))
        side = 2 * phases.shape[-1]
        woven = phases.permute(0, 4, 1, 5, 2, 6, 3).reshape(-1, 1, side, side, side)
        return woven[..., 1:-1, 1:-1, 1:-1].float() + self.bias


class VoxelDecoder(nn.Module):
    """Codes [B, code_size] to occupancy logits [B, R, R, R], by four transposed convolutions.

    Args:
        resolution: R, a multiple of 16.
        width: The channels that enter the last one. Each one before it takes twice as many.
        code_size: The length of a code.
    """

    def __init__(self, resolution: int = 32, width: int = 32, code_size: int = 128) -> None:
        super().__init__()
        side = resolution // 16
        self.seed_shape = (side, side, side, 8 * width)
        self.seed = nn.Sequential(nn.Linear(code_size, side**3 * 8 * width), nn.ReLU())
        layers: list[nn.Module] = []
        for channels in (4 * width, 2 * width, width):
            layers += _doubling(2 * channels, channels)
        self.levels = nn.Sequential(*layers, LastDeconvolution(width))
        self.levels.to(memory_format=torch.channels_last_3d)

    def forward(self, codes: Tensor) -> Tensor:
        seed = self.seed(codes).unflatten(1, self.seed_shape).permute(0, 4, 1, 2, 3)
        return self.levels(seed)[:, 0]


class VolumeDecoder(nn.Module):
    """As `VoxelDecoder`, as a small U-Net that also takes volumes [B, width, R/2, R/2, R/2]."""

    def __init__(self, resolution: int = 32, width: int = 32, code_size: int = 128) -> None:
        super().__init__()
        side, wide = resolution // 8, 2 * width
        self.seed_shape = (side, side, side, wide)
        self.seed = nn.Sequential(nn.Linear(code_size, side**3 * wide), nn.ReLU())
        self.from_code = nn.Sequential(*_doubling(wide, wide))
        self.from_volume = nn.Sequential(*normed(nn.Conv3d(width, wide, 2, 2, bias=False)))
        self.coarse = nn.Sequential(*keeping(wide), *_doubling(wide, width))
        self.fine = nn.Sequential(*keeping(width), LastDeconvolution(width))
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, codes: Tensor, volumes: Tensor | None = None) -> Tensor:
        seed = self.seed(codes).unflatten(1, self.seed_shape).permute(0, 4, 1, 2, 3)
        coarse = self.from_code(seed)
        if volumes is None:
            return self.fine(self.coarse(coarse))[:, 0]
        return self.fine(self.coarse(coarse + self.from_volume(volumes)) + volumes)[:, 0]


def _doubling(inputs: int, outputs: int) -> list[nn.Module]:
    return normed(nn.ConvTranspose3d(inputs, outputs, 4, 2, 1, bias=False))


def keeping(channels: int) -> list[nn.Module]:
    return normed(nn.Conv3d(channels, channels, 3, padding=1, bias=False))


def normed(convolution: nn.Conv3d | nn.ConvTranspose3d) -> list[nn.Module]:
    return [convolution, nn.BatchNorm3d(convolution.out_channels), nn.ReLU(inplace=True)]
