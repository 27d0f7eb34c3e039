"""One validation or test: a single pass of the network feeds every evaluator, metric and loss."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..datamodules.records import Split
from ..metrics import Gathered
from ..models.batch import Batch, Needs
from ..support.errors import InputError, unknown_choice
from .class_evaluator import ClassEvaluator
from .evaluator import Evaluator
from .grid_evaluator import GridEvaluator
from .method import Method, needs_of

EVALUATORS = {"classifier": ClassEvaluator, "decoder": GridEvaluator}


def evaluator_kinds(method: Method) -> list[type[Evaluator]]:
    heads = method.architecture.head_recipes().values()
    own = [head.kind.evaluator for head in heads if hasattr(head.kind, "evaluator")]
    return [EVALUATORS[part] for part in EVALUATORS if part in method.wiring.parts] + own


class Evaluation:
    """Attributes:
    autoencoding: Until images can be decoded, grids are decoded from their own codes.
    index: The positions in the split of the shapes that it saw, after `compute`.
    monitor: The key of the metric that judges it, after `compute`.
    score: That metric, negated if lower is better.
    """

    index: Tensor
    monitor: str
    score: float

    def __init__(self, module: Any, split: Split) -> None:
        self.module, self.split, self.data = module, split, module.data
        self.fitting, self.testing = module.trainer.state.fn == "fit", split == "test"
        method, network = module.method, module.network
        untrained = {"image_encoder", "decoder"} & set(network.untrained)
        self.autoencoding = "voxel_encoder" in method.wiring.parts and bool(untrained)
        # Photos come one to a shape.
        self.fused_views = 1 if self.autoencoding or self.data.spec.photos else method.fused_views
        self.evaluators = [kind(self) for kind in evaluator_kinds(method)]
        self.metrics = {
            name: (recipe.make(**network.sizes).to(module.device), method.inputs(recipe, "update"))
            for name, recipe in method.metrics.items()
        }
        wanted = [name for each in self.evaluators for name in each.reads]
        wanted += [name for _, reads in self.metrics.values() for name in reads]
        wanted += method.loss_inputs(module.stage) if self.fitting else []
        self.plan = method.wiring.plan(wanted, self.autoencoding)
        self._seen = Gathered()

    @property
    def needs(self) -> Needs:
        needs = needs_of(self.plan, None)
        return replace(needs, views=self.fused_views) if needs.views else needs

    def update(self, batch: Batch, number: int) -> None:
        with self.module.evaluating():
            values = self.module.network.run(self.plan, batch, fused_views=self.fused_views)
            losses = self.module.stage_losses(values) if self.fitting else {}
        index = batch["index"]
        self._seen.update(index, **{name: loss.expand(len(index)) for name, loss in losses.items()})
        for evaluator in self.evaluators:
            evaluator.update(values)
        # The ranks are evened out with repeated batches, which only our metrics would notice.
        trainer = self.module.trainer
        first = (number * trainer.world_size + trainer.global_rank) * self.data.batch_size
        if first < len(self.data.shapes(self.split)):
            for metric, reads in self.metrics.values():
                metric.update(*(values[name] for name in reads))

    def compute(self) -> dict[str, float]:
        losses = self._seen.compute()
        self.index = losses.pop("index")
        results = {
            name: float(value) for each in self.evaluators for name, value in each.compute().items()
        }
        for name, (metric, _) in self.metrics.items():
            results |= _flat(name, metric.compute(), self.data.spec.classes)
        results |= {name: float(rows.float().mean()) for name, rows in losses.items()}

        main = [name for each in self.evaluators for name in each.main_metrics]
        if len(main) > 1 and not self.testing:
            results["score"] = sum(results[name] for name in main) / len(main)
        name = "score" if len(main) > 1 else next(iter(main), "loss")
        if chosen := (self.module.settings["monitor"] or "").removeprefix("val/"):
            if self.fitting and not self.autoencoding and chosen not in results:
                raise unknown_choice("model.monitor", chosen, results)
            name = chosen if chosen in results else name
        self.monitor = f"{self.split}/{name}"
        self.score = self.direction(name) * results.get(name, float("nan"))
        return results

    def direction(self, name: str) -> int:
        """1 where higher is better, and -1 where lower is."""
        metric, _ = self.metrics.get(name, (None, None))
        lower = name.endswith("loss") or getattr(metric, "higher_is_better", None) is False
        return -1 if lower else 1

    def run(self, split: Split, wanted: Iterable[str]) -> Iterator[dict[str, Any]]:
        """These outputs for this rank's share of a split, unaugmented and batch by batch."""
        plan = self.module.method.wiring.plan(wanted, self.autoencoding)
        for batch in self.data.loader(split, needs_of(plan, None)):
            with self.module.evaluating():
                values = self.module.network.run(plan, self._on_device(batch))
            yield values

    def fetch(self, rows: list[int], needs: Needs) -> Batch:
        """The shapes at these places of `index`, on the device."""
        return self._on_device(self.data.fetch(self.split, self.index[rows].tolist(), needs))

    def ids(self) -> list[str]:
        shapes = self.data.shapes(self.split)
        return [shapes[place].id for place in self.index.tolist()]

    def _on_device(self, batch: Batch) -> Batch:
        moved = self.module.trainer.strategy.batch_to_device(batch)
        return self.data.on_after_batch_transfer(moved, 0)


def _flat(name: str, value: Any, classes: list[str]) -> dict[str, float]:
    """A user's metric may give a number, a dict, or a number for each class."""
    if isinstance(value, Mapping):
        return {
            k: v for key in value for k, v in _flat(f"{name}_{key}", value[key], classes).items()
        }
    numbers = torch.as_tensor(value).float().squeeze()
    if not numbers.ndim:
        return {name: float(numbers)}
    if numbers.ndim > 1 or len(numbers) > len(classes):
        raise InputError(
            f"The metric '{name}' gives {list(numbers.shape)} values. "
            "Have it give a number, one for each class, or a dict of those."
        )
    by_class = {f"{name}/{key}": float(each) for key, each in zip(classes, numbers, strict=False)}
    return {f"class_mean_{name}": float(numbers.nanmean())} | by_class
