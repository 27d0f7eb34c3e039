import math

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from shapelight.metrics import ShapeRetrieval, distance_rows, nearest, precision_recall

NAMES = list("abcdefgh")


def random_shapes(seed, count=None):
    """Uneven classes, some of one or two shapes, on a lattice so coarse that ties abound."""
    rng = np.random.default_rng(seed)
    count = count or rng.integers(2, 70)
    labels = rng.choice(len(NAMES), count, p=rng.dirichlet(np.ones(len(NAMES))))
    return torch.tensor(rng.integers(-2, 3, (count, 3))).float(), torch.tensor(labels)


def naive_hits(queries, labels, gallery=None, gallery_labels=None):
    alone = gallery is None
    points, classes = (queries, labels) if alone else (gallery, gallery_labels)
    points, classes = points.tolist(), classes.tolist()
    for i, (query, label) in enumerate(zip(queries.tolist(), labels.tolist(), strict=True)):
        others = [j for j in range(len(points)) if not (alone and i == j)]
        others.sort(key=lambda j: sum((a - b) ** 2 for a, b in zip(query, points[j], strict=True)))
        yield label, [int(classes[j] == label) for j in others]


def naive_scores(hits):
    def gain(ranking):
        return ranking[0] + sum(hit / math.log2(i) for i, hit in enumerate(ranking[1:], 2))

    mates = sum(hits)
    precision, recall = np.mean(hits[:32]), sum(hits[:32]) / mates
    return {
        "map": np.mean([sum(hits[:i]) / i for i, hit in enumerate(hits, 1) if hit]),
        "nn": hits[0],
        "ft": sum(hits[:mates]) / mates,
        "st": sum(hits[: 2 * mates]) / mates,
        "e": 2 / (1 / precision + 1 / recall) if recall else 0,
        "dcg": gain(hits) / gain(sorted(hits, reverse=True)),
    }


def naive_figures(*shapes):
    rankings = list(naive_hits(*shapes))
    scored = [(label, naive_scores(hits)) for label, hits in rankings if any(hits)]
    figures = {"queries_left_out": len(rankings) - len(scored)}
    for key in ("map", "nn", "ft", "st", "e", "dcg"):
        by_class = {
            f"{key}/{NAMES[label]}": np.mean([s[key] for other, s in scored if other == label])
            for label in {label for label, _ in scored}
        }
        figures[key] = np.mean([scores[key] for _, scores in scored] or math.nan)
        figures[f"class_mean_{key}"] = np.mean(list(by_class.values()) or math.nan)
        figures |= by_class
    return pytest.approx(figures, abs=1e-6, nan_ok=True)


def computed(metric):
    return {key: value.item() for key, value in metric.compute().items()}


def figures_of(embeddings, labels):
    metric = ShapeRetrieval(NAMES)
    metric.update(embeddings, labels)
    return computed(metric)


@pytest.mark.parametrize("seed", range(30))
def test_equals_the_naive_version_in_any_batch_order_with_repeats(seed):
    embeddings, labels = random_shapes(seed)
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    metric = ShapeRetrieval(NAMES)
    for index in torch.cat([order, order[:2]]).split(7):
        metric.update(embeddings[index], labels[index], index)
    assert computed(metric) == naive_figures(embeddings, labels)


@pytest.mark.parametrize("seed", range(10))
def test_a_gallery_is_searched_whole_and_has_its_own_index(seed):
    queries, gallery = random_shapes(seed), random_shapes(seed + 100)
    metric = ShapeRetrieval(NAMES)
    metric.update(*gallery, torch.arange(len(gallery[1])), gallery=True)
    metric.update(*queries, torch.arange(len(queries[1])))
    assert computed(metric) == naive_figures(*queries, *gallery)


def test_chunks_change_nothing(monkeypatch):
    monkeypatch.setattr("shapelight.metrics.distances.LEAST_CHUNK_ROWS", 7)
    monkeypatch.setattr("shapelight.metrics.distances.CHUNK_DISTANCES", {"cpu": 1})
    embeddings, labels = random_shapes(0, 60)
    assert len(list(distance_rows(embeddings))) == 9
    assert figures_of(embeddings, labels) == naive_figures(embeddings, labels)


def test_map_equals_scikit_learns_without_ties():
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(50, 8)), np.arange(50) % 4
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    precisions = [
        average_precision_score(np.delete(labels == labels[i], i), -np.delete(distances[i], i))
        for i in range(50)
    ]
    figures = figures_of(torch.tensor(points), torch.tensor(labels))
    assert figures["map"] == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_copies_of_large_descriptors_tie_exactly_under_autocast(dtype):
    distinct = (3000 + 100 * torch.randn(9, 1031, generator=torch.manual_seed(0))).to(dtype)
    original, labels = torch.arange(27) % 9, torch.arange(27) % 4
    embeddings = distinct[original]
    with torch.autocast("cpu", torch.bfloat16):
        distances = torch.cat(list(distance_rows(embeddings)))
        figures = figures_of(embeddings, labels)
    assert torch.equal(distances, distances[:9, :9][original][:, original])
    assert torch.equal(distances == 0, original[:, None] == original)
    exact = (embeddings.double()[:, None] - embeddings.double()).norm(dim=2)
    torch.testing.assert_close(distances, exact.float(), rtol=2e-6, atol=0)
    assert figures == naive_figures(embeddings, labels)


@pytest.mark.parametrize("count", [1, 3])
def test_without_class_mates_the_means_are_nan(count):
    figures = figures_of(torch.eye(count), torch.arange(count))
    assert figures.pop("queries_left_out") == count
    assert len(figures) == 12 and all(map(math.isnan, figures.values()))


@pytest.mark.parametrize("broken", [math.nan, math.inf])
def test_a_diverged_model_gets_no_score(broken):
    figures = figures_of(torch.tensor([[0], [broken], [5], [6]]), torch.tensor([0, 0, 1, 1]))
    assert figures.pop("queries_left_out") == 0
    assert all(map(math.isnan, figures.values()))


def test_precision_recall_equals_the_naive_version():
    shapes = random_shapes(1, 60)
    recall, precision = precision_recall(*shapes)
    curves = []
    for _, hits in naive_hits(*shapes):
        if any(hits):
            found = np.cumsum(hits)
            ranks = [np.argmax(20 * found >= level * found[-1]) for level in range(1, 21)]
            curves.append([found[rank] / (rank + 1) for rank in ranks])
    assert recall.tolist() == pytest.approx(np.arange(1, 21) / 20)
    assert precision.tolist() == pytest.approx(np.mean(curves, axis=0))


@pytest.mark.parametrize("queries", [1, 3, 20])
@pytest.mark.parametrize("top", [1, 7, 500])
def test_nearest_is_the_start_of_the_stable_ranking(queries, top):
    gallery = 0.1 * random_shapes(2, 200)[0] + 10
    ranking = torch.cat(list(distance_rows(gallery[-queries:], gallery))).sort(stable=True)
    distances, indices = nearest(gallery[-queries:], gallery, top)
    assert torch.equal(distances, ranking.values[:, :top])
    assert torch.equal(indices, ranking.indices[:, :top])


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_ranks_as_the_naive_version_does():
    embeddings, labels = random_shapes(3, 150)
    with torch.autocast("cuda"):
        figures = figures_of(embeddings.cuda(), labels.cuda())
    assert figures == naive_figures(embeddings, labels)
