"""A task's weights: when its networks are built, where they start, and checkpoints."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from timm.layers import BatchNormAct2d
from torch import nn

from ..callbacks.task import data_of
from ..models import Backbone
from ..models.batch import DataSpec
from ..support.errors import InputError
from .checkpoint import ENTRY, FORMAT_VERSION, Saved, check_weights, read_checkpoint
from .continuing import check_resumable, check_unseen, complete_saved_epoch
from .optimizer import group_settings
from .staged import StagedModule


class TaskModule(StagedModule):
    """A task whose networks are built once it meets data or a checkpoint.

    Among its hyperparameters are `pretrained` and `start_from`.
    """

    FIXED_BY_DATA: ClassVar[tuple[str, ...]]  # The fields of DataSpec that the weights depend on.

    spec: DataSpec

    def __init__(self) -> None:
        super().__init__()
        self.learned_from = torch.empty(0, dtype=torch.int64)
        self.least_epochs = 0  # The last stage stretches, if the stages together have fewer.
        self.run_settings: dict[str, Any] = {}
        self._has_starting_weights = False

    def build(self, spec: DataSpec) -> None:
        """Creates the networks."""
        raise NotImplementedError

    def networks(self) -> list[nn.Module]:
        """The modules that are worth compiling."""
        raise NotImplementedError

    def check_usable(self) -> None:
        """Raises an InputError if too few parts have trained for the task."""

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
        # A model of several tasks serves as any of them.
        kind = next((each for each in cls.__subclasses__() if each.__name__ == saved.task), cls)
        kind._check_task(saved)
        return kind.from_saved(replace(saved, arguments=saved.arguments | arguments))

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
        taken_over = {network for name in self.trained for network in self.parts[name].modules()}
        for network in self.modules():
            if pretrained and isinstance(network, Backbone) and network not in taken_over:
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
        # A user's subclass takes the checkpoints of our task, but one with other parts does not.
        alike = [base for base in cls.__mro__ if getattr(base, "PARTS", None) == cls.PARTS]
        if saved.task not in (base.__name__ for base in alike):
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
