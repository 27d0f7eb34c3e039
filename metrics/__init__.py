"""Metrics that stay on the device and give the same figures for any batch order or rank count."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from .accuracy import ClassAccuracy, confusion
    from .distances import distance_rows, nearest
    from .f_score import SurfaceFScore
    from .iou import VoxelIoU
    from .pix3d_iou import Pix3DIoU
    from .princeton import write_cla, write_matrix
    from .retrieval import ShapeRetrieval, precision_recall
    from .sample_state import Gathered

__all__ = [
    "ClassAccuracy",
    "Gathered",
    "Pix3DIoU",
    "ShapeRetrieval",
    "SurfaceFScore",
    "VoxelIoU",
    "confusion",
    "distance_rows",
    "nearest",
    "precision_recall",
    "write_cla",
    "write_matrix",
]
_HOMES = {
    "ClassAccuracy": "accuracy",
    "Gathered": "sample_state",
    "Pix3DIoU": "pix3d_iou",
    "ShapeRetrieval": "retrieval",
    "SurfaceFScore": "f_score",
    "VoxelIoU": "iou",
    "confusion": "accuracy",
    "distance_rows": "distances",
    "nearest": "distances",
    "precision_recall": "retrieval",
    "write_cla": "princeton",
    "write_matrix": "princeton",
}
# An index is scored without torch.
__getattr__ = lazy_exports(__name__, _HOMES)
