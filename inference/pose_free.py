"""The default describer: a pretrained backbone on views in the shape's own principal pose."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

from ..geometry import Camera, Mesh
from ..geometry.measures import MEASURES, surface_measures
from ..geometry.principal_pose import principal_pose
from ..geometry.relief import relief_views
from ..geometry.scene import Scene
from ..models.batch import DataSpec
from .describer import Describer, Prepared
from .fast import QuickNetwork
from .index_store import Description
from .space import Block
from .thumbnails import scene_thumbnail
from .view_matching import GRID, Codes

if TYPE_CHECKING:
    from ..pictures.finding import FoundObject

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
# Photos need the finer pictures. Meshes are told apart no better by them. A side must be a
# multiple of the patches, which have 14 pixels in DINOv2 and a power of two elsewhere.
MESH_IMAGE, PHOTO_IMAGE, OTHER_PHOTO_IMAGE = 112, 182, 192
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
PHOTO_RIG = [Camera(28 + 90 * turn, 24, distance=2.9, field_of_view=42) for turn in range(4)]
# What the background counts beside the object. A found outline is too rough to cut along.
BACKGROUND_WEIGHT = 0.1
# A photo that its object fills so far may have been cut to it, better than the found box is.
CLOSE_CUT = 1 / 3


def pose_free_settings(backbone: str | None) -> dict[str, Any]:
    backbone = backbone or DEFAULT_BACKBONE
    side = PHOTO_IMAGE if "patch14" in backbone else OTHER_PHOTO_IMAGE
    spec = DataSpec([], "", "", 2 * side, False, side, None, 32)
    return {"kind": "pose_free", "backbone": backbone, "spec": asdict(spec)}


class PoseFreeDescriber(Describer):
    """A descriptor is each feature's largest and least over the views, then the surface's measures.

    Its images have two channels: the grey, and the share of each pixel that the object covers.
    """

    @property
    def blocks(self) -> list[Block]:
        return [(2 * self.network.backbone.width, 1.0), (MEASURES, MEASURES_WEIGHT)]

    @cached_property
    def quick(self) -> QuickNetwork:
        """For meshes: the same weights, set up for the smaller images."""
        small = deepcopy(self.network, {id(each): each for each in self.network.parameters()})
        if hasattr(small.backbone.net, "set_input_size"):
            small.backbone.net.set_input_size(img_size=(MESH_IMAGE, MESH_IMAGE))
        return QuickNetwork(small, self.run)

    @cached_property
    def for_photos(self) -> QuickNetwork:
        return QuickNetwork(self.network, _cells)

    @property
    def images_shape(self) -> tuple[int, ...]:
        net = self.network.backbone.net
        is_fixed = getattr(net, "pretrained_cfg", {"fixed_input_size": True})["fixed_input_size"]
        is_fixed &= not hasattr(net, "set_input_size")
        side = self.spec.image_size if is_fixed else MESH_IMAGE
        return len(PRINCIPAL_RIG), 2, side, side

    def get_ready(self, meshes: int, photos: bool) -> int:
        if photos:
            self.for_photos.get_ready(meshes, (len(PHOTO_RIG), 2, *[self.spec.image_size] * 2))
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
        for (_, known, upright), views in zip(batch, features, strict=True):
            known = known._replace(descriptor=np.r_[views.max(0), views.min(0), known.descriptor])
            if upright:
                summaries, details = self._codes(upright)
                known = known._replace(views=summaries.ravel(), details=details.ravel())
            descriptions.append(known)
        return descriptions

    def describe_objects(self, objects: "Sequence[FoundObject]") -> list[Codes]:
        """The codes of each picture's forms."""
        return [self._codes(_forms(found)) for found in objects]

    def _codes(self, pictures: Sequence[Image.Image]) -> Codes:
        (cells,) = self.for_photos(_images(pictures, self.spec.image_size)[None])
        return Codes.of(cells.numpy(), pictures)


def _cells(network: Any, images: Tensor) -> Tensor:
    """[B, V, GRID GRID, C + 1], as `Codes.of` takes them."""
    greys, covered = images.flatten(0, 1).split(1, dim=1)
    maps = functional.normalize(network.backbone.output_and_last_map(greys)[1].float())
    weights = functional.adaptive_avg_pool2d(covered, (maps.shape[2], maps.shape[3])).sqrt()
    weights = weights * (1 - BACKGROUND_WEIGHT) + BACKGROUND_WEIGHT
    cells = functional.adaptive_avg_pool2d(torch.cat([weights * maps, weights], 1), GRID)
    return cells.flatten(2).mT.unflatten(0, images.shape[:2])


def _padded(picture: Image.Image) -> Image.Image:
    side = round(max(picture.size) / OBJECT_SHARE)
    square = Image.new("LA", (side, side), (255, 0))
    square.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2))
    return square


def _forms(found: "FoundObject") -> list[Image.Image]:
    """The object's box with its surroundings, maybe the whole photo, and their mirror images."""
    photo = found.photo.resize(found.picture.size, reducing_gap=2)
    grey = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo).convert("L")
    whole = Image.merge("LA", [grey, found.picture.getchannel("A")])
    forms = [whole.crop(found.box)]
    if CLOSE_CUT < math.prod(forms[0].size) / math.prod(whole.size) < 1:
        forms.append(whole)
    return [*forms, *map(ImageOps.mirror, forms)]


def _images(pictures: Sequence[Image.Image], side: int) -> Tensor:
    """[N, 2, side, side], each picture stretched to the square."""
    size, smooth = (side, side), Image.Resampling.BILINEAR
    pixels = np.array([[band.resize(size, smooth) for band in each.split()] for each in pictures])
    return torch.from_numpy(pixels) / 255
