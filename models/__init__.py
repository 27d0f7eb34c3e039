"""Plain networks and losses. B is the batch, V views, C channels, S pixels and R voxels."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from .backbone import Backbone as Backbone
    from .batch import DataSpec as DataSpec
    from .checkpoint import load_network as load_network
    from .classifiers import ClassCentres as ClassCentres
    from .contours import Contours as Contours
    from .image_encoder import (
        CodeHead as CodeHead,
        Encoding as Encoding,
        ImageEncoder as ImageEncoder,
    )
    from .lifting import LiftingHead as LiftingHead
    from .losses import (
        camera_loss as camera_loss,
        code_loss as code_loss,
        contour_loss as contour_loss,
        overlap_loss as overlap_loss,
        reconstruction_loss as reconstruction_loss,
    )
    from .network import Architecture as Architecture, ShapeNetwork as ShapeNetwork
    from .view_fusion import ViewFusion as ViewFusion
    from .view_pooling import LMPF as LMPF, MaxPooling as MaxPooling, MeanPooling as MeanPooling
    from .voxel_decoder import VolumeDecoder as VolumeDecoder, VoxelDecoder as VoxelDecoder
    from .voxel_encoder import VoxelEncoder as VoxelEncoder

# timm takes seconds to import, and preprocessing does without it.
__all__, __getattr__ = lazy_exports(__name__)
