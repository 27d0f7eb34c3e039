"""Picture files as the uint8 views that models take: RGBA, or grey on a background of 0."""

from pathlib import Path

import numpy as np

from .cutout import cut_out
from .files import PICTURE_SUFFIXES as PICTURE_SUFFIXES, open_picture
from .framing import padded, to_view


def read_view(path: Path, size: int, colour: bool) -> np.ndarray:
    """A data set's picture, with its framing kept, as uint8 [C, size, size].

    C is 4 (RGBA) if `colour`, else 1: grey, where 0 is background and the object is at least 1.
    A view may be empty. A background that is neither transparent nor plain stays, opaque.
    """
    picture, _ = open_picture(path)
    return to_view(padded(cut_out(picture) or picture, size), colour)
