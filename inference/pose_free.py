"""The default describer: a pretrained backbone on views in the shape's own principal pose."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from ..geometry import Camera, Mesh
from ..geometry.measures import MEASURES, surface_measures
from ..geometry.principal_pose import principal_pose
from ..geometry.relief import relief_views
from ..geometry.scene import Scene
from ..models.batch import DataSpec
from ..pictures.finding import FoundObject
from .describer import Describer, Prepared
from .index_store import Description
from .space import Block
from .thumbnails import scene_thumbnail
from .view_matching import view_codes

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
IMAGE_SIZE, VIEW_SIZE, OBJECT_SHARE = 112, 224, 0.95
MEASURES_WEIGHT = 0.85
CORNER = math.degrees(math.asin(3**-0.5))
# A cube's six sides, and four of its corners. On a symmetric shape, the others would mirror these.
PRINCIPAL_RIG = [
    *(Camera(azimuth, 0) for azimuth in (0, 90, 180, 270)),
    *(Camera(90, elevation) for elevation in (90, -90)),
    *(Camera(45 + 90 * turn, CORNER * (-1) ** turn) for turn in range(4)),
]
# Around the upright shape, from as near and as high as people take photos.
PHOTO_RIG = [
    Camera(azimuth + 90 * turn, elevation, distance=2.9, field_of_view=42)
    for azimuth, elevation in ((20, 10), (50, 28))
    for turn in range(4)
]


def pose_free_settings(backbone: str | None) -> dict[str, Any]:
    spec = DataSpec([], "", "", VIEW_SIZE, False, IMAGE_SIZE, None, 32)
    return {"kind": "pose_free", "backbone": backbone or DEFAULT_BACKBONE, "spec": asdict(spec)}


class PoseFreeDescriber(Describer):
    """A descriptor is the mean of the views' features, followed by the surface's measures.

    Its images have two channels: the grey, and the share of each pixel that the object covers.
    """

    @property
    def blocks(self) -> list[Block]:
        return [(self.network.backbone.width, 1.0), (MEASURES, MEASURES_WEIGHT)]

    @property
    def images_shape(self) -> tuple[int, ...]:
        return len(PRINCIPAL_RIG) + len(PHOTO_RIG), 2, IMAGE_SIZE, IMAGE_SIZE

    def prepare(self, mesh: Mesh, stored: bool) -> Prepared:
        scene = Scene.of_mesh(mesh)
        posed = principal_pose(scene)
        principal = relief_views(posed.shape, PRINCIPAL_RIG, VIEW_SIZE)
        upright = relief_views(scene, PHOTO_RIG, VIEW_SIZE) if stored else []
        images = _images([*map(_padded, principal), *upright])
        known = surface_measures(posed), scene_thumbnail(scene), posed.moments, _aspects(upright)
        return Prepared(images, Description(*known))

    def run(self, network: Any, images: Tensor) -> Tensor:
        """[B, V, 2, C]: each view's features as a whole, and as the mean over the object."""
        greys, covered = images.flatten(0, 1).split(1, dim=1)
        whole, maps = network.backbone.output_and_last_map(greys)
        weights = functional.adaptive_max_pool2d(covered, maps.shape[2:])
        features = torch.stack([whole.float(), (weights * maps.float()).mean((2, 3))], dim=1)
        return functional.normalize(features, dim=2).unflatten(0, images.shape[:2])

    def finish(self, batch: list[Prepared]) -> list[Description]:
        descriptions, count = [], len(PRINCIPAL_RIG)
        features = self.quick(torch.stack([each.images for each in batch])).numpy()
        for (_, known), views in zip(batch, features, strict=True):
            descriptor = np.r_[views[:count].mean((0, 1)), known.descriptor]
            codes = view_codes(views[count:, 1], known.views)
            descriptions.append(known._replace(descriptor=descriptor, views=codes))
        return descriptions

    def describe_objects(self, objects: Sequence[FoundObject]) -> np.ndarray:
        """[pictures, 2, codes]: the `view_codes` of each picture and of its mirror image."""
        pictures = []
        for found in objects:
            picture = _in_its_surroundings(found)
            pictures += [picture, picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)]
        features = self.quick(_images(pictures)[None])[0, :, 1].numpy()
        return view_codes(features, _aspects(pictures)).reshape(len(objects), 2, -1)


def _padded(picture: Image.Image) -> Image.Image:
    side = round(max(picture.size) / OBJECT_SHARE)
    square = Image.new("LA", (side, side), (255, 0))
    square.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2))
    return square


def _in_its_surroundings(found: FoundObject) -> Image.Image:
    """The object's box. A found outline is too rough to cut along, and only weighs the features."""
    photo = found.photo.resize(found.picture.size, reducing_gap=2).crop(found.box)
    grey = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo).convert("L")
    return Image.merge("LA", [grey, found.picture.crop(found.box).getchannel("A")])


def _images(pictures: Sequence[Image.Image]) -> Tensor:
    """[N, 2, S, S], each picture stretched to the square."""
    size, smooth = (IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BILINEAR
    pixels = np.array([[band.resize(size, smooth) for band in each.split()] for each in pictures])
    return torch.from_numpy(pixels) / 255


def _aspects(pictures: Sequence[Image.Image]) -> np.ndarray:
    return np.log([each.width / each.height for each in pictures])
