"""A user's meshes as the images that a model saw in training."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..geometry import UpAxis, cameras
from ..models.batch import DataSpec
from ..models.preprocess import to_images
from .index_files import mesh_digest


def rendered_images(views: np.ndarray, spec: DataSpec) -> Tensor:
    """The renderer's uint8 views [V, H, W] as float images [V, C, S, S]."""
    grey = torch.from_numpy(views)[None, :, None]
    if not spec.colour:
        return to_images(grey, spec)[0]
    # A colour model knows its data set's cameras only, so its fixed crop does not suit ours.
    rgba = torch.cat([grey, grey, grey, 255 * grey.clamp(max=1)], dim=2)
    return to_images(rgba, spec, reframe=True)[0]


def rendered_shape(spec: DataSpec) -> tuple[int, ...]:
    """That of a mesh's `rendered_images`."""
    return len(cameras(spec.rig)), 3 if spec.colour else 1, spec.image_size, spec.image_size


def training_views(path: Path, spec: DataSpec, up: UpAxis | None = None) -> np.ndarray:
    """The uint8 views [V, H, W] that a data set would hold of this mesh file."""
    from ..datamodules import products  # Slow to import, and an index does without it.
    from ..datamodules.records import Collection, Shape

    shape = Shape(path.name, 0, mesh=str(path), up=up)
    alone = Collection(path.parent, "meshes", "none", spec.classes, [shape])
    return products.views(alone, spec, lambda _: mesh_digest(path), False).make(shape)
