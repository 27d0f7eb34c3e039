"""The four contour images of a grid (section 3.4 of the 3DMGNet paper)."""

import math

import torch
from torch import Tensor, nn

SIDE_ROTATIONS = (45, 90, 135)


class Contours(nn.Module):
    """Occupancies [B, R, R, R] to contours [B, 4, R, R] in [0, 1), with row 0 at the top.

    The views, as (elevation, rotation), are (0, 45), (0, 90), (0, 135) and (90, 90). A side view
    treats every horizontal slice alike, so turning, resampling and summing along the rays is one
    small matrix. The view from above is a sum over y.
    """

    rays: Tensor

    def __init__(self, resolution: int = 32) -> None:
        super().__init__()
        rays = torch.cat([_ray_sums(resolution, degrees) for degrees in SIDE_ROTATIONS], dim=1)
        self.register_buffer("rays", rays, persistent=False)

    def forward(self, occupancy: Tensor) -> Tensor:
        with torch.autocast(occupancy.device.type, enabled=False):
            occupancy = occupancy.to(self.rays.dtype)
            slices = occupancy.transpose(1, 2).flatten(2)
            sides = (slices @ self.rays).unflatten(2, (len(SIDE_ROTATIONS), -1)).transpose(1, 2)
            above = occupancy.sum(2).flip(2)
            return -torch.expm1(-torch.cat([sides.flip(2), above[:, None]], dim=1))


def _ray_sums(resolution: int, degrees: float) -> Tensor:
    """[R * R, R]: the weight of each cell (x, z) of a slice in each ray of a turned view."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    cells = torch.arange(resolution, dtype=torch.float64) - (resolution - 1) / 2
    across, along = cells[:, None], cells[None, :]

    def nearness(samples: Tensor) -> Tensor:
        return (1 - (samples[..., None] - cells).abs()).clamp(min=0)

    x, z = nearness(cos * across + sin * along), nearness(cos * along - sin * across)
    return torch.einsum("rsx,rsz->xzr", x, z).flatten(0, 1).float()
