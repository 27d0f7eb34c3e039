"""A trained model at work: reconstruct, classify, search and export. See docs/inference.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .classifier import Classifier
    from .describer import Describer
    from .indexing import update_index
    from .onnx_export import export_onnx
    from .reconstruction import Reconstruction
    from .reconstructor import Reconstructor
    from .shape_index import Match, ShapeIndex

__all__ = [
    "Classifier",
    "Describer",
    "Match",
    "Reconstruction",
    "Reconstructor",
    "ShapeIndex",
    "export_onnx",
    "update_index",
]
_HOMES = {
    "Classifier": "classifier",
    "Describer": "describer",
    "Match": "shape_index",
    "Reconstruction": "reconstruction",
    "Reconstructor": "reconstructor",
    "ShapeIndex": "shape_index",
    "export_onnx": "onnx_export",
    "update_index": "indexing",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, as torch takes seconds and the reports do without it."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
