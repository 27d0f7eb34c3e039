"""Training stages as data, and which of them an epoch belongs to."""

import math
from dataclasses import dataclass, field
from typing import Literal

from ..support.errors import InputError

WARM_UP_SHARE = 0.1


@dataclass
class Stage:
    """A stretch of training.

    Args:
        epochs: Its length. 0 drops it.
        lr: Its learning rate.
        train: The parts that learn, or null for all. The others are frozen.
        losses: The weight of each loss, or null for the task's own. 0 drops one.
        schedule: `cosine` rises to `lr` over the first tenth of the stage, then falls to 0.
        views: How many random views of each shape a step sees, or null for the task's own.
        patience: Ends the stage after this many validations without a better score.
    """

    epochs: int
    lr: float
    train: list[str] | None = None
    losses: dict[str, float] | None = None
    schedule: Literal["constant", "cosine"] = "constant"
    views: int | None = None
    patience: int | None = None

    def check(self, name: str) -> None:
        least = {"epochs": 0, "lr": 0, "views": 1, "patience": 1}
        for key, bound in least.items():
            if (value := getattr(self, key)) is not None and not value >= bound:
                raise InputError(f"Stage '{name}' has {key} {value}; use {bound} or more.")

    def rate(self, done: float) -> float:
        """The learning rate once the share `done` of the stage has passed."""
        if self.schedule == "constant":
            return self.lr
        if done < WARM_UP_SHARE:
            return self.lr * done / WARM_UP_SHARE
        return self.lr * (1 + math.cos(math.pi * (done - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2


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
        cuts: The true length of each stage that ended early or was taken from another run.
    """

    stages: dict[str, Stage]
    cuts: dict[str, int] = field(default_factory=dict)

    @property
    def spans(self) -> list[Span]:
        spans, start = [], 0
        for number, (name, stage) in enumerate(self.stages.items(), 1):
            stop = start + self.cuts.get(name, stage.epochs)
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

    def names(self, epochs: int) -> list[str]:
        """The stage of each of the first so many epochs."""
        return [self.at(epoch).name for epoch in range(epochs)]

    def finished(self, epochs: int) -> list[str]:
        """The stages that are complete after so many epochs."""
        return [
            span.name for span in self.spans if span.stage.epochs and span.epochs.stop <= epochs
        ]
