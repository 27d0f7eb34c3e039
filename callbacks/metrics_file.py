"""metrics.csv. Lightning's CSVLogger would delete it when a run resumes."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from ..support.files import replacing


class MetricsFile(Logger):
    """Appends a row for each report to `metrics.csv` in `folder`."""

    def __init__(self, folder: str | Path) -> None:
        super().__init__()
        self.path = Path(folder, "metrics.csv")
        self._columns: list[str] = []

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return str(self.path.parent)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """They are in config.yaml."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        row = {"step": step, **metrics}
        if not row.keys() <= set(self._columns):
            self._rewrite([*self._rows(), row])
            return
        with self.path.open("a", newline="", encoding="utf-8") as file:
            csv.DictWriter(file, self._columns).writerow(row)

    @rank_zero_only
    def keep_epochs(self, count: int) -> None:
        """Drops the rows that a resumed run will write again."""
        rows = self._rows()
        tested = [any(row[key] for key in row if key.startswith("test/")) for row in rows]
        kept = [row for row, test in zip(rows, tested, strict=True) if not test]
        if rows:
            self._rewrite([row for row in kept if int(row.get("epoch") or 0) < count])

    def _rows(self) -> list[dict[str, Any]]:
        if not self.path.exists():
            return []
        with self.path.open(newline="", encoding="utf-8") as file:
            # A killed run may have left half a line.
            return list(csv.DictReader(line for line in file if line.endswith("\n")))

    def _rewrite(self, rows: list[dict[str, Any]]) -> None:
        self._columns = list(dict.fromkeys(column for row in rows for column in row))
        with (
            replacing(self.path) as partial,
            partial.open("w", newline="", encoding="utf-8") as file,
        ):
            writer = csv.DictWriter(file, self._columns)
            writer.writeheader()
            writer.writerows(rows)
