"""Small WebP pictures of meshes and photos, on white."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from ..geometry import Camera, Mesh, render
from ..pictures.reading import read_photo

SIDE = 128
# ModelNet's shapes face +z once upright, and ShapeNet's +x: this sees the front of both.
CAMERA = Camera(azimuth=55, elevation=25)
# Darkens the lightest faces, which would be lost on white.
SHADE = 0.85


def mesh_thumbnail(mesh: Mesh) -> bytes:
    (view,) = render(mesh, CAMERA, 2 * SIDE, threads=1)
    shaded = np.where(view > 0, SHADE * view, 255).astype(np.uint8)
    return _encoded(Image.fromarray(shaded).reduce(2))


def picture_thumbnail(path: Path, mask: Path | None) -> bytes:
    cutout = Image.fromarray(read_photo(path, SIDE, True, mask).transpose(1, 2, 0))
    return _encoded(Image.alpha_composite(Image.new("RGBA", cutout.size, "white"), cutout))


def _encoded(picture: Image.Image) -> bytes:
    file = BytesIO()
    picture.save(file, "webp")
    return file.getvalue()
