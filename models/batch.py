"""What passes between a DataModule and a model."""

from dataclasses import dataclass
from typing import TypedDict

from torch import Tensor

DRAWS_PER_VIEW = 12


@dataclass(frozen=True)
class Needs:
    """What a model wants in each batch.

    Attributes:
        views: How many of a shape's views: random ones in training, else the first. None is all.
        voxels: Whether it wants the shape's grid.
        cameras: Whether it wants to know where that grid lies in each view.
    """

    views: int | None = None
    voxels: bool = False
    cameras: bool = False


class Batch(TypedDict, total=False):
    """B shapes. A loader fills all keys but the last; `images` replaces `views` on the device.

    Each of the shapes' own `targets` is there too, under its name, as [B, ...].

    Attributes:
        index: [B] int64, each shape's position in its split.
        label: [B] int64, its position in `DataSpec.classes`.
        views: [B, V, C, H, W] uint8. C is 1 (grey, where 0 is background) or 4 (RGBA).
        voxels: [B, X, Y, Z] uint8 of 0 and 1, with y up.
        pix3d_voxels: [B, 32, 32, 32] float32, as `pix3d_grid`. Only evaluation on photos has it.
        cameras: [B, V, 3, 4] float32, as `Scene.projections`: into the views, or into the images.
        draws: [B, V, DRAWS_PER_VIEW] float32, uniform in [0, 1), from the seed, the epoch and the
            index. Only training batches with views have it; augmentation has no other randomness.
        images: [B, V, 1 or 3, S, S] float32 in [0, 1], framed and without alpha.
    """

    index: Tensor
    label: Tensor
    views: Tensor
    voxels: Tensor
    pix3d_voxels: Tensor
    cameras: Tensor
    draws: Tensor
    images: Tensor


@dataclass(frozen=True)
class DataSpec:
    """All that a model must know of its data to treat new files alike. Checkpoints carry it.

    Attributes:
        classes: The class names, in label order.
        rig: The cameras that render a mesh, as `geometry.render` names them.
        up: The up axis of mesh files whose format defines none.
        view_size: The side of the stored views, in pixels.
        colour: Whether the stored views are RGBA and not grey.
        image_size: The side of the images that the model sees.
        crop: The central share of a view that an image shows, or None to frame the object.
        resolution: The side of the voxel grids.
        photos: Whether the views are cut from photos. Those are framed whatever `crop` is.
        on_black: Whether colour images lie on black, as grey ones do, and not on light grey.
        surroundings: Whether an object that had to be found in a photo keeps its surroundings.
        mirror: The axis along which training mirrors grids when it mirrors their images, if any.
    """

    classes: list[str]
    rig: str
    up: str
    view_size: int
    colour: bool
    image_size: int
    crop: float | None
    resolution: int
    photos: bool = False
    on_black: bool = False
    surroundings: bool = False
    mirror: str | None = None

    @property
    def on_light_grey(self) -> bool:
        return self.colour and not self.on_black
