"""Made-up photos: colours, textures, rooms, clutter, and masks with faults."""

import numpy as np
from PIL import Image
from scipy import ndimage

from .regions import grown

# The chance of each fault in a rough mask.
LOST_PARTS, LOST_THIN_PARTS, FILLED_GAPS = 0.35, 0.35, 0.55
CLUTTER, OCCLUDER = 0.3, 0.25
# The chance of one more thing on a room's wall, and that a photo cuts the object off at its left,
# top, right or bottom.
FURNISHING, CUT_OFF = 0.7, (0.12, 0.06, 0.12, 0.25)
# The parts up to this one are the body of a shape.
BODY = 2


def silhouette(parts: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """uint8 [4, S, S]: mostly white, or else black, where the image of `parts` is not 0."""
    level = 255 if generator.random() < 0.8 else 0
    return np.array([level, level, level, 255], np.uint8)[:, None, None] * (parts > 0)


def cut_out(
    light: np.ndarray, parts: np.ndarray, rough: bool, generator: np.random.Generator
) -> np.ndarray:
    """uint8 RGBA [4, S, S] from the two images of `geometry.photo_shading.shaded_parts`."""
    colours, mask = _painted(light, parts, generator), parts > 0
    if rough:
        colours = np.where(mask, colours, _clutter(len(mask), generator))
        _add_clutter(colours, generator)
        mask = _roughened(mask, parts, generator)
    return _exposed(colours, mask, generator)


def in_room(light: np.ndarray, parts: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """As `cut_out`, but opaque in all of a loose box around the object, which may cut it off."""
    size, mask = len(parts), parts > 0
    shift = np.rint(size * generator.normal([0.03, 0], [0.02, 0.04])).astype(int)
    shadow = ndimage.uniform_filter(np.roll(mask, shift, (0, 1)).astype(np.float32), size // 10 + 1)
    room = _room(size, generator) * (1 - generator.uniform(0.2, 0.7) * shadow)
    colours = np.where(mask, _painted(light, parts, generator), room)
    _add_clutter(colours, generator)
    box = np.reshape(Image.fromarray(mask).getbbox() or (0, 0, size, size), (2, 2))
    margins = generator.uniform(0, generator.uniform(0, 0.3), 4)
    margins = np.where(generator.random(4) < CUT_OFF, -generator.uniform(0, 0.35, 4), margins)
    box = box + margins.reshape(2, 2) * np.ptp(box, axis=0) * [[-1], [1]]
    (left, top), (right, bottom) = np.floor(box[0]).clip(0), np.ceil(box[1])
    frame = np.zeros_like(mask)
    frame[int(top) : int(bottom), int(left) : int(right)] = True
    return _exposed(colours, frame, generator)


def _painted(light: np.ndarray, parts: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """[3, S, S]"""
    palette = np.stack([_colour(generator) for _ in range(5)], axis=1)
    for part, like, chance in ((2, 1, 0.7), (3, 1, 0.45), (4, 3, 0.7)):
        if generator.random() < chance:
            palette[:, part] = palette[:, like]
    shade = (light / max(light.max(), 1e-3)) ** generator.uniform(0.4, 2)
    colours = palette.take(parts, axis=1) * shade
    textured = parts <= BODY if generator.random() < 0.5 else parts > 0
    return colours * (1 + generator.exponential(0.1) * _pattern(len(parts), generator) * textured)


def _room(size: int, generator: np.random.Generator) -> np.ndarray:
    """[3, size, size]: a wall and a floor, with things on them."""
    steps = np.linspace(-1, 1, size, dtype=np.float32)
    is_floor = steps[:, None] > generator.uniform(-0.3, 0.6) + generator.normal(0, 0.25) * steps
    wall = np.sqrt(_colour(generator))[:, None, None] * (1 + 0.15 * _noise(size, 3, generator))
    grain = 1 + generator.exponential(0.15) * _pattern(size, generator)
    room = np.where(is_floor, _colour(generator)[:, None, None] * grain, wall)
    while generator.random() < FURNISHING:
        rows, columns = np.sort(generator.integers(-size // 3, 4 * size // 3, (2, 2)).clip(0, size))
        place = np.s_[:, slice(*rows), slice(*columns)]
        room[place] = _clutter(size, generator)[place]
    return room


def _add_clutter(colours: np.ndarray, generator: np.random.Generator) -> None:
    """Paints things that lie on the object or stand before it."""
    size = colours.shape[1]
    while generator.random() < CLUTTER:
        thing = _blob(size, generator.normal([0, 0.2], 0.4), 0.4, generator)
        colours[:, thing] = _clutter(size, generator)[:, thing]


def _exposed(colours: np.ndarray, mask: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    size = len(mask)
    colours *= generator.uniform(0.8, 1.25) + generator.uniform(0, 0.4) * _noise(size, 4, generator)
    colours += generator.uniform(0, 0.06) * (1 + _noise(size, size // 3, generator))
    return (255 * np.concatenate([colours.clip(0, 1), mask[None]])).astype(np.uint8)


def _roughened(mask: np.ndarray, parts: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    size, rough = len(mask), mask

    def happens(chance: float) -> bool:
        return generator.random() < chance

    def reach(most: float) -> int:
        return max(1, round(generator.uniform(0.01, most) * size))

    if happens(LOST_PARTS):
        rough = rough & ((parts <= BODY) | (_noise(size, 4, generator) > generator.uniform(0, 1.5)))
    if happens(LOST_THIN_PARTS):
        width = reach(0.04)
        thick = grown(~grown(~rough, width), width + 1)
        rough = rough & (thick | (_noise(size, 4, generator) > generator.uniform(0, 1.5)))
    if happens(FILLED_GAPS):
        width = reach(0.14)
        closed = ~grown(~grown(np.pad(rough, width), width), width)[width:-width, width:-width]
        rough = rough | (closed & (_noise(size, 3, generator) > generator.uniform(-1.2, 0.3)))
    if happens(OCCLUDER):
        rough = rough & ~_blob(size, generator.normal([0, 0.55], [0.55, 0.35]), 0.6, generator)
    edge = ndimage.uniform_filter(rough.astype(np.float32), 3)
    rough = edge > generator.uniform(0.3, 0.6) + 0.15 * _noise(size, size // 6, generator)
    return rough if rough.sum() > 0.2 * mask.sum() else mask


def _colour(generator: np.random.Generator) -> np.ndarray:
    """[3]. Most things are dull: white, black, grey or brown."""
    hue = generator.random(3) if generator.random() < 0.5 else np.array([1, 0.6, 0.15])
    dulled = 1 - generator.beta(0.7, 1.1) * (1 - hue / hue.max())
    return ((0.06 + 0.94 * generator.beta(0.9, 0.7)) * dulled).astype(np.float32)


def _noise(size: int, cells: int | tuple[int, int], generator: np.random.Generator) -> np.ndarray:
    """float32 [size, size], smooth within each of the cells, from about -1 to 1."""
    coarse = generator.uniform(-1, 1, np.broadcast_to(cells, 2).clip(1)).astype(np.float32)
    return np.asarray(Image.fromarray(coarse).resize((size, size), Image.Resampling.BILINEAR))


def _pattern(size: int, generator: np.random.Generator) -> np.ndarray:
    """Grain, stripes or spots."""
    rows, columns = np.exp(generator.uniform(0.7, 3.7, 2)).astype(int)
    return np.tanh(float(generator.uniform(1, 6)) * _noise(size, (rows, columns), generator))


def _clutter(size: int, generator: np.random.Generator) -> np.ndarray:
    """[3, size, size]: patches of two colours."""
    one, other = (_colour(generator)[:, None, None] for _ in range(2))
    return one + (other - one) * (float(generator.random()) * (1 + _pattern(size, generator)) / 2)


def _blob(size: int, centre: np.ndarray, most: float, generator: np.random.Generator) -> np.ndarray:
    """A turned box or ellipse with radii of up to `most`, in an image that spans -1 to 1."""
    steps = np.linspace(-1, 1, size, dtype=np.float32)
    x, y = steps - float(centre[0]), steps[:, None] - float(centre[1])
    angle, (wide, high) = generator.uniform(0, np.pi), generator.uniform(most / 4, most, 2)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    along, across = abs(cos * x + sin * y) / float(wide), abs(cos * y - sin * x) / float(high)
    return (np.maximum(along, across) if generator.random() < 0.5 else np.hypot(along, across)) < 1
