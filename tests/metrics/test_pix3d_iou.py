import numpy as np
import pytest
import torch
from scipy import ndimage

from shapelight.geometry.pix3d_grid import pix3d_grid
from shapelight.metrics import Pix3DIoU


def scored(predicted, true, *more):
    metric = Pix3DIoU(class_names=["a", "b"])
    targets = torch.from_numpy(np.stack([pix3d_grid(grid) for grid in true]))
    metric.update(torch.from_numpy(predicted), targets, *more)
    return {name: value.item() for name, value in metric.compute().items()}


def test_it_is_the_best_mean_of_a_loop_over_thresholds():
    noise = np.random.default_rng(0).random((2, 3, 20, 20, 20), np.float32)
    first, second = ndimage.gaussian_filter(noise, 2, axes=(2, 3, 4))
    true, predicted = first > 0.5, (10 * (first + second / 3 - 2 / 3) + 0.3).clip(0, 1)
    pairs = [(pix3d_grid(one), pix3d_grid(two)) for one, two in zip(predicted, true, strict=True)]
    ious = np.array(
        [
            [((a > t) & (b > t)).sum() / ((a > t) | (b > t)).sum() for a, b in pairs]
            for t in np.arange(1, 51) / 100
        ]
    )
    best = ious.mean(1).argmax()
    results = scored(predicted, true, torch.tensor([0, 0, 1]))
    assert 0 < best < 49 and results["pix3d_threshold"] == pytest.approx((best + 1) / 100)
    assert results["pix3d_iou"] == pytest.approx(ious[best].mean(), abs=1e-4)
    assert results["pix3d_iou/b"] == pytest.approx(ious[best, 2], abs=1e-4)


def test_place_does_not_matter_and_an_empty_prediction_scores_zero():
    true = np.zeros((1, 32, 32, 32), np.float32)
    true[0, 2:18, 2:6, 2:10] = true[0, 2:6, 2:18, 2:10] = 1
    assert scored(np.roll(true, 9, axis=(1, 2, 3)), true)["pix3d_iou"] == 1
    assert scored(0 * true, true)["pix3d_iou"] == 0
