"""Data sets as DataModules: files -> shape records -> cache -> uint8 batches -> images."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from .augmentation import Augmentation
    from .base import ShapeData
    from .batch import Batch, DataSpec, Needs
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
    "Augmentation": "augmentation",
    "Batch": "batch",
    "DataSpec": "batch",
    "Needs": "batch",
    "Shape": "records",
}
# Lightning takes seconds to import, and not every command needs it.
__getattr__ = lazy_exports(__name__, _HOMES)
