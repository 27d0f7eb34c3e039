"""The object in a user's picture, as the image that a model takes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..models.batch import DataSpec
from ..models.object_finder import find_mask
from ..models.preprocess import to_images
from ..pictures.finding import FoundObject, read_object

# Pictures are framed this much larger, then reduced, so the frame does not jump by whole pixels.
DETAIL = 4


def find_object(
    picture: str | Path,
    mask: str | Path | None = None,
    box: Sequence[float] | None = None,
    point: Sequence[float] | None = None,
) -> FoundObject:
    """As `read_object`. Pretrained models are loaded only if the picture needs them."""
    return read_object(Path(picture), Path(mask) if mask else None, box, point, find_mask)


def object_image(found: FoundObject, spec: DataSpec, reframe: bool = True) -> Tensor:
    """The object as a float image [C, S, S]."""
    found = found.uncut() if spec.surroundings else found
    view = found.view(spec.view_size, spec.colour, reframe, DETAIL)
    views, detail = torch.from_numpy(view)[None, None], view.shape[-1] // spec.view_size
    fine = replace(spec, image_size=detail * spec.image_size)
    return functional.avg_pool2d(to_images(views, fine, reframe)[0, 0], detail)
