"""Metrics that stay on the device and give the same figures for any batch order or rank count."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from .accuracy import ClassAccuracy as ClassAccuracy, confusion as confusion
    from .distances import distance_rows as distance_rows, nearest as nearest
    from .f_score import SurfaceFScore as SurfaceFScore
    from .iou import VoxelIoU as VoxelIoU
    from .pix3d_iou import Pix3DIoU as Pix3DIoU
    from .princeton import write_cla as write_cla, write_matrix as write_matrix
    from .retrieval import ShapeRetrieval as ShapeRetrieval, precision_recall as precision_recall
    from .sample_state import Gathered as Gathered

# An index is scored without torch.
__all__, __getattr__ = lazy_exports(__name__)
