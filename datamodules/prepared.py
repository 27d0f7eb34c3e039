"""A data set without Lightning: its files found, cached and split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

import torch

from ..models.augmentation import Augmentation
from ..models.batch import Batch, DataSpec, Needs
from ..support.errors import InputError, unknown_choice
from ..support.files import replacing
from ..support.progress import notice
from . import products
from .cache import Product, Store, open_store
from .classes import Wanted, match_classes
from .dataset import CachedShapes
from .locations import cache_root, data_set_folder
from .records import SPLITS, Collection, Shape, Split
from .sampler import Request
from .settings import DataSettings
from .splits import make_splits

R2N2_VIEW_SIZE = 137
MOST_FAILURES_SHOWN = 50


@dataclass(kw_only=True, eq=False)
class PreparedShapes(DataSettings):
    """Views and voxel grids of labelled shapes, served from a cache that is built on first use."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._stores: dict[str, Store] = {}
        self._splits: dict[Split, list[Shape]] = {}
        self._model_classes: list[str] = []

    def find_shapes(self, wanted: Wanted) -> Collection:
        """Lists the data set's files, without reading them."""
        raise NotImplementedError

    @property
    def up_axis(self) -> str:
        """The axis that points up in the data set's mesh files."""
        return "y"

    @cached_property
    def collection(self) -> Collection:
        wanted = self.classes
        found = self.find_shapes([wanted] if isinstance(wanted, str | int) else wanted)
        if found.unused:
            count, example = len(found.unused), found.unused[0]
            notice(f"Leaving out {count} that fit no class or split, such as {example}")
        return found

    @cached_property
    def spec(self) -> DataSpec:
        colour = self.collection.colour
        return DataSpec(
            classes=list(dict.fromkeys(self._model_classes + self._class_names)),
            rig=self.rig,
            up=self.up_axis,
            view_size=self.view_size or (R2N2_VIEW_SIZE if colour else self.image_size),
            colour=colour,
            image_size=self.image_size,
            crop=self.crop,
            resolution=self.resolution,
        )

    @property
    def augmentation(self) -> Augmentation:
        """`augment`, where `mirror: auto` has become the data's own axis, if it has one."""
        if self.augment.mirror != "auto":
            return self.augment
        return replace(self.augment, mirror=self.collection.mirror)

    def use_classes(self, names: Sequence[str]) -> None:
        """Labels the shapes by a model's classes, matched by name. Other classes follow those."""
        if list(names) != self._model_classes:
            self._model_classes, self._splits = list(names), {}
            vars(self).pop("spec", None)

    def adapt_to(self, learned: DataSpec) -> None:
        """Serves the shapes as a model that has learned from other data expects them."""
        self.use_classes(learned.classes)

    def prepare(self, needs: Needs) -> None:
        """Caches what `needs` asks for, and makes the splits."""
        found = self.collection
        if needs.voxels and not any(shape.mesh or shape.grid for shape in found.shapes):
            raise InputError(
                f"{found.root}: holds {found.source}, but this model also needs voxel grids. "
                "Use a folder that has the shapes' meshes or grids."
            )
        if self.random_poses and any(shape.pictures for shape in found.shapes):
            raise InputError(
                f"{found.root}: holds {found.source}, which cannot be turned. Set random_poses to "
                "false, or use a folder that has the shapes' meshes."
            )
        self._open(products.digests())
        if needs.views != 0:
            views = products.views(found, self.spec, self._digest, self.random_poses)
            if (needs.views or 0) > views.shape[0]:
                raise InputError(
                    f"The model asks for {needs.views} views of a shape, but the data has "
                    f"{views.shape[0]}. Ask for fewer, or use a rig with more."
                )
            self._open(views)
        if needs.voxels:
            self._open(products.voxels(self.spec))
        if needs.cameras:
            self._open(products.projections(found, self.spec, self._digest, self.random_poses))
        if not self._splits:
            self._splits = self._make_splits()

    def shapes(self, split: Split) -> list[Shape]:
        """A split's shapes. A batch's `index` is a position in this list."""
        if split not in SPLITS:
            raise unknown_choice("split", split, SPLITS)
        self.prepare(Needs(views=0))
        return self._splits[split]

    @property
    def skipped(self) -> list[str]:
        """For each shape left out, its bad files and what is wrong with them."""
        return list(self._failures().values())

    def fingerprints(self, split: Split) -> torch.Tensor:
        """[N] int64, a number for each of a split's shapes that follows from its id and content."""
        keys = (ascii(shape.id).encode() + self._digest(shape) for shape in self.shapes(split))
        numbers = [int.from_bytes(blake2b(key, digest_size=7).digest()) for key in keys]
        return torch.tensor(numbers, dtype=torch.int64)

    def describe(self) -> dict[str, Any]:
        """Which shapes are where, as plain data."""
        classes = self.spec.classes
        labels = {name: Counter(shape.label for shape in self.shapes(name)) for name in SPLITS}
        return {
            "source": self.collection.source + (", in random poses" if self.random_poses else ""),
            "split": self.collection.split,
            "split_seed": self.split_seed,
            "classes": classes,
            "counts": {
                split: {name: labels[split][label] for label, name in enumerate(classes)}
                for split in SPLITS
            },
            "ids": {split: [shape.id for shape in self.shapes(split)] for split in SPLITS},
            "skipped": self.skipped,
            "unused": self.collection.unused,
        }

    def fetch(self, split: Split, indices: Sequence[int], needs: Needs) -> Batch:
        """These shapes as one unaugmented batch, on the CPU."""
        self.prepare(needs)
        return self._dataset(split)[Request([int(index) for index in indices], needs)]

    @property
    def _class_names(self) -> list[str]:
        """The collection's classes, as the model spells them."""
        return match_classes(self.collection.classes, self._model_classes)

    @property
    def _cache_folder(self) -> Path:
        return data_set_folder(cache_root(self.cache_dir), self.collection.root)

    def _open(self, product: Product) -> None:
        if product.name not in self._stores:
            store = open_store(self._cache_folder, product, self.collection.shapes)
            self._stores[product.name] = store
            self._splits = {}

    def _digest(self, shape: Shape) -> bytes:
        store = self._stores["digests"]
        return store.read(shape.id).tobytes() if shape.id in store.places else ascii(shape).encode()

    def _failures(self) -> dict[str, str]:
        stores = [store for name, store in self._stores.items() if name != "digests"]
        causes: dict[str, set[str]] = {}
        for store in stores:
            for shape_id, cause in store.failures.items():
                causes.setdefault(shape_id, set()).add(cause)
        return {key: "\n".join(sorted(causes[key])) for key in sorted(causes)}

    def _make_splits(self) -> dict[Split, list[Shape]]:
        """Bad shapes go last, so that no other shape's side depends on what was prepared."""
        shapes, failures = self.collection.shapes, self._failures()
        if failures:
            self._report(list(failures.values()))
        digests = {shape.id: self._digest(shape) for shape in shapes}
        test_fraction = self.test_fraction if self.collection.split == "seeded" else 0
        splits = make_splits(shapes, digests, test_fraction, self.val_fraction, self.split_seed)
        labels = [self.spec.classes.index(name) for name in self._class_names]
        return {
            name: [s.labelled(labels[s.label]) for s in part if s.id not in failures]
            for name, part in splits.items()
        }

    def _report(self, causes: list[str]) -> None:
        listing = self._cache_folder / "bad-files.txt"
        with replacing(listing) as written:
            written.write_text("\n".join(causes) + "\n", "utf-8", "backslashreplace")
        count = f"{len(causes)} of {len(self.collection.shapes)} shapes"
        if self.skip_bad:
            notice(f"Skipping {count} with bad files, as listed in {listing}")
            return
        closing = (
            f"All are listed in {listing}. Mend or remove them, or set skip_bad: true to leave "
            "them out. The work on the others is kept."
        )
        lines = [f"{count} have bad files:", *causes[:MOST_FAILURES_SHOWN], closing]
        raise InputError("\n".join(lines))

    def _dataset(self, split: Split) -> CachedShapes:
        fresh = self.spec if self.random_poses else None
        return CachedShapes(self.shapes(split), self._stores, fresh)
