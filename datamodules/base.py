"""The DataModule that all data sets share. A data set only adds how to find its files."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader

from ..geometry import cameras
from ..models.augmentation import Augmentation
from ..models.batch import Batch, DataSpec, Needs
from ..models.preprocess import preprocess
from ..support.errors import InputError, unknown_choice
from ..support.files import replacing
from ..support.progress import notice
from . import products
from .cache import Product, Store, open_store, usable_cores
from .classes import Wanted
from .dataset import CachedShapes
from .locations import cache_root, data_set_folder
from .records import SPLITS, Collection, Shape, Split
from .sampler import Request, RequestSampler
from .splits import make_splits

R2N2_VIEW_SIZE = 137
MOST_WORKERS = 4
MOST_FAILURES_SHOWN = 50


@dataclass(kw_only=True, eq=False)
class ShapeData(LightningDataModule):
    """Views and voxel grids of labelled shapes, served from a cache that is built on first use.

    Args:
        root: The data set's folder.
        classes: The classes to use, by name or synset. The default is all in the folder.
        batch_size: The number of shapes in a batch, on each device.
        rig: The cameras that render a shape: ringN, isocubeN, dodeca20 or randomN.
        random_poses: Turns the shapes at random: anew for each training step, and once for
            validation and the test.
        image_size: The side of the images that the model sees, in pixels.
        view_size: The side of the stored views. The default is image_size, or 137 for
            3D-R2N2's renderings.
        crop: The central share of a view that an image shows. The default frames the object.
        resolution: The side of the voxel grids.
        test_fraction: The share of each class to test on, where the data has no test part.
        val_fraction: The share of the training shapes to validate on, where the data has no
            validation part.
        split_seed: Chooses those shares.
        augment: How training images vary.
        num_workers: The loader processes for each device. The default is none on a CPU, and up
            to 4 on a GPU.
        cache_dir: The cache's folder. The default is $SHAPELIGHT_CACHE or the user's cache folder.
        skip_bad: Leaves out shapes whose files cannot be read, instead of stopping.
    """

    root: str | Path | None = None
    classes: list[str | int] | str | int | None = None
    batch_size: int = 16
    rig: str = "ring12"
    random_poses: bool = False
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

    def __post_init__(self) -> None:
        super().__init__()
        self._check_settings()
        self._stores: dict[str, Store] = {}
        self._splits: dict[Split, list[Shape]] = {}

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
            classes=self.collection.classes,
            rig=self.rig,
            up=self.up_axis,
            view_size=self.view_size or (R2N2_VIEW_SIZE if colour else self.image_size),
            colour=colour,
            image_size=self.image_size,
            crop=self.crop,
            resolution=self.resolution,
        )

    def setup(self, stage: str) -> None:
        """Every rank prepares. They take turns on a file lock, which cannot time out."""
        self.prepare(self._all_needs())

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
        classes = self.collection.classes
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

    def loader(self, split: Split, needs: Needs) -> DataLoader[Batch]:
        """One ordered, unaugmented pass over a split, shared among the ranks."""
        self.prepare(needs)
        return self._loader(split, needs=needs)

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._loader("train", training=True)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader("val")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._loader("test")

    @property
    def predicted_splits(self) -> list[Split]:
        return [split for split in SPLITS if self.shapes(split)]

    def predict_dataloader(self) -> list[DataLoader[Batch]]:
        """The whole data set: a loader for each of `predicted_splits`."""
        return [self._loader(split) for split in self.predicted_splits]

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        return preprocess(batch, self.spec, self.augment)

    def _check_settings(self) -> None:
        least = {"batch_size": 1, "image_size": 1, "view_size": 1, "resolution": 1}
        for name, bound in (least | {"num_workers": 0}).items():
            if getattr(self, name) is not None and getattr(self, name) < bound:
                raise InputError(f"{name} is {getattr(self, name)}; use {bound} or more.")
        for name in ("test_fraction", "val_fraction"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} is {getattr(self, name)}; use 0 or more, and below 1.")
        if self.crop is not None and not 0 < self.crop <= 1:
            raise InputError(f"crop is {self.crop}; use a share of the view, above 0 and up to 1.")
        if self.classes == []:
            raise InputError("classes is empty; name some, or leave it out to use all.")
        cameras(self.rig)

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
        return {name: [s for s in part if s.id not in failures] for name, part in splits.items()}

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

    @property
    def _module(self) -> Any:
        return self.trainer.lightning_module if self.trainer else None

    def _prepared_needs(self) -> Needs:
        """All that is prepared, or the views if nothing is."""
        voxels = "voxels" in self._stores
        return Needs(views=0 if voxels and "views" not in self._stores else None, voxels=voxels)

    def _all_needs(self) -> Needs:
        needs = getattr(self._module, "all_needs", None) or self._prepared_needs()
        # Only training uses cameras, so other data need have none.
        return (
            needs
            if self.trainer and self.trainer.state.fn == "fit"
            else replace(needs, cameras=False)
        )

    def _current_needs(self, training: bool, fixed: Needs | None) -> Needs:
        if fixed:
            return fixed
        ask = getattr(self._module, "needs", None)
        return ask(training=training) if ask else self._prepared_needs()

    def _current_epoch(self, sampler: RequestSampler) -> int:
        """Lightning starts an epoch's pass before it calls `set_epoch`, so ask the trainer."""
        if self.trainer is None:
            return sampler.epoch
        if self.trainer.overfit_batches:  # type: ignore[attr-defined]
            return 0
        # This is what `set_epoch` gets. On resuming, `current_epoch` is still one behind.
        return self.trainer.fit_loop.epoch_progress.current.processed  # type: ignore[attr-defined]

    def _dataset(self, split: Split) -> CachedShapes:
        fresh = self.spec if self.random_poses else None
        return CachedShapes(self.shapes(split), self._stores, fresh)

    def _loader(
        self, split: Split, *, training: bool = False, needs: Needs | None = None
    ) -> DataLoader[Batch]:
        if needs is None:
            self.prepare(self._all_needs())
        dataset = self._dataset(split)
        optional = split == "val" and not (self.trainer and self.trainer.state.fn == "validate")
        if not len(dataset) and not optional:
            raise InputError(
                f"{self.collection.root}: has no {split} shapes. Add some, or check classes, "
                "the fractions and the folder's layout."
            )
        trainer = self.trainer
        sampler = RequestSampler(
            len(dataset),
            self.batch_size,
            trainer.world_size if trainer else 1,
            trainer.global_rank if trainer else 0,
            partial(self._current_needs, training, needs),
            self._current_epoch if training else None,
        )
        on_gpu = trainer is not None and trainer.strategy.root_device.type == "cuda"
        workers = self.num_workers
        if workers is None:
            spare = usable_cores() // trainer.num_devices - 1 if trainer and on_gpu else 0
            workers = max(0, min(MOST_WORKERS, spare))
        return DataLoader(
            dataset,
            batch_size=None,
            sampler=sampler,
            num_workers=workers,
            persistent_workers=workers > 0 and needs is None,
            # Forked workers inherit the mapped files, even those that another run has swept.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
            pin_memory=on_gpu,
            # Or it would draw its workers' seed from torch's global generator.
            generator=torch.Generator(),
        )
