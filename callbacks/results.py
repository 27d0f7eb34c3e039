"""Puts what the evaluators give into the run folder."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger

from ..support.files import replacing, write_json
from ..support.progress import notice
from ..support.spreadsheets import write_csv

RESULTS_FORMAT_VERSION = 1
# Validations are drawn as often as this share of the run's time allows.
TIME_SHARE = 0.01


class Results(Callback):
    """Writes split.json at the start, and the results after a test or a lone validation."""

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            _write(trainer, "split.json", module.data.describe())

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.state.fn == "validate":
            self.on_test_end(trainer, module)

    def on_test_end(self, trainer: Trainer, module: Any) -> None:
        if not trainer.is_global_zero:
            return
        folder, evaluation, data = Path(trainer.default_root_dir), module.evaluation, module.data
        if not (folder / "split.json").exists():
            self.on_train_start(trainer, module)
        shapes = data.shapes(evaluation.split)
        classes = [data.spec.classes[shapes[place].label] for place in evaluation.index.tolist()]
        columns = {"id": evaluation.ids(), "class": classes}
        for evaluator in evaluation.evaluators:
            columns |= evaluator.by_shape()
            if evaluation.testing:
                evaluator.write(folder)
        rows = zip(*columns.values(), strict=True)
        write_csv(folder / f"{evaluation.split}_shapes.csv", list(columns), rows)
        # Last, as it marks a finished run. A few batches of a trial are no result.
        if not trainer.fast_dev_run:  # type: ignore[attr-defined]
            results = {key: None if math.isnan(x) else x for key, x in module.results.items()}
            _write(trainer, "results.json", results | {"skipped_files": len(data.skipped)})


class Pictures(Callback):
    """Draws the test, and now and then a validation, into `pictures/SPLIT_NAME.png`."""

    def __init__(self) -> None:
        self._last_drawn = time.perf_counter()
        self._seconds_to_draw = 1.0

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        affordable = (time.perf_counter() - self._last_drawn) * TIME_SHARE >= self._seconds_to_draw
        if trainer.state.fn == "validate" or (affordable and not trainer.sanity_checking):
            self.on_test_end(trainer, module)

    @torch.no_grad()
    def on_test_end(self, trainer: Trainer, module: Any) -> None:
        start, split = time.perf_counter(), module.evaluation.split
        for evaluator in module.evaluation.evaluators if trainer.is_global_zero else ():
            try:
                for name, picture in evaluator.pictures().items():
                    _publish(trainer, split, name, picture)
            except Exception as error:  # No picture is worth a training run.
                notice(f"Could not draw the {split} pictures: {error!r}")
        self._last_drawn = time.perf_counter()
        self._seconds_to_draw = self._last_drawn - start


def _write(trainer: Trainer, name: str, content: dict[str, Any]) -> None:
    versioned = {"format_version": RESULTS_FORMAT_VERSION} | content
    write_json(Path(trainer.default_root_dir, name), versioned)


def _publish(trainer: Trainer, split: str, name: str, picture: Any) -> None:
    path, key = Path(trainer.default_root_dir, "pictures", f"{split}_{name}.png"), f"{split}/{name}"
    with replacing(path) as partial:
        picture.save(partial, compress_level=3)
    for logger in trainer.loggers:
        if isinstance(logger, TensorBoardLogger):
            pixels = np.asarray(picture.convert("RGB"))
            logger.experiment.add_image(key, pixels, trainer.global_step, dataformats="HWC")
        elif hasattr(logger, "log_image"):
            logger.log_image(key, [str(path)], trainer.global_step)
