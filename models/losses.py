"""The built-in losses. Each is taken per shape and averaged over the batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .cameras import cell_centres, project
from .contours import Contours


def reconstruction_loss(logits: Tensor, grids: Tensor) -> Tensor:
    """Eq. 5: cross-entropy summed over the voxels of grids [B, R, R, R]."""
    total = functional.binary_cross_entropy_with_logits(logits, grids.to(logits), reduction="sum")
    return total / len(grids)


def overlap_loss(probabilities: Tensor, grids: Tensor) -> Tensor:
    """One minus the soft IoU of grids [B, R, R, R]. It is not in the paper."""
    intersection = (probabilities * grids).flatten(1).sum(1)
    union = (probabilities + grids).flatten(1).sum(1) - intersection
    return (1 - intersection / union.clamp(min=1e-6)).mean()


def code_loss(image_codes: Tensor, voxel_codes: Tensor) -> Tensor:
    """Eq. 6: the Euclidean distance between codes [B, N]."""
    return _distance(image_codes, voxel_codes)


def contour_loss(predicted_contours: Tensor, true_contours: Tensor) -> Tensor:
    """Eq. 7: the Euclidean distance between contours [B, 4, R, R], all four views together."""
    return _distance(predicted_contours, true_contours)


def camera_loss(estimated: Tensor, true: Tensor) -> Tensor:
    """How far E estimates [N, E, 3, 4] see eight points from where true cameras [N, 3, 4] do."""
    points = cell_centres(2).to(true.device, non_blocking=True)
    paired = true.repeat_interleave(estimated.shape[1], dim=0)
    offsets = project(estimated.flatten(0, 1), points) - project(paired, points)
    return torch.linalg.vector_norm(offsets, dim=1).mean()


def _distance(first: Tensor, second: Tensor) -> Tensor:
    # Unlike the root of a sum of squares, the norm's gradient at zero is zero.
    return torch.linalg.vector_norm((first - second).flatten(1), dim=1).mean()


# As components: the parameters of `forward` name what each reads.


class Classification(nn.CrossEntropyLoss):
    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        return super().forward(logits, label)


class Reconstruction(nn.Module):
    def forward(self, grid_logits: Tensor, grids: Tensor) -> Tensor:
        return reconstruction_loss(grid_logits, grids)


class Overlap(nn.Module):
    def forward(self, probabilities: Tensor, grids: Tensor) -> Tensor:
        return overlap_loss(probabilities, grids)


class Contour(nn.Module):
    def __init__(self, resolution: int) -> None:
        super().__init__()
        self.contours = Contours(resolution)

    def forward(self, probabilities: Tensor, grids: Tensor) -> Tensor:
        return contour_loss(self.contours(probabilities), self.contours(grids))


class Code(nn.Module):
    def forward(self, image_codes: Tensor, voxel_codes: Tensor) -> Tensor:
        views = len(image_codes) // len(voxel_codes)
        return code_loss(image_codes, voxel_codes.repeat_interleave(views, 0))


class Camera(nn.Module):
    def forward(self, estimated_cameras: Tensor, cameras: Tensor, views: int) -> Tensor:
        return camera_loss(estimated_cameras, cameras[:, :views].flatten(0, 1))


LOSSES: dict[str, type] = {
    kind.__name__.lower(): kind
    for kind in (Classification, Reconstruction, Overlap, Contour, Code, Camera)
}
