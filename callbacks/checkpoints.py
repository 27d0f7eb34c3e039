"""Writes last.ckpt, best.ckpt and stage-N.ckpt."""

import math
import shutil
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from ..models.checkpoint import are_finite
from ..support.files import remove_partial_files, replacing
from .training_log import diverged


class WholeFiles(TorchCheckpointIO):
    """Lightning's goes through the system's temporary folder, and a move from another file system
    can be cut short."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        if "://" in str(path):
            return super().save_checkpoint(checkpoint, path, storage_options)
        with replacing(Path(path)) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)


class Checkpoints(Checkpoint):
    """Saves into `checkpoints/` below the trainer's root folder, at the end of each epoch.

    best.ckpt is the usable model with the best validation score; a tie goes to the later one.
    Without validation it is the latest usable model. A run that is stopped within an epoch leaves
    its weights in stopped.ckpt, and resumes from that epoch's start.
    """

    def __init__(self) -> None:
        self.best_score = -math.inf
        self._score = math.nan

    @staticmethod
    def path(trainer: Trainer, name: str) -> Path:
        return Path(trainer.default_root_dir, "checkpoints", f"{name}.ckpt")

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if type(trainer.strategy.checkpoint_io) is TorchCheckpointIO:
            trainer.strategy.checkpoint_io = WholeFiles()
        found = [self.path(trainer, name).exists() for name in ("best", "last")]
        has_best, has_last = trainer.strategy.broadcast(found)
        if not has_best:
            self.best_score = -math.inf
        if trainer.is_global_zero:
            remove_partial_files(self.path(trainer, "last").parent)
            self.path(trainer, "stopped").unlink(missing_ok=True)
        # So that a run stopped in its first epoch can go on like any other.
        if not has_last:
            self._save(trainer, ["last"])

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._score = module.evaluation.score

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        # The epoch's last step can spoil the weights before any loss shows it.
        if not trainer.strategy.reduce_boolean_decision(are_finite(module.state_dict())):
            raise diverged(trainer, "a weight")
        score, self._score = -math.inf if math.isnan(self._score) else self._score, math.nan
        if module.stopped_within_epoch:
            self._save(trainer, ["stopped"], weights_only=True)
            return
        names = []
        if not module.network.untrained and score >= self.best_score:
            self.best_score = score
            names.append("best")
        span = module.schedule.at(trainer.current_epoch)
        if trainer.current_epoch + 1 == span.epochs.stop:
            names.append(f"stage-{span.number}")
        # last.ckpt comes last: a run killed before it repeats the epoch and writes the others anew.
        self._save(trainer, [*names, "last"])

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score = state_dict["best_score"]

    def _save(self, trainer: Trainer, names: list[str], weights_only: bool = False) -> None:
        if trainer.fast_dev_run:  # type: ignore[attr-defined]
            return
        first, *copies = (self.path(trainer, name) for name in names)
        trainer.save_checkpoint(first, weights_only)
        for copy in copies if trainer.is_global_zero else ():
            with replacing(copy) as partial:
                shutil.copyfile(first, partial)
