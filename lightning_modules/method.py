"""What a preset's arguments describe, checked before any data is read or any weight is made."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from torchmetrics import Metric

from ..models.batch import Needs
from ..models.components import Recipe
from ..models.losses import LOSSES
from ..models.network import Architecture
from ..models.steps import Plan
from ..support.errors import InputError, unknown_choice
from .optimizer import optimizer_recipe
from .stages import Schedule, Stage

SHARES = ("momentum", "dropout", "label_smoothing")
SIZES = ("encoder_width", "decoder_width", "code_size", "fused_views")


class Method:
    """An architecture with its losses, metrics, optimizer and stages.

    Args:
        settings: A preset's arguments, as plain data.
        default_losses: The weights of a stage that names none, beside 1 for each of the user's.
        trained_with: Parts that learn whenever another does, by that other's name.
    """

    def __init__(
        self,
        settings: Mapping[str, Any],
        default_losses: Mapping[str, float],
        trained_with: Mapping[str, str],
    ) -> None:
        _check_numbers(settings)
        self.architecture, self.trained_with = Architecture.among(settings), trained_with
        self.wiring = self.architecture.wiring()
        self.optimizer, lr = optimizer_recipe(settings["optimizer"])
        own = settings["losses"] or {}
        self.losses = {
            name: Recipe.of(each, "loss", LOSSES) for name, each in (_named(LOSSES) | own).items()
        }
        self.metrics = {
            name: Recipe.of(each, "metric", base=Metric)
            for name, each in (settings["metrics"] or {}).items()
        }
        # PyTorch's losses and torchmetrics call their inputs by these names.
        main = ("logits", "label") if self.architecture.classifier else ("probabilities", "grids")
        self._aliases = {"input": main[0], "preds": main[0], "target": main[1]}
        self.reads = {name: self.inputs(recipe) for name, recipe in self.losses.items()}

        default_losses = {**default_losses, **dict.fromkeys(own, 1.0)}
        if not self.architecture.classifier:
            default_losses.pop("classification", None)
        if not settings["stages"]:
            raise InputError("model.stages is empty. Give at least one stage.")
        stages = {name: Stage.of(name, given, lr) for name, given in settings["stages"].items()}
        self.schedule = Schedule(
            {name: self._completed(name, stage, default_losses) for name, stage in stages.items()}
        )
        running = [stage.views or 1 for stage in stages.values() if stage.epochs]
        self.fused_views = settings.get("fused_views") or max(running, default=1)
        if not settings["start_from"]:
            self._check_all_is_used(own)

    def inputs(self, recipe: Recipe, method: str = "forward") -> list[str]:
        return [self._aliases.get(name, name) for name in recipe.reads(method)]

    def learning(self, stage: Stage) -> set[str]:
        """The parts that a stage changes."""
        parts = set(stage.train or self.wiring.parts)
        parts |= {self.trained_with[name] for name in parts & self.trained_with.keys()}
        return {name for name in parts if self.own_lr(stage, name) != 0}

    def own_lr(self, stage: Stage, part: str) -> float | None:
        """A part's learning rate, where it is not the stage's."""
        names = [part, *(name for name, other in self.trained_with.items() if other == part)]
        return next((stage.part_lr[name] for name in names if name in (stage.part_lr or {})), None)  # type: ignore[index]

    def loss_inputs(self, stage: Stage) -> list[str]:
        return [name for loss in stage.losses or () for name in self.reads[loss]]

    def plan(self, stage: Stage) -> Plan:
        """What a training step runs."""
        encoders = self.learning(stage) & {"voxel_encoder", "image_encoder"}
        return self.wiring.plan(self.loss_inputs(stage), encoders == {"voxel_encoder"})

    def guidance(self, epoch: int) -> float:
        """Over the first stage that knows the true cameras, they give way to the estimates."""
        spans = (span for span in self.schedule.spans if span.stage.epochs)
        epochs = next(span.epochs for span in spans if "camera" in (span.stage.losses or {}))
        return max(0.0, 1 - (epoch + 1 - epochs.start) / (15 / 16 * len(epochs) or 1))

    def _completed(self, name: str, stage: Stage, default_losses: Mapping[str, float]) -> Stage:
        parts, losses = self.wiring.parts, stage.losses or default_losses
        named = [*(stage.train or ()), *(stage.part_lr or ())]
        for kind, used, known in ("part", named, parts), ("loss", losses, self.losses):
            if unknown := set(used) - set(known):
                raise unknown_choice(f"{kind} in stage '{name}':", min(unknown), known)
        stage = replace(stage, losses={key: float(each) for key, each in losses.items() if each})
        if not stage.losses:
            raise InputError(f"Stage '{name}' weighs every loss 0. To drop it, give 0 epochs.")
        plan = self.plan(stage)
        if idle := self.learning(stage) - plan.parts:
            raise InputError(
                f"Stage '{name}' trains {min(idle)}, which none of its losses reaches. "
                "Add a loss that does, or list the parts to train without it."
            )
        if (stage.views or 1) > 1 and "images" not in plan.fields:
            raise InputError(f"Stage '{name}' has views, but none of its losses uses images.")
        if stage.views is None and {"pooling", "image_encoder"} <= set(parts):
            raise InputError(f"Stage '{name}' needs `views`, the number that both tasks see.")
        if "camera" in stage.losses and not self.architecture.lift:
            raise InputError(f"Stage '{name}' has the camera loss, which needs model.lift.")
        return stage

    def _check_all_is_used(self, own_losses: Iterable[str]) -> None:
        stages = self.schedule.stages
        for loss in set(own_losses).difference(*(each.losses or () for each in stages.values())):
            raise InputError(
                f"No stage weighs the loss '{loss}'. Give it a weight, as in "
                f"--model.stages.{list(stages)[-1]}.losses.{loss} 1."
            )
        for head in set(self.wiring.heads).difference(*map(self.learning, stages.values())):
            raise InputError(f"No stage trains the head '{head}'. Add it to a stage's `train`.")
        lifted = (self.plan(each) for each in stages.values() if "camera" in (each.losses or {}))
        if self.architecture.lift and not any("decoder" in plan.parts for plan in lifted):
            raise InputError(
                "model.lift needs a stage that has the `camera` loss beside a loss on the grids. "
                "See the stages of best/3dmgnet_voxels."
            )


def needs_of(plan: Plan, views: int | None) -> Needs:
    """What batches must hold for a plan. Pooling takes all views, unless `views` says otherwise."""
    count = views or (None if "pooling" in plan.parts else 1)
    fields = plan.fields
    return Needs(count if "images" in fields else 0, "voxels" in fields, "cameras" in fields)


def _named(names: Iterable[str]) -> dict[str, Any]:
    return {name: name for name in names}


def _check_numbers(settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if key in SHARES and not 0 <= value < 1:
            raise InputError(f"model.{key} is {value}; use 0 or more, and below 1.")
        too_small = key in SIZES and value is not None and value < 1
        if too_small or (key == "weight_decay" and value < 0):
            raise InputError(f"model.{key} is {value}; use a positive number.")
