"""The progress bar, and the line that each epoch leaves behind."""

import math
import time
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import ProgressBar
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ..support.progress import notice
from .training_log import TrainingLog


class StageProgressBar(ProgressBar):
    """Names the stage and each loss. Logs that are not terminals get only the epochs' lines."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: Progress | None = None
        self._epoch_start = time.perf_counter()
        self._validation = ""

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        self._epoch_start, self._validation = time.perf_counter(), ""
        self._open(_place(trainer), self.total_train_batches)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self._advance(_losses(trainer))

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if monitor := getattr(module.evaluation, "monitor", None):
            self._validation = f"  {monitor} {module.results.get(monitor, math.nan):.4f}"

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self._close()
        if self._enabled:
            seconds = time.perf_counter() - self._epoch_start
            notice(f"{_place(trainer)}  {_losses(trainer)}{self._validation}  ({seconds:.0f} s)")

    def on_test_start(self, trainer: Trainer, module: Any) -> None:
        self._open("testing", sum(trainer.num_test_batches))

    def on_predict_start(self, trainer: Trainer, module: Any) -> None:
        self._open("predicting", sum(trainer.num_predict_batches))

    def on_test_batch_end(self, *_: Any) -> None:
        self._advance()

    def on_predict_batch_end(self, *_: Any) -> None:
        self._advance()

    def on_test_end(self, *_: Any) -> None:
        self._close()

    def on_predict_end(self, *_: Any) -> None:
        self._close()

    def on_exception(self, *_: Any) -> None:
        self._close()

    def _open(self, description: str, total: float) -> None:
        console = Console(stderr=True)
        if not (self._enabled and console.is_terminal):
            return
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[losses]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
        )
        self._bar.add_task(description, total=total, losses="")
        self._bar.start()

    def _advance(self, losses: str = "") -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], advance=1, losses=losses)

    def _close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None


def _place(trainer: Any) -> str:
    schedule = trainer.lightning_module.schedule
    span = schedule.at(trainer.current_epoch)
    epoch = trainer.current_epoch - span.epochs.start + 1
    return f"stage {span.number} ({span.name}), epoch {epoch}/{span.stage.epochs}"


def _losses(trainer: Trainer) -> str:
    log = next(each for each in trainer.callbacks if isinstance(each, TrainingLog))  # type: ignore[attr-defined]
    return "  ".join(
        f"{name.removesuffix('_loss')} {value:.{4 if value < 1e4 else 6}g}"
        for name, value in log.means.items()
        if name != "loss" or len(log.means) == 1
    )
