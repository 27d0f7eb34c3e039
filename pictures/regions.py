"""Operations on boolean images [H, W]."""

import numpy as np
from PIL import Image
from scipy import ndimage

Box = tuple[int, int, int, int]

HALF_OPAQUE = 128
# An outline is taken to be blurred over this share of the object's side.
EDGE_SHARE = 0.015
# A part that lies apart and has less than this share of the largest part's area is a speck.
SPECK_SHARE = 0.02


def border(values: np.ndarray) -> np.ndarray:
    """[N, ...]: the outermost pixels."""
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def bounds(region: np.ndarray) -> Box | None:
    """Left, top, right and bottom, or None if the region is empty."""
    return Image.fromarray(region).getbbox()


def grown(values: np.ndarray, reach: int) -> np.ndarray:
    """The largest value within `reach` pixels. Shifted copies are quicker than scipy's filter."""
    values = values.copy()
    for lines in (values, values.T):
        done = 0
        while done < reach:
            step = min(done + 1, reach - done)
            np.maximum(lines[step:], lines[:-step].copy("K"), out=lines[step:])
            np.maximum(lines[:-step], lines[step:].copy("K"), out=lines[:-step])
            done += step
    return values


def shrunk(values: np.ndarray, reach: int = 1) -> np.ndarray:
    """The smallest value within `reach` pixels, for booleans or uint8."""
    return ~grown(~values, reach)


def edge_width(solid: np.ndarray) -> int:
    # Counting rows and columns measures the object without the gaps between it and any specks.
    side = max(solid.any(0).sum(), solid.any(1).sum())
    return max(2, round(EDGE_SHARE * side))


def without_specks(solid: np.ndarray, share: float = SPECK_SHARE) -> np.ndarray:
    parts, count = ndimage.label(grown(solid, edge_width(solid)))
    if count <= 1:
        return solid
    areas = np.bincount(parts[solid], minlength=count + 1)
    return solid & (areas >= share * areas.max())[parts]


def object_box(picture: Image.Image) -> Box | None:
    """The bounds of what is opaque in an RGBA picture, specks aside, or None if nothing is."""
    solid = np.asarray(picture.getchannel("A")) >= HALF_OPAQUE
    if (box := bounds(solid)) is None:
        return None
    left, top, right, bottom = box
    solid[top:bottom, left:right] = without_specks(solid[top:bottom, left:right])
    return bounds(solid)
