"""What an index does with descriptors, against plain versions of it."""

import numpy as np
import pytest
import torch
from PIL import Image

from shapelight.inference import diffusion, view_matching
from shapelight.inference.space import Space, unit
from shapelight.inference.view_matching import GRID, VIEWS, Codes, ViewMatcher, likeness
from shapelight.metrics.ranking import retrieval_figures
from shapelight.metrics.scores import score_rows
from shapelight.pictures.edges import EDGE_NUMBERS, edge_histograms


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


def test_a_picture_finds_the_view_with_its_parts_in_the_same_places(monkeypatch):
    """The first two shapes have the same mean feature, so that only details tell them apart."""
    monkeypatch.setattr(view_matching, "SHORTLIST", 3)
    random = np.random.default_rng(0)
    cells = random.normal(size=(6, VIEWS, GRID**2, 400)).astype("f4")
    cells[0] = cells[1, :, ::-1]
    pictures = [
        Image.fromarray(random.integers(256, size=(20, 30), dtype="u1")).convert("LA")
    ] * VIEWS
    summaries, details = map(
        np.array, zip(*(Codes.of(each, pictures) for each in cells), strict=True)
    )
    matcher = ViewMatcher(summaries.reshape(6, -1), lambda rows: list(details[rows]))
    distances = matcher.distances([Codes.of(cells[1, 1:2], pictures[:1])])
    assert distances[1] < 0.01 and np.delete(distances, 1).min() > 0.4
    wider = [pictures[0].resize((60, 20))]
    assert matcher.distances([Codes.of(cells[1, 1:2], wider)])[1] > 0.3


def test_likeness_is_that_of_a_loop_over_cells():
    random = np.random.default_rng(1)
    pictures = [
        Image.fromarray(random.integers(256, size=(9, 14, 2), dtype="u1")) for _ in range(5)
    ]
    details = Codes.of(random.normal(size=(5, GRID**2, 6)).astype("f4"), pictures).details
    places = [np.array(place) / GRID for place in np.ndindex(GRID, GRID)]

    def cosine(first, second):
        return first @ second / np.linalg.norm(first) / np.linalg.norm(second)

    def found(own, other, floor):
        own, other = (each[:-EDGE_NUMBERS].reshape(GRID**2, -1) for each in (own, other))
        best = [
            max(
                cosine(cell[:-1], match[:-1])
                - view_matching.MOVE_COST * np.sum((here - there) ** 2)
                for match, there in zip(other, places, strict=True)
            )
            for cell, here in zip(own, places, strict=True)
        ]
        return np.average(best, weights=floor + (1 - floor) * own[:, -1] / 127)

    view, form = details[1].astype(float), details[3].astype(float)
    expected = (
        view_matching.VIEW_SHARE * found(view, form, 0)
        + view_matching.PHOTO_SHARE * found(form, view, view_matching.BACKGROUND_WEIGHT)
        + view_matching.EDGES_SHARE * cosine(view[-EDGE_NUMBERS:], form[-EDGE_NUMBERS:])
    )
    assert likeness(details[:3], details[3:])[1, 0] == pytest.approx(expected, abs=1e-5)


def test_edge_histograms_know_a_direction_whatever_the_contrast():
    stripes = np.tile(np.repeat(np.uint8([60, 200]), 4), (96, 12))
    upright, inverted, lying = (
        unit(edge_histograms(Image.fromarray(each))) for each in (stripes, 255 - stripes, stripes.T)
    )
    assert upright @ inverted > 0.99 and upright @ lying < 0
