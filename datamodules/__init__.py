"""Data sets as DataModules: files -> shape records -> cache -> uint8 batches -> images."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from ..models.augmentation import Augmentation
    from ..models.batch import Batch, DataSpec, Needs
    from .base import ShapeData
    from .classes import Wanted, choose_classes
    from .datasets import PSB, Manifest, McGill, ModelNet, Pix3D, ShapeFolder, ShapeNet, ToyShapes
    from .photo_like import PhotoLike
    from .records import Collection, Shape

__all__ = [
    "PSB",
    "Augmentation",
    "Batch",
    "Collection",
    "DataSpec",
    "Manifest",
    "McGill",
    "ModelNet",
    "Needs",
    "PhotoLike",
    "Pix3D",
    "Shape",
    "ShapeData",
    "ShapeFolder",
    "ShapeNet",
    "ToyShapes",
    "Wanted",
    "choose_classes",
]
# The base comes through `datasets` too: the command line knows only the subclasses imported.
_HOMES = dict.fromkeys(__all__, "datasets") | {
    "Augmentation": "..models.augmentation",
    "Batch": "..models.batch",
    "DataSpec": "..models.batch",
    "Needs": "..models.batch",
    "PhotoLike": "photo_like",
    "Collection": "records",
    "Shape": "records",
    "Wanted": "classes",
    "choose_classes": "classes",
}
# Lightning takes seconds to import, and not every command needs it.
__getattr__ = lazy_exports(__name__, _HOMES)
