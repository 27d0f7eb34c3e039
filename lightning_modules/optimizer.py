"""One optimizer for all stages. It passes over frozen parts, whose gradients stay None."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from lightning import Trainer
from timm.optim import Muon
from torch import optim
from torch.optim import SGD, AdamW, Optimizer

from ..models.components import Component, Recipe

OPTIMIZERS: dict[str, type] = {"sgd": SGD, "adamw": AdamW, "muon": Muon}
# On resuming, these come from the settings of today and not from the saved state.
RENEWED = ("params", "param_names", "weight_decay", "momentum", "betas", "fused")


def optimizer_recipe(component: Component) -> tuple[Recipe, float | None]:
    """The optimizer without a learning rate, and the one that it was given, for the stages."""
    known = OPTIMIZERS | {kind.__name__: kind for kind in vars(optim).values() if _is_torchs(kind)}
    recipe = Recipe.of(component, "optimizer", known, Optimizer)
    others = {key: value for key, value in recipe.arguments.items() if key != "lr"}
    return replace(recipe, arguments=others), recipe.arguments.get("lr")


def _is_torchs(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Optimizer) and kind is not Optimizer


def make_optimizer(module: Any) -> Optimizer:
    """Parameters share a group unless their learning rates or settings may differ."""
    method, settings = module.method, module.settings
    recipe, stages = method.optimizer, method.schedule.stages.values()
    decay = recipe.arguments.get("weight_decay", settings["weight_decay"])
    if recipe.kind is optim.LBFGS:  # It has no decay, and cannot flatten channels-last gradients.
        decay = 0.0
        for parameter in module.parameters():
            parameter.data = parameter.data.contiguous()
    groups = defaultdict(list)
    for name, parameter in module.named_parameters():
        part = name.split(".")[1]
        has_own_lr = any(method.own_lr(stage, part) is not None for stage in stages)
        # Muon takes the convolutions. On the wide linear layers it would cost a fifth of a step.
        kind = "kernels" if recipe.kind is Muon and parameter.ndim > 2 else "weights"
        # Biases, norms and LMPF's weights do not decay.
        kind = "undecayed" if parameter.ndim <= 1 and decay else kind
        groups[part if has_own_lr else "model", kind].append((name, parameter))
    described = [
        {"params": members, "name": f"{part}-{kind}", "part": part}
        | ({"weight_decay": 0.0 if kind == "undecayed" else decay})
        | ({"use_fallback": kind != "kernels"} if recipe.kind is Muon else {})
        for (part, kind), members in groups.items()
    ]
    defaults = _defaults(recipe.kind, settings["momentum"], module.trainer)
    return recipe.make(described, lr=module.stage.lr, **defaults)


def _defaults(kind: type, momentum: float, trainer: Trainer) -> dict[str, Any]:
    if kind is Muon:
        return {"momentum": momentum, "betas": (momentum, 0.95)}
    if kind not in (SGD, AdamW):
        return {}
    fused = (
        trainer.strategy.root_device.type in ("cpu", "cuda")
        # Lightning cannot clip the gradients of a fused optimizer under mixed precision.
        and not trainer.gradient_clip_val
        # Fused SGD's momentum stays uninitialised if fp16's scaler skips its first step.
        and not (kind is SGD and trainer.precision == "16-mixed")
    )
    return {"fused": fused, "momentum": momentum, "betas": (momentum, 0.999)}


def regrouped(saved: dict[str, Any], fresh: dict[str, Any]) -> dict[str, Any]:
    """A saved optimizer's state in the groups of a fresh one, matched by the parameters' names."""
    places = {
        name: place
        for group in fresh["param_groups"]
        for name, place in zip(group["param_names"], group["params"], strict=True)
    }
    state = dict(fresh["state"])
    for group in saved["param_groups"]:
        names = [name for name in group["param_names"] if name in places]
        kept = zip(names, group["params"], strict=True)
        state |= {places[name]: saved["state"][old] for name, old in kept if old in saved["state"]}
    before = {group.get("name"): group for group in saved["param_groups"]}
    groups = [
        group | before.get(group["name"], {}) | {key: group[key] for key in RENEWED if key in group}
        for group in fresh["param_groups"]
    ]
    return {"state": state, "param_groups": groups}
