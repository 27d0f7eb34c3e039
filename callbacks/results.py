"""The files that hold a run's figures and what they were computed from."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, LightningModule, Trainer

from ..metrics import write_cla, write_matrix
from ..support.files import replacing, write_json
from .task import as_task, data_of

RESULTS_FORMAT_VERSION = 1


class Results(Callback):
    """Writes split.json at the start, and results.json after a test or a lone validation."""

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._write_split(trainer)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.state.fn == "validate":
            self.on_test_end(trainer, module)

    def on_test_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._write_split(trainer)
        if trainer.is_global_zero:
            figures = as_task(module).results
            results = {
                "format_version": RESULTS_FORMAT_VERSION,
                **{key: None if math.isnan(value) else value for key, value in figures.items()},
                "skipped_files": len(data_of(trainer).skipped),
            }
            write_json(Path(trainer.default_root_dir, "results.json"), results)

    @staticmethod
    def _write_split(trainer: Trainer) -> None:
        if trainer.is_global_zero:
            split = {"format_version": RESULTS_FORMAT_VERSION, **data_of(trainer).describe()}
            write_json(Path(trainer.default_root_dir, "split.json"), split)


class Descriptors(Callback):
    """Writes an MVCNN's test descriptors with their ids, their distance matrix, and its SVM."""

    def on_test_end(self, trainer: Trainer, module: Any) -> None:
        if not trainer.is_global_zero:
            return
        folder, outputs = Path(trainer.default_root_dir), module.outputs
        shapes = data_of(trainer).shapes("test")
        with replacing(folder / "descriptors.npz") as partial:
            np.savez(
                partial,
                descriptors=outputs["descriptor"].cpu().numpy(),
                ids=[shapes[index].id for index in outputs["index"].tolist()],
                labels=outputs["label"].cpu().numpy(),
                classes=module.spec.classes,
            )
        write_matrix(folder / "test.matrix", outputs["descriptor"], outputs["label"])
        write_cla(folder / "test.cla", outputs["label"], module.spec.classes)
        module.svm.save(folder / "svm.safetensors")
