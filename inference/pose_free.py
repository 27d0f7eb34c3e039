"""The default describer: a pretrained backbone on views in the shape's own principal pose."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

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
from .describer import Describer, Prepared
from .index_store import Description
from .space import Block
from .thumbnails import scene_thumbnail
from .view_describer import ViewDescriber
from .view_matching import VIEWS, Codes

if TYPE_CHECKING:
    from ..pictures.finding import FoundObject

# Only the larger one sees the same thing in a photo as in a view.
MESH_BACKBONE, VIEW_BACKBONE = (f"vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base"))
# A side must be a multiple of the patches: 14 pixels in DINOv2, and a power of two elsewhere.
IMAGE_SIDE, OTHER_IMAGE_SIDE = 112, 128
OBJECT_SHARE = 0.95
MEASURES_WEIGHT = 0.6
CORNER = math.degrees(math.asin(3**-0.5))
# Sides and corners of a cube, and whether the picture lies on its side: the pose does not say
# which way is up. On a symmetric shape, other views would mirror these.
PRINCIPAL_RIG = {
    Camera(0, 0): False,
    Camera(90, 0): False,
    Camera(90, 90): False,
    Camera(45, CORNER): False,
    Camera(270, 0): True,
    Camera(135, -CORNER): True,
    Camera(315, -CORNER): True,
}
# Around the upright shape, from as near and as high as people take photos. A photo's mirror image
# stands in for the views between.
PHOTO_RIG = [Camera(28 + 360 * turn / VIEWS, 24, 2.9, field_of_view=42) for turn in range(VIEWS)]


def pose_free_settings(backbone: str | None) -> dict[str, Any]:
    """A named backbone serves both meshes and photos."""
    names = {"backbone": backbone or MESH_BACKBONE, "view_backbone": backbone or VIEW_BACKBONE}
    side = IMAGE_SIDE if "patch14" in names["backbone"] else OTHER_IMAGE_SIDE
    spec = DataSpec([], "", "", 3 * side, False, side, None, 32)
    return {"kind": "pose_free", **names, "spec": asdict(spec)}


class PoseFreeDescriber(Describer):
    """A descriptor is each feature's largest and least over the views, then the surface's measures.

    Its images have two channels: the grey, and the share of each pixel that the object covers.
    """

    def __init__(self, settings: dict[str, Any], *more: Any) -> None:
        super().__init__(settings, *more)
        self._view_backbone = settings["view_backbone"]

    @property
    def blocks(self) -> list[Block]:
        return [(2 * self.network.backbone.width, 1.0), (MEASURES, MEASURES_WEIGHT)]

    @cached_property
    def viewer(self) -> ViewDescriber:
        """Meshes search without it, so it is loaded when it is first needed."""
        return ViewDescriber(self._view_backbone, self.spec.image_size, self.view_weights)

    @property
    def images_shape(self) -> tuple[int, ...]:
        return len(PRINCIPAL_RIG), 2, self.spec.image_size, self.spec.image_size

    def get_ready(self, meshes: int, photos: bool) -> int:
        if photos:
            _ = self.viewer
        return super().get_ready(meshes, photos)

    def prepare(self, mesh: Mesh, photos: bool) -> Prepared:
        scene, side = Scene.of_mesh(mesh), self.images_shape[-1]
        posed = principal_pose(scene)
        views = map(_padded, relief_views(posed.shape, [*PRINCIPAL_RIG], 2 * side))
        pictures = [
            view.transpose(Image.Transpose.ROTATE_90) if lies else view
            for view, lies in zip(views, PRINCIPAL_RIG.values(), strict=True)
        ]
        known = Description(surface_measures(posed), scene_thumbnail(scene), posed.moments)
        upright = relief_views(scene, PHOTO_RIG, self.spec.view_size) if photos else []
        return Prepared(_images(pictures, side), known, upright)

    def run(self, network: Any, images: Tensor) -> Tensor:
        """[B, V, C]: each view's features as a whole, plus their mean over the object."""
        greys, covered = images.flatten(0, 1).split(1, dim=1)
        whole, maps = network.backbone.output_and_last_map(greys)
        weights = functional.adaptive_avg_pool2d(covered, maps.shape[2:]) > 0
        parts = whole.float(), (weights * maps.float()).mean((2, 3))
        features = functional.normalize(parts[0]) + functional.normalize(parts[1])
        return features.unflatten(0, images.shape[:2])

    def finish(self, batch: list[Prepared]) -> list[Description]:
        descriptions = []
        features = self.quick(torch.stack([each.images for each in batch])).numpy()
        for (_, known, _), views in zip(batch, features, strict=True):
            descriptor = np.r_[views.max(0), views.min(0), known.descriptor]
            descriptions.append(known._replace(descriptor=descriptor))
        if not (upright := [view for each in batch for view in each.photo_views]):
            return descriptions
        codes = (each.reshape(len(batch), -1) for each in self.viewer.of_views(upright))
        return [
            known._replace(views=summaries, details=details)
            for known, summaries, details in zip(descriptions, *codes, strict=True)
        ]

    def describe_objects(self, objects: "Sequence[FoundObject]") -> list[Codes]:
        """The codes of each picture's forms."""
        return [self.viewer.of_object(found) for found in objects]


def _padded(picture: Image.Image) -> Image.Image:
    side = round(max(picture.size) / OBJECT_SHARE)
    square = Image.new("LA", (side, side), (255, 0))
    square.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2))
    return square


def _images(pictures: Sequence[Image.Image], side: int) -> Tensor:
    """[N, 2, side, side], each picture stretched to the square."""
    size, smooth = (side, side), Image.Resampling.BILINEAR
    pixels = np.array([[band.resize(size, smooth) for band in each.split()] for each in pictures])
    return torch.from_numpy(pixels) / 255
