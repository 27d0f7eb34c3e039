"""What an index does with descriptors, against plain versions of it."""

import numpy as np
import pytest
import torch

from shapelight.inference import diffusion
from shapelight.inference.space import Space, unit
from shapelight.metrics.ranking import retrieval_figures
from shapelight.metrics.scores import score_rows


def two_chains(length=40):
    """Two arcs side by side: nearer to each other than each is to its own far end."""
    angles = np.tile(np.linspace(0, 1.2, length), 2)
    heights = np.repeat([0.15, -0.15], length)
    points = unit(np.column_stack([np.cos(angles), np.sin(angles), heights]))
    return points.astype("f4"), np.repeat([0, 1], length)


def first_tier(distances, labels):
    return score_rows(distances, labels, ["a", "b"])["ft"]


@pytest.mark.parametrize("whole_graph", [2000, 70])
def test_diffusion_follows_chains_and_is_the_same_for_one_query_or_all(whole_graph, monkeypatch):
    monkeypatch.setattr(diffusion, "WHOLE_GRAPH", whole_graph)
    monkeypatch.setattr(diffusion, "SHORTLIST", 70)
    points, labels = two_chains()
    points = unit(points + np.random.default_rng(0).normal(0, 0.003, points.shape).astype("f4"))
    among = np.vstack(list(diffusion.distances_among(points)))
    plain = diffusion.euclidean(points @ points.T)
    assert first_tier([among], labels) > first_tier([plain], labels) + 0.05
    for row in 0, 57:
        alone = diffusion.distances_from(points[row], points, row)
        np.testing.assert_allclose(alone, among[row], atol=2e-3)


def test_a_space_damps_what_the_library_varies_in_most():
    random = np.random.default_rng(0)
    descriptors = (5 + random.normal(size=(200, 12)) * np.r_[10, np.ones(11)]).astype("f4")
    points = Space.fit(descriptors, [(8, 1.0), (4, 0.5)]).place(descriptors.copy())
    assert np.abs(points.mean(0)).max() < 0.05
    assert 1 < points[:, 0].std() / points[:, 1].std() < 3.5
    np.testing.assert_allclose(np.linalg.norm(points[:, 8:], axis=1), 0.5 / 1.25**0.5, rtol=1e-4)


def test_scores_without_torch_are_those_with_it():
    random, names = np.random.default_rng(0), list("abcd")
    labels = np.r_[random.integers(3, size=50), 3]
    distances = random.integers(9, size=(51, 51)).astype("f4")
    expected = retrieval_figures([torch.tensor(distances)], torch.tensor(labels), None, names)
    found = score_rows(np.array_split(distances, 4), labels, names)
    assert found == pytest.approx({name: float(value) for name, value in expected.items()})
