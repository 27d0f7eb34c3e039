"""The settings that all data sets share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..geometry import cameras
from ..geometry.grid_surface import MAX_RESOLUTION
from ..geometry.scene import MAX_SIZE
from ..models.augmentation import Augmentation
from ..support.errors import InputError
from .photo_like import PhotoLike

LIMITS = {"image_size": MAX_SIZE, "view_size": MAX_SIZE, "resolution": MAX_RESOLUTION}


@dataclass(kw_only=True, eq=False)
class DataSettings:
    """Which shapes to use, how to split them, and what a model sees of them.

    Args:
        root: The data set's folder.
        classes: The classes to use, by name or synset. The default is all in the folder.
        batch_size: The number of shapes in a batch, on each device.
        rig: The cameras that render a shape: ringN, isocubeN, dodeca20 or randomN.
        random_poses: Turns the shapes at random: anew for each training step, and once for
            validation and the test.
        photo_like: Makes up masked photos of the shapes in place of grey views: anew for each
            training step, and as many as `rig` has for validation and the test. `{}` turns it on.
        image_size: The side of the images that the model sees, in pixels.
        view_size: The side of the stored views. The default is image_size, or 137 for
            3D-R2N2's renderings.
        crop: The central share of a view that an image shows. The default frames the object.
        resolution: The side of the voxel grids.
        test_fraction: The share of each class to test on, where the data has no test part.
            With 1, all is tested.
        val_fraction: The share of the training shapes to validate on, where the data has no
            validation part.
        split_seed: Chooses those shares.
        augment: How training images vary.
        num_workers: The loader processes for each device. The default is none on a CPU, and up
            to 4 on a GPU.
        cache_dir: The cache's folder. The default is $SHAPELIGHT_CACHE or the user's cache folder.
        skip_bad: Leaves out shapes whose files cannot be read, instead of stopping.
        allow_copies: Only counts the shapes that are on two sides of your split, instead of
            stopping.
        rules_version: 1 reads folders, turns meshes and draws splits as shapelight 0.1 did. Its
            runs get this by themselves.
    """

    root: str | Path | None = None
    classes: list[str | int] | str | int | None = None
    batch_size: int = 16
    rig: str = "ring12"
    random_poses: bool = False
    photo_like: PhotoLike | None = None
    image_size: int = 224
    view_size: int | None = None
    crop: float | None = None
    resolution: int = 32
    test_fraction: float = 0.2
    val_fraction: float = 0.1
    split_seed: int = 0
    augment: Augmentation = field(default_factory=Augmentation)
    num_workers: int | None = None
    cache_dir: str | Path | None = None
    skip_bad: bool = False
    allow_copies: bool = False
    rules_version: Literal[1, 2] = 2

    def __post_init__(self) -> None:
        for name, least in {"batch_size": 1, "num_workers": 0}.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name} is {value}; use {least} or more.")
        for name, most in LIMITS.items():
            if (value := getattr(self, name)) is not None and not 1 <= value <= most:
                raise InputError(f"{name} is {value}; use 1 to {most}.")
        if not 0 <= self.test_fraction <= 1:
            raise InputError(f"test_fraction is {self.test_fraction}; use 0 to 1.")
        if not 0 <= self.val_fraction < 1:
            raise InputError(f"val_fraction is {self.val_fraction}; use 0 or more, and below 1.")
        if self.crop is not None and not 0 < self.crop <= 1:
            raise InputError(f"crop is {self.crop}; use a share of the view, above 0 and up to 1.")
        if self.classes == []:
            raise InputError("classes is empty; name some, or leave it out to use all.")
        cameras(self.rig)
