"""Small drawn pictures."""

import numpy as np
from PIL import Image, ImageDraw

SIDE = 120


def chair():
    """Asymmetric, with soft edges, gaps between its slats and a nearly white cushion."""
    picture = Image.new("RGBA", (4 * SIDE, 4 * SIDE))
    pen = ImageDraw.Draw(picture)
    parts = [(30, 15, 35, 104), (66, 15, 71, 62), (30, 22, 70, 28), (30, 35, 70, 41)]
    for part in [*parts, (84, 72, 89, 99), (30, 72, 89, 77)]:
        pen.rectangle([4 * edge + 1 for edge in part], (130, 70, 30))
    pen.rectangle((4 * 35, 4 * 60, 4 * 89, 4 * 72), (238, 238, 238))
    return picture.reduce(4)


def on(background, picture):
    return Image.alpha_composite(Image.new("RGBA", picture.size, background), picture).convert(
        "RGB"
    )


def clutter(size=(SIDE, SIDE)):
    patches = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    return Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC)


def wide(picture):
    canvas = Image.new("RGBA", (500, 200))
    canvas.paste(picture, (351, 13))
    return canvas
