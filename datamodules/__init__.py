"""Data sets as DataModules: files -> shape records -> cache -> uint8 batches -> images."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from ..models.augmentation import Augmentation as Augmentation
    from ..models.batch import Batch as Batch, DataSpec as DataSpec, Needs as Needs
    from .classes import Wanted as Wanted, choose_classes as choose_classes

    # The base comes through here too: the command line knows only the subclasses imported.
    from .datasets import (
        PSB as PSB,
        Manifest as Manifest,
        McGill as McGill,
        ModelNet as ModelNet,
        Pix3D as Pix3D,
        ShapeData as ShapeData,
        ShapeFolder as ShapeFolder,
        ShapeNet as ShapeNet,
        ToyShapes as ToyShapes,
    )
    from .photo_like import PhotoLike as PhotoLike
    from .records import Collection as Collection, Shape as Shape

# Lightning takes seconds to import, and not every command needs it.
__all__, __getattr__ = lazy_exports(__name__)
