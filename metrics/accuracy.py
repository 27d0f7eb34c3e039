"""Classification accuracy, over shapes and over classes."""

import torch
from torch import Tensor

from .means import named_means
from .sample_state import SampleMetric


class ClassAccuracy(SampleMetric):
    """Gives accuracy, class_mean_accuracy and, with `class_names`, accuracy/CLASS."""

    higher_is_better = True

    def __init__(self, class_names: list[str] | None = None) -> None:
        super().__init__()
        self.class_names = class_names

    def update(self, predicted_labels: Tensor, labels: Tensor, index: Tensor | None = None) -> None:
        """All are [B] int64."""
        self.keep(index, right=predicted_labels == labels, labels=labels)

    def compute(self) -> dict[str, Tensor]:
        if not (rows := self.rows()):
            return {}
        return named_means(["accuracy"], rows["right"][:, None], rows["labels"], self.class_names)


def confusion(predicted: Tensor, labels: Tensor, classes: int) -> Tensor:
    """[K, K] counts, with a row for each true class and a column for each predicted one."""
    cells = labels.long() * classes + predicted
    return torch.bincount(cells, minlength=classes * classes).view(classes, classes)
