"""What all tasks share in training and evaluation: stages, the optimizer, and reporting."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any, ClassVar

import torch
from lightning import Callback, LightningModule
from torch import Tensor, nn

from ..callbacks import Stages, TrainingLog
from ..callbacks.schedule import Schedule, Stage
from ..callbacks.task import data_of
from ..datamodules.records import Split
from ..models.backbone import check_backbone
from ..models.batch import Batch, Needs
from ..support.errors import InputError, unknown_choice
from .optimizer import make_optimizer

SHARES = ("momentum", "dropout", "label_smoothing")
SIZES = ("encoder_width", "decoder_width", "code_size", "fused_views")


class StagedModule(LightningModule):
    """A module that trains in stages.

    A subclass saves its arguments as hyperparameters, then calls `plan`. Among them are
    `backbone`, `optimizer`, `momentum`, `weight_decay` and `compile`.
    """

    PARTS: ClassVar[dict[str, str]]  # Each part's name, and its path in the module.
    LOSSES: ClassVar[dict[str, float]]  # Each loss, and its weight where a stage names none.

    all_needs: Needs
    hparams: Any

    def __init__(self) -> None:
        super().__init__()
        self.trained: set[str] = set()
        self.results: dict[str, float] = {}

    @property
    def headlines(self) -> list[str]:
        """The figures whose mean judges a validation now."""
        raise NotImplementedError

    def needs(self, training: bool) -> Needs:
        """What batches must hold now."""
        raise NotImplementedError

    def losses(self, batch: Batch, stage: Stage) -> dict[str, Tensor]:
        """The losses that `stage` weighs, unweighted."""
        raise NotImplementedError

    def start_scoring(self, testing: bool) -> None:
        """Makes the metrics of a validation or a test."""
        raise NotImplementedError

    def score(self, batch: Batch) -> None:
        """Adds a batch to them."""
        raise NotImplementedError

    def figures(self, testing: bool) -> dict[str, Tensor]:
        """Their figures."""
        raise NotImplementedError

    # Stages

    def plan(self, stages: Mapping[str, Stage | dict[str, Any]]) -> None:
        """Checks the stages, fills in their defaults and keeps them as plain data."""
        check_backbone(self.hparams.backbone)
        for key, value in self.hparams.items():
            if key in SHARES and not 0 <= value < 1:
                raise InputError(f"model.{key} is {value}; use 0 or more, and below 1.")
            if (key in SIZES and value is not None and value < 1) or (
                key == "weight_decay" and value < 0
            ):
                raise InputError(f"model.{key} is {value}; use a positive number.")
        if not stages:
            raise InputError("model.stages is empty. Give at least one stage.")
        planned = {}
        for name, given in stages.items():
            stage = Stage(**given) if isinstance(given, dict) else given
            stage.check(name)
            train, losses = stage.train or list(self.PARTS), stage.losses or self.LOSSES
            for kind, used, known in ("part", train, self.PARTS), ("loss", losses, self.LOSSES):
                if unknown := set(used) - set(known):
                    raise unknown_choice(f"{kind} in stage '{name}':", min(unknown), known)
            losses = {loss: float(weight) for loss, weight in losses.items() if weight}
            if not losses:
                raise InputError(f"Stage '{name}' weighs every loss 0. To drop it, give 0 epochs.")
            planned[name] = replace(stage, train=train, losses=losses)
        self.schedule = Schedule(planned)
        self.hparams.stages = {name: asdict(stage) for name, stage in planned.items()}

    @property
    def parts(self) -> dict[str, nn.Module]:
        return {name: self.get_submodule(path) for name, path in self.PARTS.items()}

    @property
    def stage(self) -> Stage:
        return self.schedule.at(self.current_epoch).stage

    def configure_callbacks(self) -> list[Callback]:
        present = {type(callback) for callback in self.trainer.callbacks}  # type: ignore[attr-defined]
        return [kind() for kind in (Stages, TrainingLog) if kind not in present]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return make_optimizer(self)

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        if self.hparams.compile:
            # Or a frozen part's output, which awaits no gradient, would count as a finished step.
            torch.compiler.cudagraph_mark_step_begin()
        stage = self.stage
        self.trained.update(stage.train or ())
        losses = self.losses(batch, stage)
        # Eq. 8 of the 3DMGNet paper.
        weighted = [weight * losses[name] for name, weight in (stage.losses or {}).items()]
        named = {f"{name}_loss": loss.detach() for name, loss in losses.items()}
        return {"loss": torch.stack(weighted).sum(), **named}

    # Evaluation

    @property
    def monitor(self) -> str:
        return f"val/{self.headlines[0]}" if len(self.headlines) == 1 else "val/score"

    def on_validation_epoch_start(self) -> None:
        self.start_scoring(testing=False)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.score(batch)

    def on_validation_epoch_end(self) -> None:
        figures = self.figures(testing=False)
        if len(self.headlines) > 1 and figures:
            figures["score"] = torch.stack([figures[name].cpu() for name in self.headlines]).mean()
        self.report("val", figures)

    def on_test_epoch_start(self) -> None:
        self.start_scoring(testing=True)

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.score(batch)

    def on_test_epoch_end(self) -> None:
        self.report("test", self.figures(testing=True))

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """All but validation during a fit runs in float32, so that it agrees with inference."""
        mixed = self.trainer.state.fn == "fit" and torch.is_autocast_enabled(self.device.type)
        with torch.autocast(self.device.type, enabled=mixed):
            if not self.hparams.compile:
                yield
                return
            # Evaluation's uneven batches would each be compiled anew.
            with torch.compiler.set_stance("force_eager"):
                yield

    def pass_over(self, split: Split, needs: Needs) -> Iterator[Batch]:
        """This rank's share of a split, unaugmented and on the device."""
        data = data_of(self.trainer)
        for batch in data.loader(split, needs):
            yield data.on_after_batch_transfer(self.trainer.strategy.batch_to_device(batch), 0)

    def report(self, split: str, figures: Mapping[str, Tensor | float]) -> None:
        """Logs figures that every rank has computed alike. A fit leaves out the per-class ones."""
        fitting = self.trainer.state.fn == "fit"
        self.results = {
            f"{split}/{name}": float(value)
            for name, value in figures.items()
            if not (fitting and "/" in name)
        }
        self.log_dict(self.results, logger=False if fitting else None, sync_dist=True)
        if fitting and not self.trainer.sanity_checking:
            # Lightning's own step count gains one each time a run resumes.
            for logger in self.loggers:
                logger.log_metrics({"epoch": self.current_epoch, **self.results}, self.global_step)
