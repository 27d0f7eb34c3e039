"""Training stages as data, and which of them an epoch belongs to."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from torch.optim import lr_scheduler

from ..models.components import Component, Recipe
from ..support.errors import InputError, unknown_choice

WARM_UP_SHARE = 0.1
RISING_SHARE, FALLING_SHARE = 0.03, 0.6
SCHEDULES = ("constant", "cosine", "trapezoid")


@dataclass
class Stage:
    """A stretch of training.

    Args:
        epochs: Its length. 0 drops it.
        lr: Its learning rate.
        train: The parts that learn, or null for all. The others are frozen.
        losses: The weight of each loss, or null for the model's own. 0 drops one.
        schedule: `constant`; `cosine`, which rises to `lr` over the first tenth of the stage and
            then falls to 0; `trapezoid`, which rises sooner, stays, and falls in a line; or any
            of torch's schedulers.
        views: How many random views of each shape a step sees, or null for the model's own.
        patience: Ends the stage after this many validations without a better score.
        part_lr: The learning rates of parts that have their own. 0 freezes one.
        interval: How often a torch scheduler steps.
    """

    epochs: int
    lr: float
    train: list[str] | None = None
    losses: dict[str, float] | None = None
    schedule: Component = "constant"
    views: int | None = None
    patience: int | None = None
    part_lr: dict[str, float] | None = None
    interval: Literal["epoch", "step"] = "epoch"

    @classmethod
    def of(cls, name: str, given: Any, lr: float | None = None) -> "Stage":
        """Checks plain settings. `lr` replaces theirs."""
        try:
            stage = cls(**given | ({} if lr is None else {"lr": lr}))
        except TypeError as error:
            raise InputError(f"Stage '{name}' has wrong settings: {error}") from error
        numbers = vars(stage) | {"part_lr": min((stage.part_lr or {}).values(), default=0)}
        for key, least in {"epochs": 0, "lr": 0, "views": 1, "patience": 1, "part_lr": 0}.items():
            if numbers[key] is not None and not numbers[key] >= least:
                raise InputError(f"Stage '{name}' has {key} {numbers[key]}; use {least} or more.")
        stage.scheduler  # noqa: B018
        return stage

    @cached_property
    def scheduler(self) -> Recipe | None:
        if self.schedule in SCHEDULES:
            return None
        if isinstance(self.schedule, str) and self.schedule.islower():
            raise unknown_choice("schedule", self.schedule, SCHEDULES)
        known = {name: getattr(lr_scheduler, name) for name in lr_scheduler.__all__}
        return Recipe.of(self.schedule, "schedule", known, lr_scheduler.LRScheduler)

    def lr_at(self, done: float, peak: float | None = None) -> float:
        """The learning rate once the share `done` of the stage has passed."""
        lr = self.lr if peak is None else peak
        if self.schedule == "trapezoid":
            return lr * min(done / RISING_SHARE, 1, (1 - done) / FALLING_SHARE)
        if self.schedule != "cosine":
            return lr
        if done < WARM_UP_SHARE:
            return lr * done / WARM_UP_SHARE
        return lr * (1 + math.cos(math.pi * (done - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2


@dataclass(frozen=True)
class Span:
    """A stage with its place in the run. `number` counts from 1, dropped stages included."""

    number: int
    name: str
    stage: Stage
    epochs: range


@dataclass
class Schedule:
    """The stages of a run, by name and in order.

    Attributes:
        stopped_early: The true length of each stage that ended early or was taken from another run.
    """

    stages: dict[str, Stage]
    stopped_early: dict[str, int] = field(default_factory=dict)

    @property
    def spans(self) -> list[Span]:
        spans, start = [], 0
        for number, (name, stage) in enumerate(self.stages.items(), 1):
            stop = start + self.stopped_early.get(name, stage.epochs)
            spans.append(Span(number, name, stage, range(start, stop)))
            start = stop
        return spans

    @property
    def epochs(self) -> int:
        return self.spans[-1].epochs.stop

    def at(self, epoch: int) -> Span:
        """The stage of an epoch. Past the end, it is the last one that ran."""
        running = [span for span in self.spans if span.epochs]
        if not running:
            raise InputError("No stage has any epochs left to train. Add one to model.stages.")
        return next((span for span in running if epoch in span.epochs), running[-1])

    def lengthen(self, epochs: int) -> None:
        """Stretches the last stage, if all together have fewer epochs."""
        if epochs > self.epochs:
            last = self.at(epochs)
            last.stage.epochs = epochs - last.epochs.start

    def names(self, epochs: int) -> list[str]:
        """The stage of each of the first so many epochs."""
        return [self.at(epoch).name for epoch in range(epochs)]

    def finished(self, epochs: int) -> list[str]:
        """The stages that are complete after so many epochs."""
        return [
            span.name for span in self.spans if span.stage.epochs and span.epochs.stop <= epochs
        ]
