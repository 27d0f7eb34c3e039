"""Plain networks and losses. B is the batch, V views, C channels, S pixels and R voxels."""

from .backbone import Backbone
from .contours import Contours
from .image_encoder import ImageEncoder
from .losses import code_loss, contour_loss, overlap_loss, reconstruction_loss
from .multi_view import MultiViewEncoder
from .view_pooling import LMPF, MaxPooling, MeanPooling
from .voxel_decoder import VoxelDecoder
from .voxel_encoder import VoxelEncoder

__all__ = [
    "LMPF",
    "Backbone",
    "Contours",
    "ImageEncoder",
    "MaxPooling",
    "MeanPooling",
    "MultiViewEncoder",
    "VoxelDecoder",
    "VoxelEncoder",
    "code_loss",
    "contour_loss",
    "overlap_loss",
    "reconstruction_loss",
]
