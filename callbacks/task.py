"""What the callbacks ask of a LightningModule, beyond what Lightning does."""

from collections.abc import Mapping
from typing import Protocol, cast

from lightning import LightningModule, Trainer
from torch import nn

from ..datamodules import ShapeData
from .schedule import Schedule


class Task(Protocol):
    """Attributes:
    schedule: Its stages.
    results: The figures of its latest validation or test, under the keys that it logged.
    """

    schedule: Schedule
    results: dict[str, float]

    @property
    def parts(self) -> Mapping[str, nn.Module]:
        """The networks that stages train or freeze, by name."""

    @property
    def monitor(self) -> str:
        """The key in `results` that judges a validation now. Higher is better."""

    @property
    def usable(self) -> bool:
        """Whether it has trained enough parts to do its task."""


def as_task(module: LightningModule) -> Task:
    return cast(Task, module)


def data_of(trainer: Trainer) -> ShapeData:
    return trainer.datamodule  # type: ignore[attr-defined]
