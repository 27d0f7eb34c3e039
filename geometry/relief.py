"""Views with dark hollows and drawn edges, in which a pretrained network sees a shape's depth.

Plain shading gives a shelf's front and the wall behind it one grey.
"""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from .compiled import compiled
from .lighting import face_greys, face_planes
from .mesh import Centred
from .raster import depths, draw
from .rigs import Camera
from .scene import Scene

DARKEST_FACE, HOLLOW_SHADE, EDGE_SHADE = 0.35, 0.6, 0.4
# An edge is fully drawn where depth bends by this much from pixel to pixel, in radii.
EDGE_DEPTH = 0.025
# A pixel looks for what stands before it along a spiral, out to this share of the view.
PROBES, NEAREST_PROBE, FARTHEST_PROBE = 12, 0.008, 0.09
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def relief_views(shape: Scene | Centred, rig: Sequence[Camera], size: int) -> list[Image.Image]:
    """Grey pictures on white with an alpha (mode LA), drawn at `size` and cut to the shape."""
    planes, pictures = face_planes(shape.vertices, shape.faces), []
    radii = np.linspace(NEAREST_PROBE, FARTHEST_PROBE, PROBES)
    offsets = size * radii * np.exp(1j * GOLDEN_ANGLE * np.arange(PROBES))
    probes = np.column_stack([offsets.real, offsets.imag]).round().astype(np.int64)
    margin, view = int(np.abs(probes).max()) + 1, np.empty((size, size), np.uint8)
    for camera in rig:
        axes = camera.axes()
        greys = face_greys(planes, axes, camera.distance, False)
        seen = shape.vertices, shape.faces, greys, axes, camera.distance, camera.field_of_view, view
        buffer = draw(*seen)
        if np.count_nonzero(view) < size / 2:  # A wire, or a sheet seen edge on.
            draw(*seen, hairlines=True)
        left, top, right, bottom = Image.fromarray(view).getbbox() or (0, 0, 1, 1)
        cut = np.s_[top:bottom, left:right]
        depth = depths(np.pad(buffer[cut], margin), camera.distance)
        pixels = _shade(view[cut].copy(), depth, margin, probes, (0.5 / radii).astype(np.float32))
        pictures.append(Image.fromarray(pixels))
    return pictures


@compiled
def _shade(
    greys: np.ndarray, depth: np.ndarray, margin: int, probes: np.ndarray, per_radius: np.ndarray
) -> np.ndarray:
    """uint8 [H, W, 2]. `depth` has a margin around the view."""
    height, width = greys.shape
    pixels, hollows = np.empty((height, width, 2), np.uint8), np.empty(width, np.float32)
    zero, one = np.float32(0), np.float32(1)
    for row in range(height):
        y, own = row + margin, depth[row + margin, margin:]
        hollows[:] = 0
        for probe in range(len(probes)):
            across, down, scale = probes[probe, 0], probes[probe, 1], per_radius[probe]
            ahead, behind = depth[y + down, margin + across :], depth[y - down, margin - across :]
            for x in range(width):
                # The slopes either way, squashed like angles, cancel on a plane however it leans.
                first, second = (own[x] - ahead[x]) * scale, (own[x] - behind[x]) * scale
                rise = first / (one + abs(first)) + second / (one + abs(second))
                hollows[x] += min(max(rise, zero), one)
        above, below = depth[y - 1, margin:], depth[y + 1, margin:]
        before, after = depth[y, margin - 1 :], depth[y, margin + 1 :]
        for x in range(width):
            bend = abs(above[x] + below[x] + before[x] + after[x] - 4 * own[x])
            grey = 255 * DARKEST_FACE + (1 - DARKEST_FACE) * greys[row, x]
            grey *= 1 - HOLLOW_SHADE * min(2 * hollows[x] / len(probes), 1)
            grey *= 1 - EDGE_SHADE * min(bend / EDGE_DEPTH, 1)
            pixels[row, x, 0] = grey if greys[row, x] else 255
            pixels[row, x, 1] = 255 if greys[row, x] else 0
    return pixels
