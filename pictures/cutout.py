"""Tells the object in an RGBA picture from a transparent, plain or smooth background."""

import math

import numpy as np
from PIL import Image, ImageChops
from scipy import ndimage

from .frames import is_cut_out, unframed
from .regions import (
    HALF_OPAQUE,
    SPECK_SHARE,
    border,
    bounds,
    edge_width,
    grown,
    shrunk,
    without_specks,
)

# Larger pictures are searched at a fraction of their size.
LONGEST_SEARCHED_SIDE = 2048
# A background is plain if this share of the border lies within PLAIN_SPREAD levels of one colour.
PLAIN_SHARE = 0.8
PLAIN_SPREAD = 16
# It is a backdrop if this share lies within so many levels of a polynomial of this degree.
BACKDROP_SHARE, BACKDROP_SPREAD, BACKDROP_DEGREE = 0.97, 5, 3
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
# A pixel whose neighbours all keep this share of its contrast is not on an outline's blur.
LEVEL_SHARE = 0.6
# A hole as small as a speck is a highlight if most of its rim has less than this contrast.
HIGHLIGHT_RIM = 48
# What is found within a frame is an object if it takes this share of it, and else a detail of one.
LEAST_OBJECT = 0.02
# The share of a certain outline that may have no clear step across it.
MOST_FADING = 0.2


def cut_out(picture: Image.Image) -> Image.Image | None:
    """The picture on a transparent background, maybe scaled down, or None if it is cluttered."""
    if is_cut_out(picture):
        return picture
    whole = reduced(picture)
    inner, box = unframed(whole)
    found = _on_background(inner)
    if found is None:
        return None
    share = np.asarray(found.getchannel("A")).mean() / 255
    if share < LEAST_OBJECT:
        # The frame may be the background, around an object with straight sides.
        has_alpha = np.asarray(whole.getchannel("A")).min() < 255
        if has_alpha and (not share or inner.size != whole.size):
            return picture
        if inner.size != whole.size and (around := _on_background(whole.convert("RGB"))):
            return around
    placed = Image.new("RGBA", whole.size)
    placed.paste(found, box[:2])
    return placed


def is_certain(found: Image.Image, photo: Image.Image) -> bool:
    """Whether what `cut_out` took from a background is an object, beyond doubt.

    It is not where its outline fades, as a shadow's or a dim room's does, or where it is a large
    box with a picture in it, as a mounted photo is.
    """
    solid = np.asarray(found.getchannel("A")) >= HALF_OPAQUE
    if (box := bounds(solid)) is None:
        return True
    width = edge_width(solid)
    near = tuple(slice(max(box[axis] - width, 0), box[axis + 2] + width) for axis in (1, 0))
    solid, colours = solid[near], [np.asarray(each)[near] for each in reduced(photo).split()[:3]]
    if not is_cut_out(found):
        shades = np.stack([each[solid][::16] // PLAIN_SPREAD for each in colours])
        return np.unique(shades, axis=1).shape[1] <= 256 // PLAIN_SPREAD
    outline = np.flatnonzero(solid & ~shrunk(solid))
    steps = [(grown(each, width) - shrunk(each, width)).take(outline) for each in colours]
    return bool((np.max(steps, axis=0) < CLEAR_CONTRAST).mean() <= MOST_FADING)


def reduced(picture: Image.Image) -> Image.Image:
    factor = math.ceil(max(picture.size) / LONGEST_SEARCHED_SIDE)
    return picture.reduce(factor) if factor > 1 else picture


def _on_background(opaque: Image.Image) -> Image.Image | None:
    pixels = np.asarray(opaque)
    known = _background(pixels)
    if known is None:
        return None
    background, noise = known
    contrast = _contrast(opaque, Image.fromarray(background))

    found = Image.new("RGBA", opaque.size)
    ripple = grown(contrast, JPEG_BLOCK - 1) // RIPPLE_DIVISOR
    faint = contrast > noise + np.maximum(ripple, FAINT_CONTRAST)
    solid = (contrast > noise + CLEAR_CONTRAST) | grown(shrunk(faint), 1)
    if solid.any():
        solid = _with_highlights(without_specks(solid), contrast)
        alpha = _coverage(contrast, solid, faint)
        found.paste(opaque, mask=Image.fromarray(alpha >= 1))
        # An edge pixel is a blend with the background, which is taken out of its colour again.
        edge = np.unravel_index(np.flatnonzero((alpha > 0) & (alpha < 1)), alpha.shape)
        behind, share, rgba = background[edge].astype(int), alpha[edge][:, None], np.array(found)
        colours = behind + (pixels[edge] - behind) / share
        rgba[edge] = np.hstack([colours, 255 * share]).round().clip(0, 255)
        return Image.fromarray(rgba)
    return found


def _background(pixels: np.ndarray) -> tuple[np.ndarray, int] | None:
    """uint8 [H, W, 3], the picture without its object, and its noise in levels."""
    plain = _plain_background(border(pixels))
    if plain is None or plain[1] > FAINT_CONTRAST:
        backdrop = _backdrop(pixels)
        if backdrop or plain is None:
            return backdrop
    return np.asarray(Image.new("RGB", pixels.shape[1::-1], tuple(plain[0]))), plain[1]


def _backdrop(pixels: np.ndarray) -> tuple[np.ndarray, int] | None:
    """A smooth background, continued inwards from the border."""
    rows, columns = (np.linspace(-1, 1, side) for side in pixels.shape[:2])
    y, x = (border(each) for each in np.meshgrid(rows, columns, indexing="ij", copy=False))
    powers = [(i, j) for i in range(BACKDROP_DEGREE + 1) for j in range(BACKDROP_DEGREE + 1 - i)]
    terms, colours = np.stack([y**i * x**j for i, j in powers], axis=1), border(pixels)
    kept = np.ones(len(terms), bool)
    for _ in range(3):
        weights = np.linalg.lstsq(terms[kept], colours[kept].astype(float))[0]
        spread = np.abs(terms @ weights - colours).max(1)
        kept = spread <= max(np.percentile(spread, 90), BACKDROP_SPREAD)
    if (spread <= BACKDROP_SPREAD).mean() < BACKDROP_SHARE:
        return None
    down, across = np.array(powers).T
    fitted = (rows[:, None] ** down * weights.T[:, None]) @ (columns[:, None] ** across).T
    return fitted.transpose(1, 2, 0).round().clip(0, 255).astype(np.uint8), round(
        np.percentile(spread, 95)
    )


def _plain_background(rim: np.ndarray) -> tuple[np.ndarray, int] | None:
    """The background's colour [3] and its noise in levels, from the border's pixels [N, 3]."""
    if (rim == rim[:, :1]).all():
        pure = max(0, 255, key=lambda level: (rim == level).mean())
        if (rim == pure).mean() >= PURE_SHARE and _is_rendered(rim[:, 0], pure):
            return np.full(3, pure), 0
    colour = np.median(rim, axis=0).astype(int)
    spread = np.abs(rim - colour).max(1)
    near = spread <= PLAIN_SPREAD
    if near.mean() < PLAIN_SHARE:
        return None
    return colour, int(np.percentile(spread[near], 95))


def _is_rendered(levels: np.ndarray, pure: int) -> bool:
    """Whether the pure level stands alone, where a clipped photograph has many just beside it."""
    distance = np.abs(levels.astype(int) - pure)
    return bool(((distance > 0) & (distance <= PLAIN_SPREAD)).sum() < 0.05 * (distance == 0).sum())


def _contrast(picture: Image.Image, backdrop: Image.Image) -> np.ndarray:
    """uint8 [H, W]: how far each pixel lies from the background, in brightness or in hue."""
    brightness = ImageChops.difference(picture.convert("L"), backdrop.convert("L"))
    red, green, blue = ImageChops.difference(picture, backdrop).split()
    hue = np.asarray(ImageChops.lighter(ImageChops.lighter(red, green), blue))
    return np.maximum(np.asarray(brightness), np.maximum(hue, HUE_BLEED) - HUE_BLEED)


def _with_highlights(solid: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    holes, count = ndimage.label(~solid)
    if count <= 1:
        return solid
    width = edge_width(solid)
    rims = grown(holes, width)[solid]
    pale = grown(contrast, width // 3)[solid] < HIGHLIGHT_RIM
    fading = np.bincount(rims, np.where(pale, 1, -1), count + 1) > 0
    small = np.bincount(holes.ravel()) < SPECK_SHARE * solid.sum()
    return solid | (fading & small)[holes]


def _coverage(contrast: np.ndarray, solid: np.ndarray, faint: np.ndarray) -> np.ndarray:
    """float32 alpha: near the outline, a pixel's contrast as a share of the object's beside it."""
    width = edge_width(solid)
    # A thin line speaks for its own edge only, or a dark trim would eat into a light part.
    beside = np.maximum(grown(shrunk(contrast), width), grown(contrast, width // 2))
    share = contrast / np.maximum(beside, 1).astype(np.float32)
    touched = solid | (grown(solid, 1) & faint)
    # A light part beside a dark one is level, where a blurred outline falls away.
    level = solid & (shrunk(contrast) >= np.float32(LEVEL_SHARE) * contrast)
    return np.where(grown(~solid, width) & ~level, share, 1) * touched
