"""What surrounds a picture without being part of it: bars, and alpha that only rounds it off."""

import numpy as np
from PIL import Image

from .regions import HALF_OPAQUE, Box, bounds, shrunk

# A frame's opening is a box, an ellipse or something between them, and takes most of the picture.
LEAST_FILL, LEAST_OPENING, MOST_ASYMMETRY = 0.77, 0.5, 0.02
# In levels: JPEG ripples in a bar, and the step from a bar to the picture.
BAR_SPREAD, BAR_STEP = 12, 24
# The share of a bar's length along which the picture must differ from it.
STEP_SHARE = 0.9
# The lines between a bar and the picture that scaling or JPEG may have blurred.
BLURRED_LINES = 8
# A bar of this share of the side may go all around.
THIN_FRAME = 0.03


def is_cut_out(picture: Image.Image) -> bool:
    """Whether an RGBA picture's alpha outlines an object, if any, and not the picture itself."""
    opaque = np.asarray(picture.getchannel("A")) >= HALF_OPAQUE
    if (box := bounds(opaque)) is None:
        return True
    opening = opaque[box[1] : box[3], box[0] : box[2]]
    if (
        opening.size < LEAST_OPENING * opaque.size
        or np.count_nonzero(opening) < LEAST_FILL * opening.size
    ):
        return True
    if opening.all():
        return False
    high, wide = opening.shape
    hollow = not opening[high // 4 : high - high // 4, wide // 4 : wide - wide // 4].mean() > 0.99
    asymmetry = max((opening != np.flip(opening, axis)).mean() for axis in (0, 1))
    return bool(hollow or asymmetry > MOST_ASYMMETRY)


def unframed(picture: Image.Image) -> tuple[Image.Image, Box]:
    """The opaque RGB picture within the frame of an RGBA one, and where it lies."""
    alpha = np.asarray(picture.getchannel("A"))
    left, top, right, bottom = bounds(alpha >= HALF_OPAQUE) or (0, 0, *picture.size)
    pixels = np.array(picture.convert("RGB"))[top:bottom, left:right]
    opaque = alpha[top:bottom, left:right] >= HALF_OPAQUE
    if not opaque.all() and (inner := shrunk(opaque, 2)).any():
        rim = inner & ~np.pad(shrunk(inner)[1:-1, 1:-1], 1)
        pixels[~inner] = np.median(pixels[rim], axis=0)
    above, below = _bar(pixels), _bar(pixels[::-1])
    pixels = pixels[above : len(pixels) - below]
    columns = pixels.swapaxes(0, 1)
    before, after = _bar(columns), _bar(columns[::-1])
    box = left + before, top + above, right - after, bottom - below
    return Image.fromarray(pixels[:, before : len(columns) - after]), box


def _bar(lines: np.ndarray) -> int:
    """How many of the first lines [N, L, 3] are a plain bar that ends in a straight edge."""
    sampled = lines[: (len(lines) - 1) // 2 - BLURRED_LINES, :: max(1, lines.shape[1] // 128)]
    if len(lines) < 4 * BLURRED_LINES:
        return 0
    colour = np.median(sampled[0], axis=0).astype(np.int16)
    distance = np.maximum.reduce([abs(sampled[..., at] - level) for at, level in enumerate(colour)])
    width = int(np.argmax((distance > BAR_SPREAD).mean(1) > 1 - STEP_SHARE))
    near = distance[width : width + BLURRED_LINES]
    stepped = np.flatnonzero((near > BAR_STEP).mean(1) >= STEP_SHARE)
    if not width or not len(stepped):
        return 0
    # Beside an object with straight sides, the background goes on at both ends.
    if width > THIN_FRAME * len(lines) and near[stepped[0], [0, -1]].max() <= BAR_STEP:
        return 0
    return width + int(stepped[0]) + 2
