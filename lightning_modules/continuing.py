"""A module's weights over time: where they start, what is saved with them, and resuming."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningModule

from ..datamodules import ShapeData
from ..datamodules.records import Split
from ..models.batch import DataSpec, Needs
from ..models.checkpoint import Saved, below, check_weights, read_checkpoint
from ..models.migration import ENTRY, FORMAT_VERSION
from ..models.network import ShapeNetwork
from ..models.transfer import transfer
from ..support.classes import plain
from ..support.errors import InputError
from ..support.progress import notice
from .method import Method
from .optimizer import regrouped
from .stages import Schedule, Stage

# A part that starts from the data sees grids of at most so many voxels in all.
STARTING_VOXELS = 2500 * 32**3


class Continuing(LightningModule):
    """The half of ShapeModule that knows of checkpoints.

    Attributes:
        learned_from: The fingerprints of the shapes that it has trained on.
        run_settings: The rest of the config, where the command line runs it.
    """

    method: Method
    network: ShapeNetwork
    settings: dict[str, Any]

    def __init__(self) -> None:
        super().__init__()
        self.learned_from = torch.empty(0, dtype=torch.int64)
        self.run_settings: dict[str, Any] = {}
        self._has_starting_weights = False

    @property
    def schedule(self) -> Schedule:
        return self.method.schedule

    @property
    def data(self) -> ShapeData:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, ShapeData):
            raise InputError("Pass a shapelight DataModule to the Trainer as `datamodule`.")
        return data

    @property
    def sets_lr(self) -> bool:
        """Whether the stages decide the learning rate: not where the optimizer is the user's."""
        ours = getattr(self.configure_optimizers, "__module__", "").startswith(__package__)
        return ours and not self.trainer.lr_scheduler_configs

    @property
    def stopped_within_epoch(self) -> bool:
        """Whether the last epoch that Lightning counts was cut short, by max_steps or max_time."""
        loop: Any = self.trainer.fit_loop
        epochs, batches = loop.epoch_progress.current, loop.epoch_loop.batch_progress.current
        return epochs.processed == epochs.started and 0 < batches.completed < loop.max_batches

    @property
    def arguments(self) -> dict[str, Any]:
        """What would make this module again, as plain data."""
        arguments = {}
        for key, value in self.hparams.items():
            try:
                arguments[key] = plain(value)
            except InputError:
                continue  # An object that a subclass takes, and must be given again on loading.
        current = {"stages": self.schedule.stages, "optimizer": self.settings["optimizer"]}
        return arguments | {key: plain(current[key]) for key in current if key in arguments}

    def restore(self, saved: Saved) -> Self:
        """Takes over what a checkpoint knows beside its weights."""
        self.check_spec(saved.spec, self.network.spec)
        self.network.trained, self.schedule.stopped_early = set(saved.trained), dict(saved.cuts)
        self.learned_from = saved.learned_from.clone()
        self.network.least_confidence = saved.least_confidence
        # The learning rate finder saves a checkpoint before any have been loaded.
        self._has_starting_weights = len(saved.learned_from) > 0
        return self

    def start(self) -> None:
        """Loads the weights that a new run starts from, and notes what it is about to learn."""
        if not self._has_starting_weights:
            copied = self._take_over(self.settings["start_from"])
            if (pretrained := self.settings["pretrained"]) and "backbone" not in copied:
                file = None if pretrained is True else Path(pretrained).expanduser()
                self.network.backbone.load_pretrained(file)
            for name, part in self.network.named_children():
                if name not in copied and hasattr(part, "start_from_grids"):
                    self._start_from_grids(part)
            self._has_starting_weights = True
        self.check_unseen("val", "test")
        self.learned_from = torch.cat([self.learned_from, self.data.fingerprints("train")]).unique()

    def _start_from_grids(self, part: Any) -> None:
        count = len(self.data.shapes("train"))
        most = max(STARTING_VOXELS // self.data.spec.resolution**3, 1)
        rows = list(range(0, count, -(-count // most)))
        part.start_from_grids(self.data.fetch("train", rows, Needs(0, voxels=True))["voxels"])
        # Ranks may round differently, and DDP has compared their weights already.
        weights = {name: each.cpu() for name, each in part.state_dict().items()}
        part.load_state_dict(self.trainer.strategy.broadcast(weights))

    def check_unseen(self, *splits: Split) -> None:
        """A drawn split moves when its seed or the folder's files change."""
        for split in splits:
            self.data.check_unseen(split, self.learned_from)

    def check_spec(self, learned: DataSpec, given: DataSpec) -> None:
        fixed = {"backbone": "colour", "decoder": "resolution", "classifier": "classes"}
        for field in (fixed[part] for part in fixed if part in self.method.wiring.parts):
            if getattr(learned, field) != getattr(given, field):
                raise InputError(
                    f"The model was trained with {field} {getattr(learned, field)}, but this data "
                    f"has {getattr(given, field)}. Use data like the model's own, or fine-tune "
                    "with --model.start_from."
                )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        loop: Any = self.trainer.fit_loop
        epochs = loop.epoch_progress.current.processed - self.stopped_within_epoch
        kind = type(self)
        checkpoint["hyper_parameters"] = self.arguments
        checkpoint[ENTRY] = {
            "format_version": FORMAT_VERSION,
            "task": kind.__name__ if kind.__module__.startswith(__package__) else plain(kind),
            "architecture": asdict(self.network.architecture),
            "spec": asdict(self.network.spec),
            "optimizer": self.method.optimizer.kind.__name__,
            "stages": {name: stage.epochs for name, stage in self.schedule.stages.items()},
            "trained": sorted(self.network.trained),
            "finished": self.schedule.finished(epochs),
            "cuts": dict(self.schedule.stopped_early),
            "epochs": epochs,
            "learned_from": self.learned_from,
            "least_confidence": self.network.least_confidence,
            "run": self.run_settings,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = Saved.of(checkpoint)
        self.restore(saved)
        check_weights(self.network, saved.weights)
        if self.trainer.state.fn != "fit":
            # A test runs no losses, so theirs need not be the checkpoint's.
            own = {key: value for key, value in self.state_dict().items() if key.startswith("loss")}
            weights = below("network.", checkpoint["state_dict"])
            checkpoint["state_dict"] = own | {f"network.{key}": weights[key] for key in weights}
            return
        self._check_resumable(saved, checkpoint)
        _complete_saved_epoch(checkpoint["loops"]["fit_loop"], saved.epochs)
        # Each job gets the whole of its max_time.
        checkpoint.get("callbacks", {}).pop("Timer", None)
        if self.sets_lr:
            fresh = self.configure_optimizers().state_dict()  # type: ignore[union-attr]
            checkpoint["optimizer_states"] = [regrouped(checkpoint["optimizer_states"][0], fresh)]

    def _check_resumable(self, saved: Saved, checkpoint: dict[str, Any]) -> None:
        remedy = "To train on from these weights in a new run, give it as --model.start_from."
        if "optimizer_states" not in checkpoint:
            raise InputError(f"The checkpoint has weights only, so it cannot resume. {remedy}")
        past = Schedule({name: Stage(each, 0) for name, each in saved.stages.items()}, saved.cuts)
        same_past = past.names(saved.epochs) == self.schedule.names(saved.epochs)
        if not same_past or saved.optimizer != self.method.optimizer.kind.__name__:
            raise InputError(
                "Resuming a checkpoint cannot change the optimizer, or the stages of epochs that "
                f"have run. {remedy}"
            )

    def _take_over(self, path: str | None) -> set[str]:
        """Copies what another run trained, and skips the stages that need not run again."""
        if not path:
            return set()
        saved = read_checkpoint(path)
        with torch.no_grad():
            done = transfer(saved, self.network)
        self.network.trained = done.whole & set(saved.trained)
        self.learned_from = saved.learned_from.clone()
        stages = {name: stage for name, stage in self.schedule.stages.items() if stage.epochs}
        skipped = [
            name
            for name, stage in stages.items()
            if name in saved.finished and self.method.learning(stage) <= done.whole
        ]
        if skipped and len(skipped) < len(stages):
            self.schedule.stopped_early = dict.fromkeys(skipped, 0)
            done.lines.append(f"stages skipped as finished: {', '.join(skipped)}")
        if self.trainer.is_global_zero:
            notice("\n  ".join([f"Starting from {path}:", *done.lines]))
        return done.whole | done.partial


def _complete_saved_epoch(progress: dict[str, Any], epochs: int) -> None:
    """Lightning counts an epoch as complete only after the hook that saves it, and on resuming
    starts the loader before it catches up: the first batches would be the old stage's."""
    if progress["epoch_progress"]["current"]["completed"] < epochs:
        for counts in progress["epoch_progress"].values():
            counts["completed"] = counts["processed"]
        batches = progress["epoch_loop.batch_progress"]
        batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)
