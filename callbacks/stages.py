"""Runs a module's stages within one fit."""

import math
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.strategies import DDPStrategy

from ..datamodules.sampler import run_seed
from ..support.errors import InputError
from .task import as_task


class Stages(Callback):
    """Freezes parts, sets the rate and ends the fit as the module's schedule says.

    All of that follows from the epoch alone, so a resumed run does what an unbroken one would.
    """

    def __init__(self) -> None:
        self.best_score = -math.inf
        self.validations_since_best = 0
        self._interval: int | None = None

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        stops_early = any(isinstance(each, EarlyStopping) for each in trainer.callbacks)  # type: ignore[attr-defined]
        if stops_early and len(as_task(module).schedule.stages) > 1:
            raise InputError(
                "EarlyStopping would end the whole fit in an early stage. "
                "Remove it, and give the stages a `patience`."
            )
        self._interval = self._interval or trainer.check_val_every_n_epoch
        # DDP never synchronises a parameter that was frozen when it wrapped the module.
        module.requires_grad_(True).train()
        if isinstance(trainer.strategy, DDPStrategy):
            trainer.strategy._ddp_kwargs["find_unused_parameters"] = True

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._limit_epochs(trainer, module)
        self._freeze(trainer, module)

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        epoch = trainer.current_epoch
        self._freeze(trainer, module)
        if epoch == as_task(module).schedule.at(epoch).epochs.start:
            # Momentum gathered under another stage's losses would only mislead.
            trainer.optimizers[0].state.clear()
            self.best_score, self.validations_since_best = -math.inf, 0
        # However rarely it validates otherwise, a stage's last weights can become best.ckpt.
        is_last = epoch + 1 == as_task(module).schedule.at(epoch).epochs.stop
        trainer.check_val_every_n_epoch = 1 if is_last and self._interval else self._interval
        entropy = [run_seed(), epoch, trainer.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def on_train_batch_start(
        self, trainer: Trainer, module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        span = as_task(module).schedule.at(trainer.current_epoch)
        epochs = trainer.current_epoch - span.epochs.start
        epochs_done = epochs + (batch_idx + 0.5) / trainer.num_training_batches
        for group in trainer.optimizers[0].param_groups:
            group["lr"] = span.stage.rate(epochs_done / span.stage.epochs)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        task = as_task(module)
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        score = task.results[task.monitor]
        self.validations_since_best += 1
        if score > self.best_score:
            self.best_score, self.validations_since_best = score, 0
        span = task.schedule.at(trainer.current_epoch)
        if self.validations_since_best >= (span.stage.patience or math.inf):
            task.schedule.cuts[span.name] = trainer.current_epoch + 1 - span.epochs.start
            self._limit_epochs(trainer, module)

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score, "waited": self.validations_since_best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score = state_dict["best_score"]
        self.validations_since_best = state_dict["waited"]

    @staticmethod
    def _limit_epochs(trainer: Trainer, module: LightningModule) -> None:
        epochs = as_task(module).schedule.epochs
        if trainer.max_epochs is None or not 0 <= trainer.max_epochs <= epochs:
            trainer.fit_loop.max_epochs = epochs

    @staticmethod
    def _freeze(trainer: Trainer, module: LightningModule) -> None:
        task = as_task(module)
        learning = task.schedule.at(trainer.current_epoch).stage.train or task.parts
        for name, part in task.parts.items():
            # Evaluation mode keeps a frozen part's BatchNorm statistics still.
            part.requires_grad_(name in learning).train(name in learning)
