"""One optimizer for all stages. It passes over frozen parts, whose gradients stay None."""

from typing import Any, Literal

import torch
from lightning import LightningModule

OptimizerName = Literal["sgd", "adamw"]


def make_optimizer(module: LightningModule) -> torch.optim.Optimizer:
    weights = [each for each in module.parameters() if each.ndim > 1]
    # Biases, norms and LMPF's weights.
    undecayed = [each for each in module.parameters() if each.ndim <= 1]
    first, second = group_settings(module)
    groups = [{"params": weights, **first}, {"params": undecayed, **second}]
    kind = torch.optim.SGD if module.hparams["optimizer"] == "sgd" else torch.optim.AdamW
    return kind(groups, fused=first["fused"])


def group_settings(module: LightningModule) -> list[dict[str, Any]]:
    """The settings of the two parameter groups, apart from the rate, which the stages set."""
    trainer, momentum = module.trainer, module.hparams["momentum"]
    sgd = module.hparams["optimizer"] == "sgd"
    fused = (
        trainer.strategy.root_device.type in ("cpu", "cuda")
        # Lightning cannot clip the gradients of a fused optimizer under mixed precision.
        and not trainer.gradient_clip_val
        # Fused SGD's momentum stays uninitialised if fp16's scaler skips its first step.
        and not (sgd and trainer.precision == "16-mixed")
    )
    shared = {"fused": fused} | ({"momentum": momentum} if sgd else {"betas": (momentum, 0.999)})
    return [shared | {"weight_decay": decay} for decay in (module.hparams["weight_decay"], 0.0)]
