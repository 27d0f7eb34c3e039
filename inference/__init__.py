"""A trained model at work: reconstruct, classify, search and export. See docs/search.md."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from .classifier import Classifier
    from .describer import Describer
    from .index_classifier import IndexClassifier
    from .indexing import update_index
    from .labelling import Label
    from .onnx_export import export_onnx
    from .reconstruction import Reconstruction
    from .reconstructor import Reconstructor
    from .shape_index import Match, ShapeIndex

__all__ = [
    "Classifier",
    "Describer",
    "IndexClassifier",
    "Label",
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
    "IndexClassifier": "index_classifier",
    "Label": "labelling",
    "Match": "shape_index",
    "Reconstruction": "reconstruction",
    "Reconstructor": "reconstructor",
    "ShapeIndex": "shape_index",
    "export_onnx": "onnx_export",
    "update_index": "indexing",
}
# torch takes seconds to import, and the reports do without it.
__getattr__ = lazy_exports(__name__, _HOMES)
