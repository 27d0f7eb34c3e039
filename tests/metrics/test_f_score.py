import numpy as np
import pytest
import torch

from shapelight.metrics import SurfaceFScore
from shapelight.metrics.f_score import surface_points


def box(*sides):
    grid = torch.zeros(32, 32, 32)
    grid[tuple(slice(*side) for side in sides)] = 1
    return grid


def score(predicted, true, **settings):
    metric = SurfaceFScore(**settings)
    metric.update(predicted[None], true[None])
    return float(metric.compute()["f_score"])


@pytest.mark.parametrize("seed", range(2))
def test_it_equals_a_comparison_of_all_pairs(seed, monkeypatch):
    monkeypatch.setattr("shapelight.metrics.f_score.POINTS", 1000)
    corners = np.random.default_rng(seed).integers((6, 14), (9, 17), (2, 3, 2))
    predicted, true = (box(*sides) for sides in corners)
    first, second = (
        torch.from_numpy(surface_points(grid.bool().numpy(), seed))
        for seed, grid in enumerate([predicted, true])
    )
    near = torch.cdist(first, second) < 0.01
    precision, recall = (float(near.any(axis).double().mean()) for axis in (1, 0))
    assert 0 < precision < 1
    assert score(predicted, true) == pytest.approx(2 / (1 / precision + 1 / recall), abs=1e-6)


def test_points_cover_the_surface_evenly():
    points = surface_points(box((0, 32), (8, 24), (12, 20)).bool().numpy(), 0)
    on_face = np.isclose(np.abs(points), [1 / 2, 1 / 4, 1 / 8]).mean(0)
    # Marching cubes bevels each edge by half a voxel.
    flat = np.array([15 * 7, 31 * 7, 31 * 15])
    assert on_face / on_face.sum() == pytest.approx(flat / flat.sum(), abs=0.015)


def test_finding_one_of_two_equal_parts_scores_two_thirds():
    one, other = box((2, 8), (2, 8), (2, 8)), box((20, 26), (20, 26), (20, 26))
    assert score(one, one + other, distance=0.02) == pytest.approx(2 / 3, abs=0.01)
    assert score(one, other) == 0


def test_the_threshold_decides_what_is_solid_and_nothing_matches_only_nothing():
    cube = box((4, 8), (4, 8), (4, 8))
    assert score(0.4 * cube, cube) > 0.99
    assert score(0.4 * cube, cube, threshold=0.5) == 0
    assert score(0 * cube, 0 * cube) == 1
