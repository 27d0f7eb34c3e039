"""Data sets as DataModules: files -> shape records -> cache -> uint8 batches -> images."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from ..models.augmentation import Augmentation
    from ..models.batch import Batch, DataSpec, Needs
    from .base import ShapeData
    from .datasets import McGill, ModelNet, ShapeFolder, ShapeNet, ToyShapes
    from .records import Shape

__all__ = [
    "Augmentation",
    "Batch",
    "DataSpec",
    "McGill",
    "ModelNet",
    "Needs",
    "Shape",
    "ShapeData",
    "ShapeFolder",
    "ShapeNet",
    "ToyShapes",
]
# The base comes through `datasets` too: the command line knows only the subclasses imported.
_HOMES = dict.fromkeys(__all__, "datasets") | {
    "Augmentation": "..models.augmentation",
    "Batch": "..models.batch",
    "DataSpec": "..models.batch",
    "Needs": "..models.batch",
    "Shape": "records",
}
# Lightning takes seconds to import, and not every command needs it.
__getattr__ = lazy_exports(__name__, _HOMES)
