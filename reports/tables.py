"""A table of means over seeds, or of paired differences."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cell:
    """A mean over `n` seeds with its sample standard deviation. A quoted metric has neither."""

    mean: float
    std: float | None = None
    n: int | None = None


@dataclass(frozen=True)
class Difference(Cell):
    """The mean of `n` paired differences, with its 95% interval by Student's t if n > 1."""

    low: float | None = None
    high: float | None = None

    @property
    def is_clear(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


@dataclass(frozen=True)
class Row:
    labels: list[str]
    cells: list[Cell | None]


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    data: str
    label_headings: list[str]
    headings: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)


def over_seeds(values: Collection[float]) -> Cell | None:
    if not (count := len(values)):
        return None
    mean = math.fsum(values) / count if all(map(math.isfinite, values)) else math.nan
    squares = math.fsum((value - mean) ** 2 for value in values)
    return Cell(mean, math.sqrt(squares / (count - 1)) if count > 1 else None, count)


def paired(differences: Collection[float]) -> Difference | None:
    from scipy.special import stdtrit

    if not (cell := over_seeds(differences)):
        return None
    if cell.std is None:
        return Difference(cell.mean, None, 1)
    count = len(differences)
    margin = float(stdtrit(count - 1, 0.975)) * cell.std / math.sqrt(count)
    return Difference(cell.mean, cell.std, count, cell.mean - margin, cell.mean + margin)
