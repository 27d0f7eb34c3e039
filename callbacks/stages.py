"""Runs a module's stages within one fit."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import StochasticWeightAveraging
from timm.layers import BatchNormAct2d
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from ..datamodules.sampler import run_seed
from ..support.errors import InputError


class Stages(Callback):
    """Freezes parts and ends the fit as the module's schedule says.

    All of that follows from the epoch alone, so a resumed run does what an unbroken one would.
    """

    def __init__(self) -> None:
        self._interval: int | None = None
        self._fused_norms = False
        self._reduced: list[bool] = []

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        if stage == "fit":
            self._interval = self._interval or trainer.check_val_every_n_epoch
            self._fused_norms = any(isinstance(each, BatchNormAct2d) for each in module.modules())
            self._reduced = []
            module.requires_grad_(True).train()

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        if self._fused_norms and any(isinstance(m, nn.SyncBatchNorm) for m in module.modules()):
            raise InputError(
                "sync_batchnorm would drop the activations inside the norm layers of "
                f"{module.network.backbone.name}. Turn it off, or choose another backbone."
            )
        warns = torch.is_deterministic_algorithms_warn_only_enabled()
        strict = torch.are_deterministic_algorithms_enabled() and not warns
        if module.network.architecture.lift and strict and module.device.type == "cuda":
            raise InputError(
                "On a GPU, PyTorch has no deterministic gradient for model.lift. "
                "Use --trainer.deterministic warn."
            )

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        limit_epochs(trainer, module)
        self._freeze(trainer, module)

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        epoch = trainer.current_epoch
        self._freeze(trainer, module)
        # However rarely it validates otherwise, a stage's last weights can become best.ckpt.
        is_last = epoch + 1 == module.schedule.at(epoch).epochs.stop
        trainer.check_val_every_n_epoch = 1 if is_last and self._interval else self._interval
        entropy = [run_seed(), epoch, trainer.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def _freeze(self, trainer: Trainer, module: Any) -> None:
        module.freeze_for_stage()
        learning = [each.requires_grad for each in module.parameters()]
        if not any(learning):
            name = module.schedule.at(trainer.current_epoch).name
            raise InputError(f"Stage '{name}' trains only parts with no weights. Add another.")
        if (
            isinstance(trainer.strategy.model, DistributedDataParallel)
            and learning != self._reduced
        ):
            _wrap_again(trainer.strategy, module)
        self._reduced = learning


def limit_epochs(trainer: Trainer, module: Any) -> None:
    # Stochastic weight averaging adds an epoch of its own, for BatchNorm's statistics.
    averages = any(isinstance(each, StochasticWeightAveraging) for each in trainer.callbacks)  # type: ignore[attr-defined]
    epochs = module.schedule.epochs
    if trainer.max_epochs is None or not 0 <= trainer.max_epochs <= epochs + averages:
        trainer.fit_loop.max_epochs = epochs


def _wrap_again(strategy: Any, module: nn.Module) -> None:
    """DDP reduces exactly the parameters that could learn when it wrapped the module."""
    old, strategy.model = strategy.model, module
    if old.find_unused_parameters:  # The user's own strategy, with any other settings of theirs.
        del old
        strategy.configure_ddp()
        return
    kept = "device_ids", "process_group", "gradient_as_bucket_view"
    settings = {name: getattr(old, name) for name in kept}
    if not old.broadcast_buffers:  # torch 2.14 warns when it is given.
        settings["broadcast_buffers"] = False
    del old
    # A part that learns may hold weights that a step does not use, such as the fusion's.
    strategy.model = DistributedDataParallel(module, find_unused_parameters=True, **settings)
