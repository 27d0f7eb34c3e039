"""Tells the object in an RGBA picture from a transparent or plain background."""

import math

import numpy as np
from PIL import Image, ImageChops
from scipy import ndimage

HALF_OPAQUE = 128
# Larger pictures are searched at a fraction of their size.
LONGEST_SEARCHED_SIDE = 2048
# A background is plain if this share of the border lies within PLAIN_SPREAD levels of one colour.
PLAIN_SHARE = 0.8
PLAIN_SPREAD = 16
# Grey renderings may overflow their frame: this much pure black or white on the border will do.
PURE_SHARE = 0.2
# Levels above the border's noise. A pixel that differs clearly is object; one that differs faintly
# is object only amid others that do, which JPEG's ripples are not.
CLEAR_CONTRAST = 28
FAINT_CONTRAST = 4
# JPEG spreads a fraction of an edge's contrast through its block, and smears hue further still.
JPEG_BLOCK = 8
RIPPLE_DIVISOR = 16
HUE_BLEED = 32
# An outline is taken to be blurred over this share of the object's side.
EDGE_SHARE = 0.015
# A pixel whose neighbours all keep this share of its contrast is not on that blur.
LEVEL_SHARE = 0.6
# A part that lies apart and has less than this share of the largest part's area is a speck.
SPECK_SHARE = 0.02
# A hole as small is a highlight, not a gap, if most of its rim has less than this contrast.
HIGHLIGHT_RIM = 48


def cut_out(picture: Image.Image) -> Image.Image | None:
    """The picture on a transparent background, maybe scaled down, or None if it is cluttered."""
    if np.asarray(picture.getchannel("A")).min() < 255:
        return picture
    opaque = picture.convert("RGB").reduce(math.ceil(max(picture.size) / LONGEST_SEARCHED_SIDE))
    pixels = np.asarray(opaque)
    plain = _plain_background(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]))
    if plain is None:
        return None
    background, noise = plain
    contrast = _contrast(opaque, background)

    rgba = np.zeros((*contrast.shape, 4), np.uint8)
    ripple = _grown(contrast, JPEG_BLOCK - 1) // RIPPLE_DIVISOR
    faint = contrast > noise + np.maximum(ripple, FAINT_CONTRAST)
    solid = (contrast > noise + CLEAR_CONTRAST) | _grown(_shrunk(faint), 1)
    if solid.any():
        solid = _with_highlights(_without_specks(solid), contrast)
        alpha = _coverage(contrast, solid, faint)
        shown = alpha > 0
        # An edge pixel is a blend with the background, which is taken out of its colour again.
        colours = background + (pixels[shown] - background) / alpha[shown, None]
        rgba[shown] = np.column_stack([colours, 255 * alpha[shown]]).round().clip(0, 255)
    return Image.fromarray(rgba)


def object_box(picture: Image.Image) -> tuple[int, int, int, int] | None:
    """Left, top, right and bottom of what is opaque, specks aside, or None if nothing is."""
    solid = np.asarray(picture.getchannel("A")) >= HALF_OPAQUE
    if (box := Image.fromarray(solid).getbbox()) is None:
        return None
    left, top, right, bottom = box
    solid[top:bottom, left:right] = _without_specks(solid[top:bottom, left:right])
    return Image.fromarray(solid).getbbox()


def _plain_background(border: np.ndarray) -> tuple[np.ndarray, int] | None:
    """The background's colour [3] and its noise in levels, from the border's pixels [N, 3]."""
    if (border == border[:, :1]).all():
        pure = max(0, 255, key=lambda level: (border == level).mean())
        if (border == pure).mean() >= PURE_SHARE and _is_rendered(border[:, 0], pure):
            return np.full(3, pure), 0
    colour = np.median(border, axis=0).astype(int)
    spread = np.abs(border - colour).max(1)
    near = spread <= PLAIN_SPREAD
    if near.mean() < PLAIN_SHARE:
        return None
    return colour, int(np.percentile(spread[near], 95))


def _is_rendered(levels: np.ndarray, pure: int) -> bool:
    """Whether the pure level stands alone, where a clipped photograph has many just beside it."""
    distance = np.abs(levels.astype(int) - pure)
    return bool(((distance > 0) & (distance <= PLAIN_SPREAD)).sum() < 0.05 * (distance == 0).sum())


def _contrast(picture: Image.Image, background: np.ndarray) -> np.ndarray:
    """uint8 [H, W]: how far each pixel lies from the background, in brightness or in hue."""
    backdrop = Image.new("RGB", picture.size, tuple(background))
    brightness = ImageChops.difference(picture.convert("L"), backdrop.convert("L"))
    red, green, blue = ImageChops.difference(picture, backdrop).split()
    hue = np.asarray(ImageChops.lighter(ImageChops.lighter(red, green), blue))
    return np.maximum(np.asarray(brightness), np.maximum(hue, HUE_BLEED) - HUE_BLEED)


def _shrunk(values: np.ndarray) -> np.ndarray:
    """The smallest value in each 3 x 3 square, for booleans or uint8."""
    return ~_grown(~values, 1)


def _grown(values: np.ndarray, reach: int) -> np.ndarray:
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


def _edge_width(solid: np.ndarray) -> int:
    # Counting rows and columns measures the object without the gaps between it and any specks.
    side = max(solid.any(0).sum(), solid.any(1).sum())
    return max(2, round(EDGE_SHARE * side))


def _without_specks(solid: np.ndarray) -> np.ndarray:
    parts, count = ndimage.label(_grown(solid, _edge_width(solid)))
    if count == 1:
        return solid
    areas = np.bincount(parts[solid], minlength=count + 1)
    return solid & (areas >= SPECK_SHARE * areas.max())[parts]


def _with_highlights(solid: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    holes, count = ndimage.label(~solid)
    if count <= 1:
        return solid
    width = _edge_width(solid)
    rims = _grown(holes, width)[solid]
    pale = _grown(contrast, width // 3)[solid] < HIGHLIGHT_RIM
    fading = np.bincount(rims, np.where(pale, 1, -1), count + 1) > 0
    small = np.bincount(holes.ravel()) < SPECK_SHARE * solid.sum()
    return solid | (fading & small)[holes]


def _coverage(contrast: np.ndarray, solid: np.ndarray, faint: np.ndarray) -> np.ndarray:
    """float32 alpha: near the outline, a pixel's contrast as a share of the object's beside it."""
    width = _edge_width(solid)
    # A thin line speaks for its own edge only, or a dark trim would eat into a light part.
    beside = np.maximum(_grown(_shrunk(contrast), width), _grown(contrast, width // 2))
    share = contrast / np.maximum(beside, 1).astype(np.float32)
    touched = solid | (_grown(solid, 1) & faint)
    # A light part beside a dark one is level, where a blurred outline falls away.
    level = solid & (_shrunk(contrast) >= np.float32(LEVEL_SHARE) * contrast)
    return np.where(_grown(~solid, width) & ~level, share, 1) * touched
