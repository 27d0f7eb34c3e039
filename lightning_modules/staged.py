"""What both tasks share: stages, the optimizer, where weights start, and checkpoints."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from lightning import Callback, LightningModule
from timm.layers import BatchNormAct2d
from torch import Tensor, nn

from ..callbacks import Stages, TrainingLog
from ..callbacks.schedule import Schedule, Stage
from ..callbacks.task import data_of
from ..datamodules.batch import Batch, DataSpec, Needs
from ..datamodules.records import Split
from ..models import Backbone
from ..models.backbone import check_backbone
from ..support.errors import InputError, unknown_choice
from .checkpoint import ENTRY, FORMAT_VERSION, Saved, check_weights, read_checkpoint
from .continuing import check_resumable, check_unseen, complete_saved_epoch
from .optimizer import group_settings, make_optimizer

SHARES = ("momentum", "dropout", "label_smoothing")
SIZES = ("encoder_width", "decoder_width", "code_size")


class StagedModule(LightningModule):
    """A task that trains in stages. Its networks are built once it meets data or a checkpoint.

    A subclass saves its arguments as hyperparameters, then calls `plan`. Among them are
    `backbone`, `pretrained`, `start_from`, `optimizer`, `momentum`, `weight_decay` and `compile`.
    """

    PARTS: ClassVar[dict[str, str]]  # Each part's name, and its path in the module.
    LOSSES: ClassVar[dict[str, float]]  # Each loss, and its weight where a stage names none.
    FIXED_BY_DATA: ClassVar[tuple[str, ...]]  # The fields of DataSpec that the weights depend on.

    all_needs: Needs
    spec: DataSpec
    hparams: Any

    def __init__(self) -> None:
        super().__init__()
        self.trained: set[str] = set()
        self.learned_from = torch.empty(0, dtype=torch.int64)
        self.least_epochs = 0  # The last stage stretches, if the stages together have fewer.
        self.results: dict[str, float] = {}
        self.run_settings: dict[str, Any] = {}
        self._has_starting_weights = False

    def build(self, spec: DataSpec) -> None:
        """Creates the networks."""
        raise NotImplementedError

    def losses(self, batch: Batch, stage: Stage) -> dict[str, Tensor]:
        """The losses that `stage` weighs, unweighted."""
        raise NotImplementedError

    def networks(self) -> list[nn.Module]:
        """The modules that are worth compiling."""
        return list(self.parts.values())

    def needs(self, training: bool) -> Needs:
        """What batches must hold now."""
        raise NotImplementedError

    # Stages

    def plan(self, stages: Mapping[str, Stage | dict[str, Any]]) -> None:
        """Checks the stages, fills in their defaults and keeps them as plain data."""
        check_backbone(self.hparams.backbone)
        for key, value in self.hparams.items():
            if key in SHARES and not 0 <= value < 1:
                raise InputError(f"model.{key} is {value}; use 0 or more, and below 1.")
            if (key in SIZES and value < 1) or (key == "weight_decay" and value < 0):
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

    # Weights

    def setup(self, stage: str) -> None:
        spec = getattr(data_of(self.trainer), "spec", None)
        if spec is None:
            raise InputError("Pass a shapelight DataModule to the Trainer as `datamodule`.")
        if hasattr(self, "spec"):
            self._check_spec(self.spec, spec)
        else:
            self.build(spec)
        self.spec = spec
        fused_norms = any(isinstance(layer, BatchNormAct2d) for layer in self.modules())
        if fused_norms and getattr(self.trainer.strategy, "_layer_sync", None):
            raise InputError(
                f"sync_batchnorm would drop the activations inside {self.hparams.backbone}'s norm "
                "layers. Turn it off, or choose another backbone."
            )

    def on_fit_start(self) -> None:
        if not self._has_starting_weights:
            self._load_starting_weights()
        data = data_of(self.trainer)
        check_unseen(self.learned_from, data, ["val", "test"])
        self.learned_from = torch.cat([self.learned_from, data.fingerprints("train")]).unique()
        if self.least_epochs > self.schedule.epochs:
            last = self.schedule.at(self.least_epochs)
            last.stage.epochs = self.least_epochs - last.epochs.start
            self.hparams.stages[last.name]["epochs"] = last.stage.epochs
        if self.hparams.compile:
            for network in self.networks():
                network.compile(mode="reduce-overhead" if self.device.type == "cuda" else None)

    def on_validation_start(self) -> None:
        if self.trainer.state.fn == "validate":
            check_unseen(self.learned_from, data_of(self.trainer), ["val"])

    def on_test_start(self) -> None:
        check_unseen(self.learned_from, data_of(self.trainer), ["test"])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        progress = checkpoint["loops"]["fit_loop"]
        epochs = progress["epoch_progress"]["current"]["processed"]
        checkpoint["hyper_parameters"] = dict(self.hparams)
        checkpoint[ENTRY] = {
            "format_version": FORMAT_VERSION,
            "task": type(self).__name__,
            "spec": asdict(self.spec),
            "trained": sorted(self.trained),
            "finished": self.schedule.finished(epochs),
            "cuts": dict(self.schedule.cuts),
            "epochs": epochs,
            "learned_from": self.learned_from,
            "run": self.run_settings,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = Saved.of(checkpoint)
        self._restore(saved)
        if self.trainer.state.fn == "fit":
            check_resumable(saved, self.schedule, self.hparams.optimizer)
            complete_saved_epoch(checkpoint["loops"]["fit_loop"], saved.epochs)
            # What the user has typed beats what the optimizer's state holds.
            groups = checkpoint["optimizer_states"][0]["param_groups"]
            for group, settings in zip(groups, group_settings(self), strict=True):
                group.update(settings)

    @classmethod
    def unbuilt(cls, saved: Saved) -> Self:
        """A module with a checkpoint's arguments, and no networks yet."""
        try:
            return cls(**saved.arguments)
        except (TypeError, AttributeError) as error:
            raise InputError(f"The checkpoint has settings that are not ours: {error}") from error

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        """The model of a checkpoint, on the CPU and ready for inference."""
        module = cls.unbuilt(saved)
        module.build(saved.spec)
        module.spec = saved.spec
        module._restore(saved)
        module.load_state_dict(saved.weights)
        return module.eval()

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: str | Path, **arguments: Any) -> Self:  # type: ignore[override]
        """Unlike Lightning's, this imports nothing that the checkpoint names."""
        saved = read_checkpoint(checkpoint_path)
        cls._check_task(saved)
        return cls.from_saved(replace(saved, arguments=saved.arguments | arguments))

    def _restore(self, saved: Saved) -> None:
        self._check_task(saved)
        self._check_spec(saved.spec, self.spec)
        check_weights(self, saved.weights)
        self.trained, self.schedule.cuts = set(saved.trained), dict(saved.cuts)
        self.learned_from = saved.learned_from.clone()
        self._has_starting_weights = True

    def _load_starting_weights(self) -> None:
        if self.hparams.start_from:
            self._take_over(read_checkpoint(self.hparams.start_from))
        pretrained = self.hparams.pretrained
        for name, part in self.parts.items():
            for network in part.modules():
                if pretrained and isinstance(network, Backbone) and name not in self.trained:
                    file = None if pretrained is True else Path(pretrained).expanduser()
                    network.load_pretrained(file)
        self._has_starting_weights = True

    def _take_over(self, saved: Saved) -> None:
        """Copies the parts that another run trained, and skips the stages that it finished."""
        self._check_task(saved)
        for name in saved.trained:
            prefix = f"{self.PARTS[name]}."
            weights = {
                key.removeprefix(prefix): value
                for key, value in saved.weights.items()
                if key.startswith(prefix)
            }
            check_weights(self.parts[name], weights)
            self.parts[name].load_state_dict(weights)
        self.trained, self.learned_from = set(saved.trained), saved.learned_from.clone()
        self.schedule.cuts = dict.fromkeys(saved.finished, 0)

    @classmethod
    def _check_task(cls, saved: Saved) -> None:
        if saved.task not in (base.__name__ for base in cls.__mro__):
            raise InputError(
                f"The checkpoint holds a {saved.task}, where a {cls.__name__} is needed."
            )

    def _check_spec(self, learned: DataSpec, given: DataSpec) -> None:
        for field in self.FIXED_BY_DATA:
            if getattr(learned, field) != getattr(given, field):
                raise InputError(
                    f"The model was trained with {field} {getattr(learned, field)}, but this data "
                    f"has {getattr(given, field)}. Use data like the model's own."
                )
