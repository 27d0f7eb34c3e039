"""What a mask file marks, whether by alpha, in white, in black or with labels."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from ..support.errors import InputError
from .files import open_picture
from .frames import is_cut_out
from .regions import border, grown, shrunk

ASPECT_TOLERANCE = 0.01
EXIF_TURNS = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# A level is a label, and not blur or JPEG's ripples, if this share of it lies amid its like.
FLAT_SHARE = 0.5
# What covers this share of the border surrounds the rest.
SURROUNDING_SHARE = 0.97


def read_mask(path: Path, photo_size: tuple[int, int], photo_orientation: int) -> Image.Image:
    """The alpha channel that a mask stands for, upright and of the photo's size."""

    def fits(width: int, height: int) -> bool:
        return abs(width * photo_size[1] / (height * photo_size[0]) - 1) <= ASPECT_TOLERANCE

    picture, orientation = open_picture(path)
    mask = picture.getchannel("A")
    if not is_cut_out(picture):
        levels = np.asarray(picture.convert("L"))
        # Where the colours tell nothing, even alpha in the shape of a frame is the mask.
        if len(np.unique(levels[np.asarray(mask) > 0][::7])) > 1 or np.asarray(mask).min() == 255:
            mask = Image.fromarray(np.uint8(255) * _marked(levels))
    if not fits(*mask.size) and orientation == 1 and photo_orientation in EXIF_TURNS:
        # Tools that ignore EXIF draw the mask on the photo as it is stored.
        mask = mask.transpose(EXIF_TURNS[photo_orientation])
    if not fits(*mask.size):
        raise InputError(
            f"{path} is {picture.width} x {picture.height}, but its photo is {photo_size[0]} x "
            f"{photo_size[1]}. Give a mask of the same shape."
        )
    return mask.resize(photo_size, Image.Resampling.BILINEAR)


def _marked(levels: np.ndarray) -> np.ndarray:
    """The object in uint8 levels: all but the darkest label, unless a lighter one surrounds it."""
    counts = np.bincount(levels.ravel(), minlength=256)
    flat = np.bincount(levels[grown(levels, 1) == shrunk(levels)], minlength=256)
    labels = np.flatnonzero((flat >= FLAT_SHARE * counts) & (flat > 1e-4 * levels.size))
    low, high = int(levels.min()), int(levels.max())
    if low == high:
        return levels > 0
    if len(labels) < 2 or np.ptp(labels) < (high - low) / 2 or not _are_exact(labels, counts):
        labels = np.array([low, high])

    def unlike(background: int) -> np.ndarray:
        step = np.abs(labels[labels != background] - background).min()
        return (np.abs(np.arange(256) - background) > step / 2)[levels]

    outer = labels[np.abs(labels - np.median(border(levels))).argmin()]
    light = unlike(labels[0])
    return unlike(outer) if outer != labels[0] and _is_background(light) else light


def _are_exact(labels: np.ndarray, counts: np.ndarray) -> bool:
    """JPEG leaves flat blocks that are a level or two off, amid ripples of all levels nearby."""
    return bool(np.diff(labels).min() > 8 or np.count_nonzero(counts) <= len(labels) + 4)


def _is_background(light: np.ndarray) -> bool:
    """For a region that covers most of the border. An object in a tight crop can do so too."""
    if border(light).mean() >= SURROUNDING_SHARE:
        areas = np.bincount(ndimage.label(~light)[0].ravel())[1:]
        return bool(areas.max() >= areas.sum() / 3)
    rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in light.shape)
    off_centre = rows[:, None] + columns
    return bool(off_centre[light].mean() > off_centre.mean())
