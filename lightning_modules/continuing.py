"""What must hold for a saved model to train on, or to be tested."""

from typing import Any

import torch
from torch import Tensor

from ..callbacks.schedule import Schedule, Stage
from ..datamodules import ShapeData
from ..datamodules.records import Split
from ..support.errors import InputError
from .checkpoint import Saved


def check_unseen(learned_from: Tensor, data: ShapeData, splits: list[Split]) -> None:
    """A drawn split moves when its seed or the folder's files change."""
    for split in splits:
        if count := int(torch.isin(data.fingerprints(split), learned_from).sum()):
            raise InputError(
                f"The model has trained on {count} of this data's {split} shapes, so its figures "
                "would be too good. Use the split settings and the files that it was trained with "
                "(its run's split.json lists them), or put new shapes in `test` folders."
            )


def check_resumable(saved: Saved, schedule: Schedule, optimizer: str) -> None:
    stages = {name: Stage(**stage) for name, stage in saved.arguments["stages"].items()}
    same_past = Schedule(stages, saved.cuts).names(saved.epochs) == schedule.names(saved.epochs)
    if not same_past or optimizer != saved.arguments["optimizer"]:
        raise InputError(
            "Resuming cannot change the optimizer, or the stages of epochs that have run. To train "
            "on from these weights in a new run, give the checkpoint as --model.start_from."
        )


def complete_saved_epoch(progress: dict[str, Any], epochs: int) -> None:
    """Lightning counts an epoch as complete only after the hook that saves it, and on resuming
    starts the loader before it catches up: the first batches would be the old stage's."""
    if progress["epoch_progress"]["current"]["completed"] < epochs:
        for counts in progress["epoch_progress"].values():
            counts["completed"] = counts["processed"]
        batches = progress["epoch_loop.batch_progress"]
        batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)
