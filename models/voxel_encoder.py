"""The 3D convolution part of 3DMGNet's auxiliary network."""

import torch
from torch import Tensor, nn

from .image_encoder import standardise

SQUEEZE_RATIO = 4
HIDDEN_WIDTH = 512


class SqueezeExcitation(nn.Module):
    """Eq. 4: weighs each channel by what two linear layers make of the channels' maxima."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // SQUEEZE_RATIO, 4)
        self.fc1, self.fc2 = nn.Linear(channels, hidden), nn.Linear(hidden, channels)

    def forward(self, features: Tensor) -> Tensor:
        # Taken channels last, so that the gradient comes back in the features' own layout.
        maxima = features.permute(0, 2, 3, 4, 1).flatten(1, 3).max(1).values
        weights = self.fc2(self.fc1(maxima).relu()).sigmoid()
        return features * weights[:, :, None, None, None]


class ResidualUnit(nn.Module):
    """Eq. 3: the input plus two convolutions of it, weighed by squeeze-excitation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            *_convolution(channels, channels),
            nn.ReLU(inplace=True),
            *_convolution(channels, channels),
            SqueezeExcitation(channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.residual(features)


class VoxelEncoder(nn.Module):
    """Grids [B, R, R, R] to codes [B, code_size].

    Args:
        resolution: R, a multiple of 32.
        width: The channels of the first level. They double at the second and the third.
        residual: Whether each level ends in a residual unit.
        code_size: The length of a code.
    """

    def __init__(
        self, resolution: int = 32, width: int = 32, residual: bool = True, code_size: int = 128
    ) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for convolution, channels in (
            (_convolution(1, width, size=4, stride=2), width),
            (_convolution(width, 2 * width), 2 * width),
            (_convolution(2 * width, 4 * width), 4 * width),
        ):
            layers += [*convolution, nn.ReLU(inplace=True)]
            layers += [ResidualUnit(channels)] if residual else []
            layers.append(nn.MaxPool3d(2))
        self.levels = nn.Sequential(*layers)
        self.levels.to(memory_format=torch.channels_last_3d)
        # No fourth convolution: on a CPU, oneDNN's bf16 weight gradient is wrong for 2 x 2 x 2.
        self.head = nn.Sequential(
            nn.Linear(4 * width * (resolution // 16) ** 3, HIDDEN_WIDTH),
            nn.ReLU(),
            nn.Linear(HIDDEN_WIDTH, code_size),
        )

    def forward(self, grids: Tensor) -> Tensor:
        features = grids[:, None].to(torch.float32, memory_format=torch.channels_last_3d)
        return standardise(self.head(self.levels(features).flatten(1)))


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv3d(inputs, outputs, size, stride, 1, bias=False), nn.BatchNorm3d(outputs)]
