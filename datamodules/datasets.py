"""The data sets: their settings, and which source reads them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..geometry import UpAxis
from ..support.errors import InputError
from .base import ShapeData
from .classes import Wanted
from .locations import cache_root
from .records import Collection
from .sources.folders import find_meshes
from .sources.manifest import find_manifest, find_pix3d
from .sources.mcgill import find_mcgill
from .sources.modelnet import find_modelnet
from .sources.psb import find_psb
from .sources.shapenet import SplitRule, find_shapenet
from .sources.toys import find_toys


@dataclass(kw_only=True, eq=False)
class ToyShapes(ShapeData):
    """Six classes of generated meshes, written to `root` or the cache. It needs no download.

    Args:
        shapes_per_class: How many to generate of each class, for all three splits together.
    """

    shapes_per_class: int = 60
    _compares_meshes = False  # No two are the same.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shapes_per_class < 1:
            raise InputError(f"shapes_per_class is {self.shapes_per_class}; use 1 or more.")

    def find_shapes(self, wanted: Wanted) -> Collection:
        parent = Path(self.root).expanduser() if self.root else cache_root(self.cache_dir)
        return find_toys(parent, wanted, self.shapes_per_class)


@dataclass(kw_only=True, eq=False)
class ModelNet(ShapeData):
    """ModelNet10 or ModelNet40, as meshes or as pre-rendered views.

    Args:
        version: Which to download, or to pick where `root` holds both. The default is 40.
        download: Fetches the meshes into `root` if they are not there.
    """

    version: Literal[10, 40] | None = None
    download: bool = False

    @property
    def up_axis(self) -> str:
        return "z"

    def find_shapes(self, wanted: Wanted) -> Collection:
        return find_modelnet(self.root, wanted, self.version, self.download, self.rules_version)


@dataclass(kw_only=True, eq=False)
class ShapeNet(ShapeData):
    """ShapeNet, as 3D-R2N2's renderings and grids or as ShapeNetCore's meshes.

    Args:
        split: pix2vox follows a split file, r2n2 tests on the last fifth of each class's sorted
            ids, and seeded draws test_fraction. The default is pix2vox if there is a split file,
            and otherwise seeded.
        split_file: Pix2Vox's ShapeNet.json, if it is not in `root`.
        views_from_grids: Renders the grids' surface instead of reading 3D-R2N2's renderings.
        download: Fetches 3D-R2N2's archives and the split file into `root` if they are not there.
    """

    rig: str = "random24"
    split: SplitRule | None = None
    split_file: str | Path | None = None
    views_from_grids: bool = False
    download: bool = False

    def find_shapes(self, wanted: Wanted) -> Collection:
        return find_shapenet(
            self.root,
            wanted,
            self.split,
            self.split_file,
            self.views_from_grids,
            self.download,
            self.rules_version,
        )


@dataclass(kw_only=True, eq=False)
class McGill(ShapeData):
    """The McGill 3D Shape Benchmark. It has no split of its own, so each class is halved.

    Args:
        articulated: Uses only the ten articulated classes, unless `classes` names others.
    """

    rig: str = "isocube24"
    test_fraction: float = 0.5
    articulated: bool = True

    def find_shapes(self, wanted: Wanted) -> Collection:
        return find_mcgill(self.root, wanted, self.articulated, self.rules_version)


@dataclass(kw_only=True, eq=False)
class PSB(ShapeData):
    """The Princeton Shape Benchmark, split by its train.cla and test.cla.

    Args:
        labels: A .cla file to use in place of those two. The split is then drawn.
    """

    labels: str | Path | None = None

    def find_shapes(self, wanted: Wanted) -> Collection:
        return find_psb(self.root, wanted, self.labels)


@dataclass(kw_only=True, eq=False)
class Pix3D(ShapeData):
    """Pix3D's photos with their masks and grids, all as test data. The default class is chair.

    Args:
        occluded: Also uses the photos in which the object is occluded or truncated.
        masks: Uses Pix3D's masks. Without them the object is found as `reconstruct` finds it.
    """

    occluded: bool = False
    masks: bool = True

    def find_shapes(self, wanted: Wanted) -> Collection:
        return find_pix3d(self.root, wanted, self.occluded, self.masks)


@dataclass(kw_only=True, eq=False)
class ShapeFolder(ShapeData):
    """Your own meshes in a folder for each class, with or without train, val and test folders.

    Args:
        up: The axis that points up in the files. The default is the one that a file's format
            defines, and otherwise z.
    """

    up: UpAxis | None = None

    @property
    def up_axis(self) -> str:
        return self.up or "z"

    @property
    def forced_up(self) -> UpAxis | None:
        return self.up or super().forced_up

    def find_shapes(self, wanted: Wanted) -> Collection:
        return find_meshes(self.root, wanted, self.rules_version)


@dataclass(kw_only=True, eq=False)
class Manifest(ShapeFolder):
    """Your own shapes or photos, as the rows of the CSV file `root`.

    It has any of the columns mesh, image, mask, voxels, class, split and group.
    """

    def find_shapes(self, wanted: Wanted) -> Collection:
        return find_manifest(self.root, wanted)


DATA_SETS: dict[str, type[ShapeData]] = {
    data.__name__: data
    for data in (ToyShapes, ModelNet, McGill, ShapeNet, PSB, Pix3D, ShapeFolder, Manifest)
}
