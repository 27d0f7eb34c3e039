"""Writes each stage's learning rates into the optimizer."""

import math
import warnings
from typing import Any

from lightning import Callback, Trainer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from ..support.progress import notice


class LearningRates(Callback):
    """They follow from the place in the stage. A torch scheduler is made anew and stepped up to
    that place, so it has no state to save. An optimizer of the user's own making is left alone."""

    def __init__(self) -> None:
        self.scores: list[float] = []  # Of this stage's validations, for ReduceLROnPlateau.
        self._scheduler: Any = None
        self._steps = 0

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._scheduler = None
        if not module.sets_lr and trainer.is_global_zero:
            notice("The optimizer is your own, so the stages' lr and schedule do not apply.")

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        starts = trainer.current_epoch == module.schedule.at(trainer.current_epoch).epochs.start
        if starts and module.sets_lr:
            # Momentum gathered under another stage's losses would only mislead.
            trainer.optimizers[0].load_state_dict(module.configure_optimizers().state_dict())
            self.scores, self._scheduler = [], None
        self.on_train_batch_start(trainer, module, None, 0)

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, index: int) -> None:
        if not module.sets_lr:
            return
        span = module.schedule.at(trainer.current_epoch)
        stage, epochs = span.stage, trainer.current_epoch - span.epochs.start
        optimizer, recipe = trainer.optimizers[0], stage.scheduler
        if self._scheduler is None:
            done = (epochs + (index + 0.5) / trainer.num_training_batches) / stage.epochs
            for group in optimizer.param_groups:
                group.pop("initial_lr", None)
                group["lr"] = stage.lr_at(done, module.method.own_lr(stage, group["part"]))
        if recipe is None:
            return
        accumulated = trainer.accumulate_grad_batches
        by_step = stage.interval == "step" or "total_steps" in recipe.parameters
        per_epoch = math.ceil(trainer.num_training_batches / accumulated) if by_step else 1
        if self._scheduler is None:
            total, peaks = stage.epochs * per_epoch, [each["lr"] for each in optimizer.param_groups]
            sizes = {"total_steps": total, "T_max": total, "total_iters": total, "max_lr": peaks}
            self._scheduler, self._steps = recipe.make(optimizer, **sizes), 0
        self._step_to(epochs * per_epoch + by_step * (index // accumulated))

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self.scores.append(module.evaluation.score)

    def state_dict(self) -> dict[str, Any]:
        return {"scores": list(self.scores)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.scores = list(state_dict["scores"])

    def _step_to(self, place: int) -> None:
        arguments: list[tuple[float, ...]] = [()] * (place - self._steps)
        if isinstance(self._scheduler, ReduceLROnPlateau):
            sign = 1 if self._scheduler.mode == "max" else -1
            scores = self.scores[self._steps :]
            # Its relative threshold is for positive numbers, so 1 - score stands for an error.
            arguments = [(each if sign > 0 else (each > 0) - each,) for each in scores]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of the calls' order.
            for each in arguments:
                self._scheduler.step(*each)
        self._steps += len(arguments)
