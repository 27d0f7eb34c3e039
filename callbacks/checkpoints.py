"""Writes last.ckpt, best.ckpt and stage-N.ckpt."""

import math
import shutil
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from ..support.files import remove_partial_files, replacing
from .task import as_task
from .training_log import diverged


class Checkpoints(Checkpoint):
    """Saves into `checkpoints/` below the trainer's root folder, at the end of each epoch.

    best.ckpt is the usable model with the best validation score; a tie goes to the later one.
    Without validation it is the latest usable model.
    """

    def __init__(self) -> None:
        self.best_score = -math.inf
        self._score: float | None = None

    @staticmethod
    def path(trainer: Trainer, name: str) -> Path:
        return Path(trainer.default_root_dir, "checkpoints", f"{name}.ckpt")

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if not self.path(trainer, "best").exists():
            self.best_score = -math.inf
        if trainer.is_global_zero:
            remove_partial_files(self.path(trainer, "last").parent)
        # So that a run stopped in its first epoch can go on like any other.
        if not self.path(trainer, "last").exists():
            self._save(trainer, ["last"])

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._score = as_task(module).results[as_task(module).monitor]

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        task = as_task(module)
        # The epoch's last step can spoil the weights before any loss shows it.
        weights = [each for each in module.state_dict().values() if each.is_floating_point()]
        finite = torch.nn.utils.get_total_norm(weights).isfinite()
        if not trainer.strategy.reduce_boolean_decision(bool(finite)):
            raise diverged(trainer, "a weight")

        names = []
        score = -math.inf if self._score is None or math.isnan(self._score) else self._score
        self._score = None
        if task.usable and score >= self.best_score:
            self.best_score = score
            names.append("best")
        span = task.schedule.at(trainer.current_epoch)
        if trainer.current_epoch + 1 == span.epochs.stop:
            names.append(f"stage-{span.number}")
        # last.ckpt comes last: a run killed before it repeats the epoch and writes the others anew.
        self._save(trainer, [*names, "last"])

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score = state_dict["best_score"]

    def _save(self, trainer: Trainer, names: list[str]) -> None:
        if not trainer.is_global_zero or trainer.fast_dev_run:  # type: ignore[attr-defined]
            return
        first, *copies = (self.path(trainer, name) for name in names)
        # `Trainer.save_checkpoint` goes through the system's temporary folder, and a move from
        # another file system can be cut short.
        checkpoint = trainer._checkpoint_connector.dump_checkpoint()
        with replacing(first) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)
        for copy in copies:
            with replacing(copy) as partial:
                shutil.copyfile(first, partial)
