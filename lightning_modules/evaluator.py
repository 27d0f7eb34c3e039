"""What judges a head: its metrics, its pictures and its files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL.Image import Image
from torch import Tensor

if TYPE_CHECKING:
    from .evaluation import Evaluation

SHAPES_SHOWN = 6


class Evaluator:
    """One is made for each validation and test. A head names its class as `evaluator`.

    All ranks call `update` and `compute`, and only the first calls the rest.

    Attributes:
        reads: The outputs and batch fields that `update` needs.
        main_metrics: Those whose mean chooses best.ckpt. Higher is better.
    """

    reads: Sequence[str] = ()
    main_metrics: Sequence[str] = ()

    def __init__(self, evaluation: "Evaluation") -> None:
        self.evaluation = evaluation

    def update(self, values: Mapping[str, Any]) -> None:
        """Takes in a batch. `values["index"]` says which shapes it holds."""

    def compute(self) -> Mapping[str, Tensor | float]:
        """NAME and, where it has them, class_mean_NAME and NAME/CLASS."""
        return {}

    def by_shape(self) -> Mapping[str, Sequence[Any]]:
        """Columns for the table of shapes, in the order of `evaluation.index`."""
        return {}

    def pictures(self) -> Mapping[str, Image]:
        return {}

    def write(self, folder: Path) -> None:
        """Saves files after a test."""


def shown_rows(name: str, scores: Tensor, testing: bool) -> dict[str, list[int]]:
    """The rows for each picture: a few that cover the classes, and in a test the worst."""
    count = min(SHAPES_SHOWN, len(scores))
    spread = [(2 * place + 1) * len(scores) // (2 * count) for place in range(count)]
    worst = scores.nan_to_num(float("inf")).argsort(stable=True)[:count].tolist()
    return {name: spread} | ({f"worst_{name}": worst} if testing else {})
