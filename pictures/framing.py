"""RGBA pictures as the square uint8 views that models take."""

import numpy as np
from PIL import Image
from PIL.Image import Resampling

from .regions import HALF_OPAQUE, Box

# The share of a reframed picture that the object's longer side takes.
OBJECT_SHARE = 0.875


def padded(picture: Image.Image, size: int) -> Image.Image:
    if picture.size == (size, size):
        return picture
    return _square(picture, picture.width / 2, picture.height / 2, max(picture.size), size)


def around(picture: Image.Image, box: Box, size: int, detail: int = 1) -> Image.Image:
    """The square around a box, `detail` times as large as the `size` that it will end in."""
    left, top, right, bottom = box
    # Where detail is to spare on both sides, the cheaper filter gives the same.
    ample = detail > 1 and max(right - left, bottom - top) >= 2 * size
    resample, size = Resampling.BILINEAR if ample else Resampling.LANCZOS, detail * size
    # A margin of whole pixels keeps the object's ends sharp for the tight framing that follows.
    margin = round(size * (1 - OBJECT_SHARE) / 2)
    side = max(right - left, bottom - top) * size / (size - 2 * margin)
    return _square(picture, (left + right) / 2, (top + bottom) / 2, side, size, resample)


def _square(
    picture: Image.Image,
    x: float,
    y: float,
    side: float,
    size: int,
    resample: Resampling = Resampling.LANCZOS,
) -> Image.Image:
    """The square about (x, y), transparent beyond the picture. Pillow premultiplies by alpha."""
    scale = size / side
    left, top = x - side / 2, y - side / 2
    # Only the part that the picture covers is resampled: a panorama's square would be huge.
    origin = np.array([left, top])
    start = np.ceil(-origin * scale - 1e-6).clip(0, size - 1).astype(int)
    stop = np.floor((picture.size - origin) * scale + 1e-6).clip(start + 1, size).astype(int)
    source = (np.array([start, stop]) / scale + origin).clip(0, picture.size)
    part = picture.resize(tuple(stop - start), resample, tuple(source.ravel()))
    square = Image.new("RGBA", (size, size))
    square.paste(part, tuple(start))
    return square


def to_view(picture: Image.Image, colour: bool) -> np.ndarray:
    """[4, H, W] if `colour`, else [1, H, W]: grey, which is 0 on the background alone."""
    if colour:
        return np.stack([np.asarray(channel) for channel in picture.split()])
    solid = np.asarray(picture.getchannel("A")) >= HALF_OPAQUE
    return (np.maximum(np.asarray(picture.convert("L")), 1) * solid)[None]
