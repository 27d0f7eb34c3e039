"""The DataModule that all data sets share. A data set only adds how to find its files."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader

from ..models.batch import Batch, Needs
from ..models.preprocess import preprocess
from ..support.cores import usable_cores
from ..support.errors import InputError
from .prepared import PreparedShapes
from .records import SPLITS, Split
from .sampler import LazyLoader, RequestSampler

MOST_WORKERS = 4


@dataclass(kw_only=True, eq=False)
class ShapeData(PreparedShapes, LightningDataModule):
    """Batches of what the LightningModule's `needs` asks for. A subclass adds `find_shapes`."""

    def __post_init__(self) -> None:
        LightningDataModule.__init__(self)
        super().__post_init__()

    def setup(self, stage: str) -> None:
        """Every rank prepares. They take turns on a file lock, which cannot time out."""
        self.prepare(self._all_needs())

    def loader(self, split: Split, needs: Needs) -> DataLoader[Batch]:
        """One ordered, unaugmented pass over a split, shared among the ranks."""
        self.prepare(needs)
        return self._loader(split, lambda: needs)

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._trainers_loader("train", training=True)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._trainers_loader("val")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._trainers_loader("test")

    @property
    def predicted_splits(self) -> list[Split]:
        return [split for split in SPLITS if self.shapes(split)]

    def predict_dataloader(self) -> list[DataLoader[Batch]]:
        """The whole data set: a loader for each of `predicted_splits`."""
        return [self._trainers_loader(split) for split in self.predicted_splits]

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        return preprocess(batch, self.spec, self.augmentation)

    def _runs(self, command: str) -> bool:
        return self.trainer is not None and self.trainer.state.fn == command

    def _prepared_needs(self) -> Needs:
        """All that is prepared, or the views if nothing is."""
        voxels = "voxels" in self.stock.stores
        return Needs(
            views=0 if voxels and "views" not in self.stock.stores else None, voxels=voxels
        )

    def _all_needs(self) -> Needs:
        module = self.trainer and self.trainer.lightning_module
        needs = getattr(module, "all_needs", None) or self._prepared_needs()
        # Only training uses cameras, so other data need have none.
        return needs if self._runs("fit") else replace(needs, cameras=False)

    def _current_needs(self, training: bool) -> Needs:
        ask = getattr(self.trainer and self.trainer.lightning_module, "needs", None)
        return ask(training=training) if ask else self._prepared_needs()

    def _trainers_loader(self, split: Split, training: bool = False) -> DataLoader[Batch]:
        self.prepare(self._all_needs())
        return self._loader(split, partial(self._current_needs, training), training, lasting=True)

    def _loader(
        self,
        split: Split,
        needs: Callable[[], Needs],
        training: bool = False,
        lasting: bool = False,
    ) -> DataLoader[Batch]:
        dataset, trainer = self._dataset(split), self.trainer
        if not len(dataset) and (split != "val" or self._runs("validate")):
            raise InputError(
                f"{self.collection.root}: has no {split} shapes. Add some, or check classes, "
                "the fractions and the folder's layout."
            )
        ranks, rank = (trainer.world_size, trainer.global_rank) if trainer else (1, 0)
        repeat = bool(getattr(trainer, "overfit_batches", 0))
        on_gpu = trainer is not None and trainer.strategy.root_device.type == "cuda"
        workers = self.num_workers
        if workers is None:
            spare = usable_cores() // trainer.num_devices - 1 if trainer and on_gpu else 0
            workers = max(0, min(MOST_WORKERS, spare))
        return LazyLoader(
            dataset,
            batch_size=None,
            sampler=RequestSampler(
                len(dataset), self.batch_size, ranks, rank, needs, training, repeat
            ),
            num_workers=workers,
            persistent_workers=workers > 0 and lasting,
            # Forked workers inherit the mapped files, even those that another run has swept.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
            pin_memory=on_gpu,
            # Or it would draw its workers' seed from torch's global generator.
            generator=torch.Generator(),
        )
