import pytest
import torch

from shapelight.metrics import ClassAccuracy, confusion

PREDICTED, LABELS = torch.tensor([0, 0, 1, 2]), torch.tensor([0, 0, 0, 2])


def test_accuracy_over_shapes_and_over_the_classes_present():
    metric = ClassAccuracy(["bed", "desk", "sofa"])
    for index in torch.tensor([[3, 2], [1, 0], [2, 2]]):
        metric.update(PREDICTED[index], LABELS[index], index)
    assert {key: share.item() for key, share in metric.compute().items()} == pytest.approx(
        {"accuracy": 3 / 4, "class_mean_accuracy": 5 / 6, "accuracy/bed": 2 / 3, "accuracy/sofa": 1}
    )


def test_confusion_has_a_row_for_each_true_class():
    assert confusion(PREDICTED, LABELS, 3).tolist() == [[2, 1, 0], [0, 0, 0], [0, 0, 1]]
