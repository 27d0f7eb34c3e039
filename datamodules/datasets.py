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
from .sources.mcgill import find_mcgill
from .sources.modelnet import find_modelnet
from .sources.shapenet import SplitRule, find_shapenet
from .sources.toys import find_toys


@dataclass(kw_only=True, eq=False)
class ToyShapes(ShapeData):
    """Six classes of generated meshes, written to `root` or the cache. It needs no download.

    Args:
        shapes_per_class: How many to generate of each class, for all three splits together.
    """

    shapes_per_class: int = 60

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
        return find_modelnet(self.root, wanted, self.version, self.download)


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
            self.root, wanted, self.split, self.split_file, self.views_from_grids, self.download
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
        return find_mcgill(self.root, wanted, self.articulated)


@dataclass(kw_only=True, eq=False)
class ShapeFolder(ShapeData):
    """Your own meshes in a folder for each class, with or without train, val and test folders.

    Args:
        up: The axis that points up in the files.
    """

    up: UpAxis = "z"

    @property
    def up_axis(self) -> str:
        return self.up

    def find_shapes(self, wanted: Wanted) -> Collection:
        return find_meshes(self.root, wanted)
