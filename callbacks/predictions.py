"""What `lightning predict` writes, below `predictions/` in the trainer's root folder."""

from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from ..datamodules.records import Split
from ..geometry import write_binvox
from ..metrics import Gathered
from ..support.files import replacing
from .media import THRESHOLD
from .task import data_of


def _split(trainer: Trainer, dataloader_idx: int) -> Split:
    return data_of(trainer).predicted_splits[dataloader_idx]


class GridPredictions(Callback):
    """Writes SPLIT/ID.binvox for each shape. Each rank writes its own share."""

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        module: LightningModule,
        outputs: dict[str, Tensor],
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        split = _split(trainer, dataloader_idx)
        shapes = data_of(trainer).shapes(split)
        grids = (outputs["probabilities"] > THRESHOLD).cpu().numpy()
        for index, grid in zip(batch["index"].tolist(), grids, strict=True):
            name = f"{shapes[index].id}.binvox"
            write_binvox(grid, Path(trainer.default_root_dir, "predictions", split, name))


class ClassPredictions(Callback):
    """Writes SPLIT.npz with each shape's id, label, class probabilities and descriptor."""

    def on_predict_start(self, trainer: Trainer, module: LightningModule) -> None:
        splits = data_of(trainer).predicted_splits
        self._seen = {split: Gathered() for split in splits}

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        module: LightningModule,
        outputs: dict[str, Tensor],
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._seen[_split(trainer, dataloader_idx)].update(
            batch["index"],
            labels=batch["label"],
            probabilities=outputs["logits"].softmax(1),
            descriptors=outputs["descriptors"],
        )

    def on_predict_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        data = data_of(trainer)
        for split, seen in self._seen.items():
            arrays: dict[str, Any] = {
                name: value.cpu().numpy() for name, value in seen.compute().items()
            }
            shapes = data.shapes(split)
            ids = [shapes[index].id for index in arrays.pop("index")]
            if trainer.is_global_zero:
                path = Path(trainer.default_root_dir, "predictions", f"{split}.npz")
                with replacing(path) as partial:
                    np.savez(partial, ids=ids, classes=data.spec.classes, **arrays)
