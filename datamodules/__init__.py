"""Data sets as DataModules: files -> shape records -> cache -> uint8 batches -> images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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


def __getattr__(name: str) -> Any:
    """Imports on first use, as Lightning takes seconds and not every command needs it."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
