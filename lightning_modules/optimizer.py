"""One optimizer for all stages. It passes over frozen parts, whose gradients stay None."""

from typing import Any, Literal

import torch
from lightning import LightningModule
from timm.optim import Muon

OptimizerName = Literal["sgd", "adamw", "muon"]


def make_optimizer(module: LightningModule) -> torch.optim.Optimizer:
    name, settings = module.hparams["optimizer"], group_settings(module)
    weights = [each for each in module.parameters() if each.ndim > 1]
    # Biases, norms and LMPF's weights.
    undecayed = [each for each in module.parameters() if each.ndim <= 1]
    if name == "muon":
        matrices = [each for each in weights if each.ndim == 2]
        kernels = [each for each in weights if each.ndim > 2]
        return Muon(_groups([matrices, undecayed, kernels], settings))
    kind = torch.optim.SGD if name == "sgd" else torch.optim.AdamW
    return kind(_groups([weights, undecayed], settings), fused=settings[0]["fused"])


def group_settings(module: LightningModule) -> list[dict[str, Any]]:
    """The settings of the parameter groups, apart from the rate, which the stages set."""
    trainer, momentum = module.trainer, module.hparams["momentum"]
    decays = [{"weight_decay": decay} for decay in (module.hparams["weight_decay"], 0.0)]
    if module.hparams["optimizer"] == "muon":
        # Muon takes the convolutions. On the wide linear layers it would cost a fifth of a step.
        adamw = {"use_fallback": True, "betas": (momentum, 0.95)}
        return [*(adamw | decay for decay in decays), {"momentum": momentum} | decays[0]]
    sgd = module.hparams["optimizer"] == "sgd"
    fused = (
        trainer.strategy.root_device.type in ("cpu", "cuda")
        # Lightning cannot clip the gradients of a fused optimizer under mixed precision.
        and not trainer.gradient_clip_val
        # Fused SGD's momentum stays uninitialised if fp16's scaler skips its first step.
        and not (sgd and trainer.precision == "16-mixed")
    )
    shared = {"fused": fused} | ({"momentum": momentum} if sgd else {"betas": (momentum, 0.999)})
    return [shared | decay for decay in decays]


def _groups(parameters: list[list[Any]], settings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"params": each, **own} for each, own in zip(parameters, settings, strict=True)]
