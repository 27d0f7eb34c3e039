"""Judges a classifier: accuracy, retrieval by its descriptors, and the SVM on them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional

from .. import metrics
from ..callbacks import drawing
from ..metrics.ranking import mate_ranks
from ..models.batch import Needs
from ..models.confidence import REJECTED_SHARE, confidence
from ..models.svm import LinearSVM, fit_svm
from ..support.files import replacing
from .evaluator import Evaluator, shown_rows

NEIGHBOURS_SHOWN = 7


class ClassEvaluator(Evaluator):
    """Shapes of classes that the model has not learned count in retrieval only.

    With such classes it compares the pooled features, since a classifier draws all to its own.
    """

    reads = ("logits", "descriptors", "features", "label")
    main_metrics = ("map",)

    def __init__(self, evaluation: Any) -> None:
        super().__init__(evaluation)
        self.classes, self.svm = evaluation.data.spec.classes, None
        self.seen, self.retrieval = metrics.Gathered(), metrics.ShapeRetrieval(self.classes)

    def update(self, values: Mapping[str, Any]) -> None:
        probability, predicted = values["logits"].softmax(1).max(1)
        kept = {key: values[key] for key in ("descriptors", "label")}
        if len(self.classes) > values["logits"].shape[1]:
            kept["descriptors"] = functional.normalize(values["features"].float())
        kept["confidence"] = confidence(values["logits"])
        self.seen.update(values["index"], predicted=predicted, probability=probability, **kept)
        self.retrieval.update(kept["descriptors"], values["label"], values["index"])

    def compute(self) -> dict[str, Tensor]:
        self.rows = rows = self.seen.compute()
        learned = len(self.evaluation.module.spec.classes)
        results = self._accuracy(rows["predicted"], rows["label"] < learned)
        results |= self.retrieval.compute()
        if self.evaluation.fitting:
            least = rows["confidence"].quantile(REJECTED_SHARE, interpolation="lower")
            self.evaluation.module.network.least_confidence = float(least)
        if self.evaluation.testing and self.evaluation.data.shapes("train"):
            self.svm = svm = self._fit_svm()
            taught = svm.bias.to(rows["label"].device)[rows["label"]].isfinite()
            scored = self._accuracy(svm.predict(rows["descriptors"]), taught)
            results |= {f"svm_{name}": value for name, value in scored.items()}
        return results

    def by_shape(self) -> dict[str, list[Any]]:
        return {
            "predicted": [self.classes[label] for label in self.rows["predicted"].tolist()],
            "probability": self.rows["probability"].tolist(),
            "average_precision": self._average_precisions().tolist(),
        }

    def pictures(self) -> dict[str, Image]:
        descriptors, labels = self.rows["descriptors"], self.rows["label"]
        shown = shown_rows("retrieval", self._average_precisions(), self.evaluation.testing)
        curve = (each.cpu().numpy() for each in metrics.precision_recall(descriptors, labels))
        counts = metrics.confusion(self.rows["predicted"], labels, len(self.classes))
        return {name: self._neighbours(queries) for name, queries in shown.items()} | {
            "precision_recall": drawing.precision_recall_plot(*curve),
            "confusion": drawing.confusion_plot(counts.cpu().numpy(), self.classes),
        }

    def write(self, folder: Path) -> None:
        descriptors, labels = self.rows["descriptors"], self.rows["label"]
        arrays: dict[str, Any] = {"descriptors": descriptors.cpu(), "labels": labels.cpu()}
        with replacing(folder / "descriptors.npz") as partial:
            np.savez(partial, ids=self.evaluation.ids(), classes=self.classes, **arrays)
        metrics.write_matrix(folder / "test.matrix", descriptors, labels)
        metrics.write_cla(folder / "test.cla", labels, self.classes)
        if self.svm:
            self.svm.save(folder / "svm.safetensors")

    def _accuracy(self, predicted: Tensor, counted: Tensor) -> dict[str, Tensor]:
        accuracy = metrics.ClassAccuracy(self.classes)
        if counted.any():
            accuracy.update(*(each[counted] for each in (predicted, *self._truth)))
        return accuracy.compute()

    @property
    def _truth(self) -> tuple[Tensor, Tensor]:
        return self.rows["label"], self.rows["index"]

    def _average_precisions(self) -> Tensor:
        """NaN for a shape that is alone in its class."""
        chunks = mate_ranks(metrics.distance_rows(self.rows["descriptors"]), self.rows["label"])
        return torch.cat(
            [
                (ranks.isfinite().cumsum(1) / ranks).sum(1) / ranks.isfinite().sum(1)
                for _, ranks in chunks
            ]
        )

    def _fit_svm(self) -> Any:
        seen, trainer = metrics.Gathered(), self.evaluation.module.trainer
        for values in self.evaluation.run("train", ["descriptors"]):
            seen.update(values["index"], descriptors=values["descriptors"], label=values["label"])
        training = seen.compute()
        svm: LinearSVM | None = None
        if trainer.is_global_zero:
            svm = fit_svm(training["descriptors"], training["label"], len(self.classes))
        return trainer.strategy.broadcast(svm)

    def _neighbours(self, queries: list[int]) -> Image:
        descriptors, labels = self.rows["descriptors"], self.rows["label"]
        top = min(NEIGHBOURS_SHOWN + 1, len(labels))
        distances, places = metrics.nearest(descriptors[queries], descriptors, top)
        own = torch.tensor(queries, device=places.device)[:, None]
        others = (places == own).byte().argsort(stable=True)[:, : top - 1]
        shown = torch.cat([own, places.gather(1, others)], dim=1)
        # A ring's first view is square on, and shows less than its second.
        needs = Needs(views=1 if self.evaluation.data.spec.photos else 2)
        images = self.evaluation.fetch(shown.flatten().tolist(), needs)["images"][:, -1]
        names = [[self.classes[label] for label in row] for row in labels[shown].tolist()]
        return drawing.retrieval_sheet(
            images.unflatten(0, shown.shape).cpu().numpy(),
            names,
            distances.gather(1, others).cpu().numpy(),
        )
