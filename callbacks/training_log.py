"""Logs the training losses, and stops a run whose loss is not finite."""

import math
import time
from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from ..support.errors import InputError


def diverged(trainer: Any, what: str) -> InputError:
    span = trainer.lightning_module.schedule.at(trainer.current_epoch)
    return InputError(
        f"Training stopped: {what} is not finite in stage {span.number} ({span.name}), epoch "
        f"{trainer.current_epoch + 1}. The saved checkpoints are from before that. "
        f"Lower --model.stages.{span.name}.lr, or use --trainer.precision 32-true."
    )


class TrainingLog(Callback):
    """Logs the means of what `training_step` returns, with the stage, lr and throughput.

    The values stay on the device between reports, so a step never waits for the host.

    Attributes:
        means: The means over the epoch, up to the latest report.
    """

    def __init__(self) -> None:
        self.means: dict[str, float] = {}
        self._steps: list[Tensor] = []
        self._shapes = 0
        self._since = time.perf_counter()

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        self.means, self._steps, self._shapes = {}, [], 0
        self._since = time.perf_counter()

    def on_train_batch_end(
        self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        values = {name: value.detach() for name, value in outputs.items() if _is_number(value)}
        if not values:
            return
        # Lightning hands the total back divided among the accumulated batches.
        values["loss"] = values.pop("loss") * trainer.accumulate_grad_batches
        self._steps.append(torch.stack([value.float() for value in values.values()]))
        self._shapes += len(batch["index"]) * trainer.world_size
        due = trainer.log_every_n_steps and batch_idx % trainer.log_every_n_steps == 0  # type: ignore[attr-defined]
        if due or trainer.is_last_batch or batch_idx + 1 == trainer.num_training_batches:
            means = trainer.strategy.reduce(torch.stack(self._steps).mean(0))
            latest = dict(zip(values, means.tolist(), strict=True))
            share = len(self._steps) / (batch_idx + 1)
            for name, value in latest.items():
                self.means[name] = (1 - share) * self.means.get(name, 0.0) + share * value
            self._report(trainer, module, latest)

    def _report(self, trainer: Trainer, module: Any, latest: dict[str, float]) -> None:
        for name, value in latest.items():
            if not math.isfinite(value):
                raise diverged(trainer, f"the {name.replace('_', ' ')}")
        span = module.schedule.at(trainer.current_epoch)
        now = time.perf_counter()
        groups = trainer.optimizers[0].param_groups
        lrs = {each.get("part", "model"): float(each["lr"]) for each in reversed(groups)}
        row = {
            "epoch": trainer.current_epoch,
            "stage": span.number,
            **{f"{span.name}/{f'{part}_lr'.removeprefix('model_')}": lrs[part] for part in lrs},
            **{f"{span.name}/{name}": value for name, value in latest.items()},
            "shapes_per_second": self._shapes / (now - self._since),
        }
        # For stock callbacks to watch.
        means = {f"{span.name}/{name}": torch.tensor(value) for name, value in self.means.items()}
        trainer.callback_metrics.update(means)
        for logger in trainer.loggers:
            logger.log_metrics(row, step=trainer.global_step)
        self._steps, self._shapes, self._since = [], 0, now


def _is_number(value: object) -> bool:
    return isinstance(value, Tensor) and value.ndim == 0
