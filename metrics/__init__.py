"""Metrics that stay on the device and give the same figures for any batch order or rank count."""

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
