"""Plain networks and losses. B is the batch, V views, C channels, S pixels and R voxels."""

from .backbone import Backbone
from .classifiers import ClassCentres
from .contours import Contours
from .image_encoder import CodeHead, Encoding, ImageEncoder
from .lifting import LiftingHead
from .losses import camera_loss, code_loss, contour_loss, overlap_loss, reconstruction_loss
from .multi_view import MultiViewEncoder
from .view_fusion import ViewFusion
from .view_pooling import LMPF, MaxPooling, MeanPooling
from .voxel_decoder import VolumeDecoder, VoxelDecoder
from .voxel_encoder import VoxelEncoder

__all__ = [
    "LMPF",
    "Backbone",
    "ClassCentres",
    "CodeHead",
    "Contours",
    "Encoding",
    "ImageEncoder",
    "LiftingHead",
    "MaxPooling",
    "MeanPooling",
    "MultiViewEncoder",
    "ViewFusion",
    "VolumeDecoder",
    "VoxelDecoder",
    "VoxelEncoder",
    "camera_loss",
    "code_loss",
    "contour_loss",
    "overlap_loss",
    "reconstruction_loss",
]
