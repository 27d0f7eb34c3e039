"""The Princeton Shape Benchmark's files: classes in a .cla, and distances in a .matrix.

A .matrix follows the .cla, which lists models class by class. The ids written here are the shapes'
indices and ties go to the lower id, so that the grouping changes no figure.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np
import torch
from torch import Tensor

from ..support.cla import read_cla
from ..support.errors import InputError
from ..support.files import replacing
from .distances import distance_rows
from .ranking import retrieval_figures

MATRIX_TYPE = np.dtype("<f4")
CHUNK_ROWS, PROBED_ROWS = 128, 256


def write_matrix(path: Path, embeddings: Tensor, labels: Tensor | None = None) -> None:
    """Writes the distances of embeddings [N, D], in the order that `write_cla` gives `labels`.

    Leave `labels` out only if the shapes are sorted by label already.
    """
    if labels is not None:
        embeddings = embeddings[labels.argsort(stable=True).to(embeddings.device)]
    with replacing(path) as partial, partial.open("wb") as file:
        for chunk in distance_rows(embeddings):
            file.write(chunk.cpu().numpy().astype(MATRIX_TYPE, copy=False).data)


def write_cla(path: Path, labels: Tensor, class_names: list[str]) -> None:
    """Writes labels [N]. Spaces separate the format's fields, so one in a name becomes %20."""
    lines = ["PSB 1", f"{len(class_names)} {len(labels)}"]
    for label, name in enumerate(class_names):
        ids = (labels == label).nonzero()[:, 0].tolist()
        word = re.sub(r"[\s%]", lambda match: quote(match[0]), name)
        lines += ["", f"{word} 0 {len(ids)}", *map(str, ids)]
    with replacing(path) as partial:
        partial.write_text("\n".join(lines) + "\n", encoding="utf-8")


def read_matrix(path: Path, models: int) -> np.ndarray:
    """Maps a .matrix into memory as float32 [models, models]."""
    size, expected = path.stat().st_size, models * models * MATRIX_TYPE.itemsize
    if size != expected:
        hint = "It has the size of float64: convert it." if size == 2 * expected else ""
        raise InputError(
            f"{path} has {size:,} bytes, but {models} x {models} raw float32 distances take "
            f"{expected:,}. {hint or 'Give the binary matrix that belongs to the .cla file.'}"
        )
    return np.memmap(path, MATRIX_TYPE, "r", shape=(models, models))


def score_files(matrix: Path, cla: Path, similarity: bool = False) -> dict[str, float]:
    """What `ShapeRetrieval` reports, for anyone's distances, or else similarities."""
    classification = read_cla(cla)
    if len(set(classification.labels)) == len(classification.labels):
        raise InputError(f"{cla} has no class of two models or more, so no query can be scored.")
    distances = read_matrix(matrix, len(classification.ids))
    by_id, sign = np.argsort(classification.ids), np.float32(-1 if similarity else 1)
    if _is_reversed(distances, np.array(classification.labels), sign):
        held, remedy = ("distances", "Leave out") if similarity else ("similarities", "Add")
        raise InputError(
            f"{matrix} seems to hold {held}: the models of a query's class lie at the far end of "
            f"its row. {remedy} --similarity."
        )

    def chunks() -> Iterator[Tensor]:
        for start in range(0, len(by_id), CHUNK_ROWS):
            rows = by_id[start : start + CHUNK_ROWS]
            chunk = sign * distances[rows].take(by_id, axis=1)
            # No query retrieves itself, and some tools mark that with NaN.
            np.fill_diagonal(chunk[:, start:], 0)
            if (broken := np.isnan(chunk).any(1)).any():
                row = rows[broken][0] + 1
                raise InputError(f"{matrix}, row {row}: a distance is NaN. Write a number there.")
            yield torch.from_numpy(chunk)

    labels = torch.tensor(classification.labels)[by_id]
    figures = retrieval_figures(chunks(), labels, None, classification.class_names)
    return {key: figure.item() for key, figure in figures.items()}


def _is_reversed(matrix: np.ndarray, labels: np.ndarray, sign: np.float32) -> bool:
    """Whether the smallest of `sign * matrix` are the farthest.

    The diagonal does not settle it, since tools blank it with 0, NaN or a huge number.
    """
    own_ranks, class_ranks = [], []
    for row in range(0, len(labels), -(-len(labels) // PROBED_ROWS)):
        values = sign * matrix[row]
        others, is_mate = np.delete(values, row), np.delete(labels == labels[row], row)
        own_ranks.append(np.mean(others < values[row]))
        if is_mate.any() and not is_mate.all():
            mates, strangers = others[is_mate], np.sort(others[~is_mate])
            nearer = np.searchsorted(strangers, mates) + np.searchsorted(strangers, mates, "right")
            class_ranks.append(nearer.mean() / (2 * len(strangers)))
    if not class_ranks:
        return False
    # By chance a rank is 0.5, give or take 0.29 for one query.
    excess = np.mean(class_ranks) - 0.5
    beyond_chance = excess > max(0.1, 0.9 / np.sqrt(len(class_ranks)))
    return bool(beyond_chance or (excess > 0 and np.mean(own_ranks) > 0.5))
