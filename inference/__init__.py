"""A trained model at work. See docs/photos.md, docs/search.md and docs/export.md."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from .classifier import Classifier as Classifier
    from .describer import Describer as Describer
    from .index_classifier import IndexClassifier as IndexClassifier
    from .indexing import update_index as update_index
    from .labelling import Label as Label
    from .onnx_export import export_onnx as export_onnx
    from .reconstruction import Reconstruction as Reconstruction
    from .reconstructor import Reconstructor as Reconstructor
    from .shape_index import Match as Match, ShapeIndex as ShapeIndex

# torch takes seconds to import, and the reports do without it.
__all__, __getattr__ = lazy_exports(__name__)
