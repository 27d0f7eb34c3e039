"""Ends stages early, and lets stock callbacks watch keys that only some stages log."""

import math
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint

from .stages import limit_epochs


class StageStopping(Callback):
    """Applies a stage's `patience`, and runs each EarlyStopping so that it ends only its stage."""

    def __init__(self) -> None:
        self.best_score, self.waited = -math.inf, 0
        self.stoppers: list[EarlyStopping] = []
        self._fresh: list[dict[str, Any]] = []
        self._logged: set[str] = set()  # Every key that has had a value.

    def setup(self, trainer: Any, module: Any, stage: str) -> None:
        found = [each for each in trainer.callbacks if isinstance(each, EarlyStopping)]
        trainer.callbacks = [each for each in trainer.callbacks if each not in found]
        self.stoppers += found
        self._fresh += [each.state_dict() for each in found]

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        starts = trainer.current_epoch == module.schedule.at(trainer.current_epoch).epochs.start
        if starts:
            self.best_score, self.waited = -math.inf, 0
            for stopper, fresh in zip(self.stoppers, self._fresh, strict=True):
                stopper.load_state_dict(fresh)
            trainer.callback_metrics.clear()

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        self.waited += 1
        if module.evaluation.score > self.best_score:
            self.best_score, self.waited = module.evaluation.score, 0
        self._ask(trainer, module, "on_validation_end")

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self._ask(trainer, module, "on_train_epoch_end")

    def state_dict(self) -> dict[str, Any]:
        return {
            "best_score": self.best_score,
            "waited": self.waited,
            "logged": sorted(self._logged),
            "stoppers": {each.state_key: each.state_dict() for each in self.stoppers},
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score, self.waited = state_dict["best_score"], state_dict["waited"]
        self._logged = set(state_dict.get("logged", ()))
        for stopper in self.stoppers:
            if state := state_dict.get("stoppers", {}).get(stopper.state_key):
                stopper.load_state_dict(state)

    def _ask(self, trainer: Trainer, module: Any, hook: str) -> None:
        span, logged = module.schedule.at(trainer.current_epoch), trainer.callback_metrics
        watched = [
            each.monitor
            for each in [*self.stoppers, *trainer.checkpoint_callbacks]
            if isinstance(each, EarlyStopping | ModelCheckpoint) and each.monitor
        ]
        present = {key for key in watched if key in logged and logged[key] is not NOT_LOGGED}
        self._logged |= present
        # By the last stage, a key that has never had a value is a mistake for Lightning to name.
        is_last = span.epochs.stop == module.schedule.epochs
        excused = {key for key in watched if key in self._logged or not is_last} - present
        logged.update(dict.fromkeys(excused, NOT_LOGGED))

        others_stop, trainer.should_stop = trainer.should_stop, False
        for stopper in self.stoppers:
            if stopper.monitor not in excused:
                getattr(stopper, hook)(trainer, module)
        stops, trainer.should_stop = trainer.should_stop, others_stop
        if stops or self.waited >= (span.stage.patience or math.inf):
            module.schedule.stopped_early[span.name] = trainer.current_epoch + 1 - span.epochs.start
            limit_epochs(trainer, module)


# ModelCheckpoint takes it for the worst of all values.
NOT_LOGGED = torch.tensor(math.nan)
