"""A run's metrics.csv, epoch by epoch."""

import csv
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ..support.errors import InputError


@dataclass
class Curves:
    """Keys are `val/NAME`, or `train/NAME` for what any stage logs. Epochs count from 1.

    Attributes:
        means: Each key's mean in each epoch that has one.
        logged: All of each key's values, in order.
        stages: Each epoch's stage.
    """

    means: dict[str, dict[int, float]] = field(default_factory=dict)
    logged: dict[str, list[float]] = field(default_factory=dict)
    stages: dict[int, str] = field(default_factory=dict)

    @property
    def last_validation(self) -> dict[str, float]:
        validated = {key: means for key, means in self.means.items() if key.startswith("val/")}
        last = max(map(max, validated.values()), default=0)
        return {key: means[last] for key, means in validated.items() if last in means}


def read_curves(folder: Path) -> Curves:
    """Empty for a folder without metrics.csv."""
    curves, path, last_step = Curves(), folder / "metrics.csv", 0
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    steps: dict[tuple[str, int], int] = defaultdict(int)
    try:
        # A killed run may have left half a line.
        for row in csv.DictReader(text.split("\n")[:-1]):
            values = {key: value for key, value in row.items() if value and "/" in key}
            if not row.get("epoch") or any(key.startswith("test/") for key in values):
                continue
            epoch, weight = int(float(row["epoch"])) + 1, 1
            if training := row.get("stage"):
                # A training row holds the means since the row before.
                weight, last_step = max(1, int(row["step"]) - last_step), int(row["step"])
            for key, value in values.items():
                prefix, _, name = key.partition("/")
                if training:
                    curves.stages[epoch], key = prefix, f"train/{name}"
                means = curves.means.setdefault(key, {})
                steps[key, epoch] += weight
                share = weight / steps[key, epoch]
                means[epoch] = (1 - share) * means.get(epoch, 0.0) + share * float(value)
                curves.logged.setdefault(key, []).append(float(value))
    except (csv.Error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Restore or remove it.") from error
    return curves
