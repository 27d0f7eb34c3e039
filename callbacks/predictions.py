"""What `lightning predict` writes, below `predictions/` in the trainer's root folder."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, Trainer

from ..geometry import write_binvox
from ..metrics import Gathered
from ..metrics.iou import THRESHOLD
from ..support.files import replacing


class Predictions(Callback):
    """Each rank writes its grids as SPLIT/ID.binvox. All other outputs go into SPLIT.npz."""

    def on_predict_start(self, trainer: Trainer, module: Any) -> None:
        self._seen: dict[str, Gathered] = defaultdict(Gathered)

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        module: Any,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        split, others = module.data.predicted_splits[dataloader_idx], dict(outputs)
        if "probabilities" in others:
            shapes, grids = module.data.shapes(split), others.pop("probabilities") > THRESHOLD
            for index, grid in zip(batch["index"].tolist(), grids.cpu().numpy(), strict=True):
                write_binvox(grid, _path(trainer, f"{split}/{shapes[index].id}.binvox"))
        if "logits" in others:
            others["probabilities"] = others.pop("logits").softmax(1)
        if others:
            self._seen[split].update(batch["index"], labels=batch["label"], **others)

    def on_predict_epoch_end(self, trainer: Trainer, module: Any) -> None:
        for split, seen in self._seen.items():
            arrays: dict[str, Any] = {name: rows.cpu() for name, rows in seen.compute().items()}
            shapes = module.data.shapes(split)
            ids = [shapes[index].id for index in arrays.pop("index").tolist()]
            if trainer.is_global_zero:
                with replacing(_path(trainer, f"{split}.npz")) as partial:
                    np.savez(partial, ids=ids, classes=module.data.spec.classes, **arrays)


def _path(trainer: Trainer, name: str) -> Path:
    return Path(trainer.default_root_dir, "predictions", name)
