"""ShapeModule: runs stages over a ShapeNetwork, and has its heads evaluated."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from lightning import Callback
from lightning.pytorch.utilities.parsing import collect_init_args
from torch import Tensor, nn

from ..callbacks import LearningRates, Stages, StageStopping, TrainingLog
from ..datamodules.records import Split
from ..models.backbone import unfuse_attention
from ..models.batch import Batch, DataSpec, Needs
from ..models.checkpoint import Saved, check_weights, read_whole
from ..models.network import ShapeNetwork
from ..support.classes import plain
from ..support.errors import InputError
from .continuing import Continuing
from .evaluation import Evaluation, evaluator_kinds
from .method import Method, needs_of
from .optimizer import make_optimizer
from .stages import Stage


class ShapeModule(Continuing):
    """Trains and evaluates the network that a preset's arguments describe.

    Attributes:
        evaluation: The running or the latest validation or test.
        results: Its metrics, under the keys that they were logged with.
    """

    LOSSES: ClassVar[dict[str, float]]  # The weights of a stage that names none.
    TRAINED_WITH: ClassVar[dict[str, str]] = {}

    evaluation: Evaluation

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        super().__init__()
        self.settings = plain(
            {k: v for k, v in arguments.items() if k not in ("self", "__class__")}
        )
        # Those of the outermost constructor, as a user's subclass may take others than its preset.
        self.hparams.update(collect_init_args(inspect.currentframe(), [], (ShapeModule,))[-1])  # type: ignore[arg-type]
        self.method = Method(self.settings, self.LOSSES, self.TRAINED_WITH)
        if isinstance(self.settings["optimizer"], dict):  # Any lr has gone to the stages.
            recipe = self.method.optimizer
            self.settings["optimizer"] = {"class_path": recipe.kind, "init_args": recipe.arguments}
        self.results: dict[str, float] = {}
        self.least_epochs = 0  # The last stage stretches, if the stages together have fewer.
        self._compiled: Any = None

    # The network

    def build(self, spec: DataSpec) -> Self:
        """Makes the network and the losses. A Trainer does that by itself, from its data."""
        self.network = self.build_network(spec)
        sizes = self.network.sizes | {"label_smoothing": self.settings.get("label_smoothing", 0)}
        used = {loss for stage in self.schedule.stages.values() for loss in stage.losses or ()}
        self.losses = nn.ModuleDict(
            {name: each.make(**sizes) for name, each in self.method.losses.items() if name in used}
        )
        return self

    def build_network(self, spec: DataSpec) -> ShapeNetwork:
        return ShapeNetwork(self.method.architecture, spec)

    @classmethod
    def load(
        cls,
        presets: Mapping[str, type],
        path: str | Path,
        map_location: Any = None,
        hparams_file: None = None,
        strict: bool | None = None,
        weights_only: bool | None = None,
        **changes: Any,
    ) -> Self:
        """Unlike Lightning's `load_from_checkpoint`, this imports and runs nothing from a file."""
        if hparams_file:
            raise InputError("hparams_file is not read. Give the settings as keyword arguments.")
        whole = read_whole(path)
        saved = Saved.of(whole)
        # A subclass takes its preset's checkpoints, and a model of both tasks serves as either.
        module = saved.module(presets, cls, **changes).build(saved.spec).restore(saved)
        if not isinstance(module, cls) and saved.task != "MultiTask":
            raise InputError(f"{path} holds a {saved.task}, where a {cls.__name__} is needed.")
        if strict is not False:
            check_weights(module, whole["state_dict"])
        module.load_state_dict(whole["state_dict"], strict=False)
        device = map_location if isinstance(map_location, str | int | torch.device) else "cpu"
        return module.to(device).eval()

    @property
    def spec(self) -> DataSpec:
        return self.network.spec

    @property
    def parts(self) -> dict[str, nn.Module]:
        return dict(self.network.named_children())

    def forward(self, images: Tensor) -> Any:
        """Images [B, V, C, S, S] in [0, 1] to the network's `outputs`, in their order."""
        return tuple(self.network(images).values())

    # What the data must give

    def needs(self, training: bool) -> Needs:
        """What batches must hold now."""
        if training:
            return needs_of(self.method.plan(self.stage), self.stage.views)
        if self.trainer.predicting:
            return needs_of(self.method.wiring.plan(self.network.outputs), None)
        return self.evaluation.needs

    @property
    def all_needs(self) -> Needs:
        """What the cache must hold for all stages and evaluations."""
        method, stages = self.method, self.schedule.stages.values()
        wanted = [name for stage in stages if stage.epochs for name in method.loss_inputs(stage)]
        wanted += [name for kind in evaluator_kinds(method) for name in kind.reads]
        wanted += [
            name for each in method.metrics.values() for name in method.inputs(each, "update")
        ]
        views = max(method.fused_views, *(stage.views or 1 for stage in stages))
        fitting = not hasattr(self, "network") or self.trainer.state.fn == "fit"
        return replace(needs_of(method.wiring.plan(wanted), None), views=views if fitting else None)

    # Training

    @property
    def stage(self) -> Stage:
        return self.schedule.at(self.current_epoch).stage

    @property
    def lr(self) -> float:
        """That of the current stage, for Lightning's learning rate finder to set."""
        return self.stage.lr

    @lr.setter
    def lr(self, lr: float) -> None:
        self.stage.lr = float(lr)

    def configure_callbacks(self) -> list[Callback]:
        """It is the first hook of a run, so other callbacks find the network built."""
        if not hasattr(self, "network"):
            self.build(self.data.spec)
        elif self.trainer.state.fn == "fit":
            self.check_spec(self.spec, self.data.spec)
            self.network.spec = self.data.spec
        else:
            self.data.adapt_to(self.spec)
            self.check_spec(self.spec, replace(self.data.spec, classes=self.spec.classes))
        present = self.trainer.callbacks  # type: ignore[attr-defined]
        kinds = Stages, LearningRates, StageStopping, TrainingLog
        # Lightning would add them last, where a user's callbacks see the stage a step late.
        present[:0] = [kind() for kind in kinds if not any(type(c) is kind for c in present)]
        return []

    def configure_optimizers(self) -> Any:
        return make_optimizer(self)

    def on_fit_start(self) -> None:
        self.start()
        self.schedule.lengthen(self.least_epochs)
        if self.trainer.precision == "bf16-mixed":
            unfuse_attention(self.network)
        if self.settings["compile"]:
            # CUDA graphs reuse their buffers, which accumulated gradients would still need.
            graphs = self.device.type == "cuda" and self.trainer.accumulate_grad_batches == 1
            mode = "reduce-overhead" if graphs else None
            self._compiled = torch.compile(self.network.run, mode=mode)

    def on_train_start(self) -> None:
        # The learning rate finder runs before `on_fit_start`, and without the callbacks.
        if not self._has_starting_weights:
            self.start()
        self.freeze_for_stage()

    def freeze_for_stage(self) -> None:
        """Lets only the current stage's parts learn."""
        learning = self.method.learning(self.stage)
        for name, part in self.parts.items():
            # Evaluation mode keeps a frozen part's BatchNorm statistics still.
            part.requires_grad_(name in learning).train(name in learning)

    def stage_losses(self, values: Mapping[str, Any]) -> dict[str, Tensor]:
        """Each of the stage's losses, and as `loss` their weighted sum (3DMGNet's eq. 8)."""
        weights, reads = self.stage.losses or {}, self.method.reads
        losses = {
            name: self.losses[name](*(values[key] for key in reads[name])) for name in weights
        }
        for name in (name for name, loss in losses.items() if loss.ndim):
            raise InputError(f"The loss '{name}' must give one number. Return its mean.")
        total = torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()
        return {f"{name}_loss": loss.detach() for name, loss in losses.items()} | {"loss": total}

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        if self._compiled:
            torch.compiler.cudagraph_mark_step_begin()
        stage, guide = self.stage, None
        self.network.trained |= self.method.learning(stage)
        if "camera" in (stage.losses or {}):
            cameras = batch["cameras"].flatten(0, 1)
            guide = cameras, cameras.new_full((), self.method.guidance(self.current_epoch))
        values = (self._compiled or self.network.run)(self.method.plan(stage), batch, guide=guide)
        watched = [part.logged() for part in self.parts.values() if hasattr(part, "logged")]  # type: ignore[operator]
        return self.stage_losses(values) | {k: v for each in watched for k, v in each.items()}

    # Evaluation

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """All but validation during a fit runs in float32, so that it agrees with inference."""
        mixed = self.trainer.state.fn == "fit" and torch.is_autocast_enabled(self.device.type)
        with torch.autocast(self.device.type, enabled=mixed):
            yield

    def on_validation_start(self) -> None:
        self._start_evaluation("val")

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.evaluation.update(batch, batch_idx)

    def on_validation_epoch_end(self) -> None:
        self._report()

    def on_test_start(self) -> None:
        self.network.check_usable()
        self._start_evaluation("test")

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.evaluation.update(batch, batch_idx)

    def on_test_epoch_end(self) -> None:
        self._report()

    def on_predict_start(self) -> None:
        self.network.check_usable()

    def predict_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> Any:
        with self.evaluating():
            return self.network(batch["images"])

    def _start_evaluation(self, split: Split) -> None:
        if self.trainer.state.fn != "fit":
            self.check_unseen(split)
        self.evaluation = Evaluation(self, split)

    def _report(self) -> None:
        """Logs metrics that every rank has computed alike. A fit leaves out the per-class ones."""
        fitting = self.trainer.state.fn == "fit"
        self.results = {
            f"{self.evaluation.split}/{name}": value
            for name, value in self.evaluation.compute().items()
            if not (fitting and "/" in name)
        }
        self.log_dict(self.results, logger=False if fitting else None, sync_dist=True)
        if fitting and not self.trainer.sanity_checking:
            # Lightning's own step count gains one each time a run resumes.
            for logger in self.loggers:
                logger.log_metrics({"epoch": self.current_epoch, **self.results}, self.global_step)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as weight averaging makes, needs nothing of the last evaluation."""
        state = super().__getstate__() | {"_compiled": None}
        return {key: value for key, value in state.items() if key != "evaluation"}
