"""Small WebP pictures of meshes and photos, on white."""

from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ..geometry import Camera, Mesh
from ..geometry.scene import Scene

if TYPE_CHECKING:
    from ..pictures.finding import FoundObject

SIDE = 128
# ModelNet's shapes face +z once upright, and ShapeNet's +x: this sees the front of both.
CAMERA = Camera(azimuth=55, elevation=25)
# Darkens the lightest faces, which would be lost on white.
SHADE = 0.85


def mesh_thumbnail(mesh: Mesh) -> bytes:
    return scene_thumbnail(Scene.of_mesh(mesh))


def scene_thumbnail(scene: Scene) -> bytes:
    (view,) = scene.views((CAMERA,), 2 * SIDE)
    shaded = np.where(view > 0, SHADE * view, 255).astype(np.uint8)
    return _encoded(Image.fromarray(shaded).reduce(2))


def object_thumbnail(found: "FoundObject") -> bytes:
    return _encoded(found.shown(SIDE))


def _encoded(picture: Image.Image) -> bytes:
    file = BytesIO()
    picture.save(file, "webp", method=1)
    return file.getvalue()
