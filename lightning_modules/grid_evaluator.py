"""Judges a decoder: IoU and F-score of its grids, beside those of the mean training shape."""

from collections.abc import Mapping
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from ..callbacks import drawing
from ..callbacks.dashboard import log_shapes
from ..metrics import Pix3DIoU, SurfaceFScore, VoxelIoU
from ..metrics.iou import THRESHOLD
from ..models import Contours
from ..models.batch import Needs
from .evaluator import Evaluator, shown_rows
from .method import needs_of

GRIDS_AT_ONCE = 256


class GridEvaluator(Evaluator):
    """Scores several kinds of prediction, each under its own prefix."""

    reads: tuple[str, ...] = ("probabilities", "voxels")

    def __init__(self, evaluation: Any) -> None:
        super().__init__(evaluation)
        self.sources = {"autoencoder_" if evaluation.autoencoding else "": "probabilities"}
        if evaluation.fused_views > 1:
            self.sources["fused_"] = "fused_probabilities"
        self.reads = (*self.sources.values(), "voxels")
        self.main_metrics = [f"{prefix}iou@{THRESHOLD}" for prefix in self.sources]
        # The F-score is too slow for each epoch.
        kinds = [VoxelIoU] + [SurfaceFScore] * (not (evaluation.fitting or evaluation.autoencoding))
        classes = evaluation.data.spec.classes
        self.metrics: dict[str, list[Any]] = {
            key: [kind(class_names=classes) for kind in kinds] for key in self.sources
        }
        if evaluation.testing and evaluation.data.shapes("train"):
            self.mean_shape = _mean_training_shape(evaluation.data).to(evaluation.module.device)
            self.metrics["mean_shape_"] = [VoxelIoU(class_names=classes)]
        if evaluation.data.spec.photos:
            for metrics in self.metrics.values():
                metrics.append(Pix3DIoU(class_names=classes))

    def update(self, values: Mapping[str, Any]) -> None:
        truth = values["voxels"]
        for prefix, metrics in self.metrics.items():
            source = self.sources.get(prefix)
            predicted = values[source] if source else self.mean_shape.expand_as(truth)
            for metric in metrics:
                target = values["pix3d_voxels"] if isinstance(metric, Pix3DIoU) else truth
                metric.update(predicted, target, values["label"], values["index"])

    def compute(self) -> dict[str, Tensor]:
        results: dict[str, Tensor] = {}
        self.scores: dict[str, Tensor] = {}
        for prefix, metrics in self.metrics.items():
            for metric in metrics:
                metric.to(self.evaluation.module.device)
                results |= {prefix + name: value for name, value in metric.compute().items()}
                if prefix in self.sources:
                    self.scores |= {prefix + name: each for name, each in metric.by_shape().items()}
        return results

    def by_shape(self) -> dict[str, list[float]]:
        return {name: scores.tolist() for name, scores in self.scores.items()}

    def pictures(self) -> dict[str, Image]:
        scores = self.scores[self.main_metrics[0]]
        shown = shown_rows("reconstructions", scores, self.evaluation.testing)
        return {name: self._sheet(rows, name == "reconstructions") for name, rows in shown.items()}

    def _sheet(self, rows: list[int], to_dashboard: bool) -> Image:
        evaluation, module = self.evaluation, self.evaluation.module
        plan = module.method.wiring.plan(["probabilities", "voxels"], evaluation.autoencoding)
        with module.evaluating():
            values = module.network.run(plan, evaluation.fetch(rows, needs_of(plan, 1)))
        grids = values["voxels"].cpu(), values["probabilities"].cpu()
        true_contours, contours = (Contours(module.spec.resolution)(each).numpy() for each in grids)
        images = values["images"][:, 0].cpu().numpy() if "images" in values else None
        truth, predicted = (each.numpy() for each in grids)
        ids = evaluation.ids()
        names = [ids[row] for row in rows]
        if to_dashboard:
            log_shapes(
                module.trainer, f"{evaluation.split}/shapes", names, images, truth, predicted
            )
        return drawing.reconstruction_sheet(
            images, truth, predicted, true_contours, contours, names, THRESHOLD
        )


def _mean_training_shape(data: Any) -> Tensor:
    count = len(data.shapes("train"))
    sums = [
        data.fetch("train", part.tolist(), Needs(views=0, voxels=True))["voxels"].sum(0)
        for part in torch.arange(count).split(GRIDS_AT_ONCE)
    ]
    return torch.stack(sums).sum(0) / count
