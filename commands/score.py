"""`lightning score`."""

from json import dumps
from pathlib import Path

from ..inference.labelling import index_labels
from ..inference.shape_index import ShapeIndex
from ..metrics.scores import score_rows
from ..support.errors import InputError
from .tables import print_table

HEADINGS = {"map": "mAP", "nn": "NN", "ft": "FT", "st": "ST", "e": "E", "dcg": "DCG"}


def score(
    *,
    index: Path | None = None,
    labels: Path | None = None,
    matrix: Path | None = None,
    cla: Path | None = None,
    similarity: bool = False,
    json: bool = False,
) -> None:
    """Computes the Princeton Shape Benchmark's retrieval metrics of an index or a distance matrix.

    Args:
        index: The folder that `lightning index` wrote. Each shape searches among the others.
        labels: Their classes: a CSV file with the columns mesh and class, or a .cla file. The
            default is the names of the indexed folders.
        matrix: In place of an index, N x N raw float32 distances, row by row, in the order of the
            .cla file.
        cla: The Princeton .cla file that gives each model's class.
        similarity: The matrix holds similarities, so that the largest is the nearest.
        json: Print the metrics as JSON.
    """
    if labels and cla:
        raise InputError("Give the classes once, as --labels or as --cla.")
    classes = labels or cla
    if index and not (matrix or similarity):
        metrics = _score_index(index, classes)
    elif matrix and classes and not index:
        from ..metrics.princeton import score_files

        metrics = score_files(matrix, classes, similarity)
    else:
        raise InputError("Give either --index, or --matrix and its --cla.")
    if json:
        print(dumps(metrics, indent=1))
    else:
        _print_table(metrics)


def _score_index(folder: Path, labels: Path | None) -> dict[str, float]:
    index = ShapeIndex(folder)
    classes, places = index_labels(index.root, index.names, labels)
    if len(classes) == (places >= 0).sum():
        raise InputError(
            f"No class of {labels or index.root} has two shapes or more, so no query can be scored."
            + ("" if labels else " Give --labels.")
        )
    return score_rows(index.distance_rows(), places, classes)


def _print_table(metrics: dict[str, float]) -> None:
    def row(title: str, prefix: str = "", suffix: str = "") -> list[str]:
        return [title, *(f"{metrics[prefix + key + suffix]:.4f}" for key in HEADINGS)]

    classes = [key.removeprefix("map/") for key in metrics if key.startswith("map/")]
    rows = [row(name, suffix=f"/{name}") for name in classes]
    rows += [[], row("mean over classes", prefix="class_mean_"), row("mean over queries")]
    print_table(["class", *HEADINGS.values()], rows)
    if left_out := int(metrics["queries_left_out"]):
        print(f"Queries left out as the only model of their class: {left_out}")
