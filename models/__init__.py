"""Plain networks and losses. B is the batch, V views, C channels, S pixels and R voxels."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from .backbone import Backbone
    from .batch import DataSpec
    from .checkpoint import load_network
    from .classifiers import ClassCentres
    from .contours import Contours
    from .image_encoder import CodeHead, Encoding, ImageEncoder
    from .lifting import LiftingHead
    from .losses import camera_loss, code_loss, contour_loss, overlap_loss, reconstruction_loss
    from .network import Architecture, ShapeNetwork
    from .view_fusion import ViewFusion
    from .view_pooling import LMPF, MaxPooling, MeanPooling
    from .voxel_decoder import VolumeDecoder, VoxelDecoder
    from .voxel_encoder import VoxelEncoder

__all__ = [
    "LMPF",
    "Architecture",
    "Backbone",
    "ClassCentres",
    "CodeHead",
    "Contours",
    "DataSpec",
    "Encoding",
    "ImageEncoder",
    "LiftingHead",
    "MaxPooling",
    "MeanPooling",
    "ShapeNetwork",
    "ViewFusion",
    "VolumeDecoder",
    "VoxelDecoder",
    "VoxelEncoder",
    "camera_loss",
    "code_loss",
    "contour_loss",
    "load_network",
    "overlap_loss",
    "reconstruction_loss",
]
# timm takes seconds to import, and preprocessing does without it.
__getattr__ = lazy_exports(
    __name__,
    {
        "Backbone": "backbone",
        "ClassCentres": "classifiers",
        "Contours": "contours",
        "CodeHead": "image_encoder",
        "Encoding": "image_encoder",
        "ImageEncoder": "image_encoder",
        "LiftingHead": "lifting",
        "camera_loss": "losses",
        "code_loss": "losses",
        "contour_loss": "losses",
        "overlap_loss": "losses",
        "reconstruction_loss": "losses",
        "Architecture": "network",
        "ShapeNetwork": "network",
        "load_network": "checkpoint",
        "DataSpec": "batch",
        "ViewFusion": "view_fusion",
        "LMPF": "view_pooling",
        "MaxPooling": "view_pooling",
        "MeanPooling": "view_pooling",
        "VolumeDecoder": "voxel_decoder",
        "VoxelDecoder": "voxel_decoder",
        "VoxelEncoder": "voxel_encoder",
    },
)
