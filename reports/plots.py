"""Plots of one run's losses, and of several methods' curves side by side."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..support.errors import unknown_choice
from ..support.files import replacing
from .comparison import chosen, heading
from .curves import Curves, read_curves
from .runs import Run, by_data, by_experiment, describe_data

PANEL_INCHES, MOST_COLUMNS, DPI = (4.2, 3.2), 3, 110
# The total loss is among them, since methods may weigh their losses differently.
DETAILS = re.compile(
    r"class_mean_|iou@0\.[1579]|(\b|_)lr\b|^(loss|nn|ft|st|e|dcg|queries_left_out)$"
)
LMPF_WEIGHTS = ["train/w1", "train/w2"]
# Users' names stay text, and the same runs give the same file.
STYLE: Any = {"text.parse_math": False, "svg.hashsalt": "", "axes.grid": True, "grid.alpha": 0.25}
UNDATED = {".png": None, ".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


def plot_losses(folder: Path) -> None:
    """Writes pictures/losses.png: the weighted total, then each loss where there are several."""
    curves = read_curves(folder)
    logged = [key.removeprefix("train/") for key in curves.means if key.startswith("train/")]
    single = [name for name in logged if name.endswith("_loss")]
    names = ["loss", *single * (len(single) > 1)] if "loss" in logged else single
    if not names:
        return
    stages = [
        (name, list(epochs)) for name, epochs in groupby(curves.stages, curves.stages.__getitem__)
    ]
    with _panels(len(names), folder / "pictures" / "losses.png") as (figure, panels):
        for name, panel in zip(names, panels, strict=True):
            _label_epochs(panel, name.replace("_", " "))
            for number, (stage, epochs) in enumerate(stages):
                left, right = epochs[0] - 0.5, epochs[-1] + 0.5
                panel.axvspan(left, right, color="grey", alpha=0.12 * (number % 2), linewidth=0)
                top = panel.get_xaxis_transform()
                panel.text((left + right) / 2, 1.01, stage, transform=top, ha="center", va="bottom")
                # Each stage has a line of its own, since the stages weigh different losses.
                for colour, split in enumerate(["train", "val"]):
                    means = curves.means.get(f"{split}/{name}", {})
                    known = [epoch for epoch in epochs if epoch in means]
                    panel.plot(known, [means[epoch] for epoch in known], f".-C{colour}")
            values = curves.means[f"train/{name}"].values()
            if max(values) > 20 * min(values) > 0:
                panel.set_yscale("log")
                # The usual labels of this scale are formulas, which STYLE turns off.
                panel.yaxis.set(major_formatter="{x:g}", minor_formatter="")
        _legend(figure, ["training", "validation"])


def plot_comparison(
    runs: list[Run], path: Path, metrics: Sequence[str] = (), overwrite: bool = True
) -> None:
    """A panel for each curve: a faint line for each run, and a strong one for a method's mean."""
    methods = {label: list(map(read_curves, own)) for label, own in _lines(runs).items()}
    held = sorted({key for own in methods.values() for curves in own for key in curves.means})
    names = [key.partition("/")[2] for key in held]
    shown = chosen(names, metrics, DETAILS) or chosen(names, [], DETAILS)
    keys = [key for key, name in zip(held, names, strict=True) if name in shown]
    has_weights = set(LMPF_WEIGHTS) <= set(keys)

    with _panels(len(keys) + has_weights, path, overwrite) as (figure, panels):
        for number, own in enumerate(methods.values()):
            for key, panel in zip(keys, panels, strict=False):
                split, _, name = key.partition("/")
                _label_epochs(panel, f"{split}: {heading(name)}")
                _draw_curves(panel, [each for each in own if key in each.means], key, number)
            if has_weights:
                _draw_weights(panels[-1], own, number)
        figure.suptitle(
            "; ".join(sorted({describe_data([run], "val") for run in runs})[:2]), size=10
        )
        _legend(figure, list(methods))


def _lines(runs: list[Run]) -> dict[str, list[Path]]:
    """The runs that each line averages, which are those of one row of the tables."""
    lines: dict[str, list[Path]] = {}
    for group in by_data(runs):
        for label, own in by_experiment(group).items():
            folders = [run.folder for run in own]
            is_taken = lines.get(label, folders) != folders
            lines[f"{label} ({folders[0]})" if is_taken else label] = folders
    return lines


def _draw_curves(panel: Axes, runs: list[Curves], key: str, number: int) -> None:
    # A training curve breaks off over the stages that do not have it.
    known = [run.stages if key.startswith("train/") else run.means[key] for run in runs]
    epochs = sorted(set().union(*known))
    lines = [[run.means[key].get(epoch, math.nan) for epoch in epochs] for run in runs]
    for line in lines:
        panel.plot(epochs, line, linewidth=0.6, alpha=0.3, **_style(number))
    means = list(map(fmean, zip(*lines, strict=True)))
    panel.plot(epochs, means, marker=".", markersize=4, **_style(number))


def _draw_weights(panel: Axes, runs: list[Curves], number: int) -> None:
    panel.set(xlabel="w1, of the maximum", ylabel="w2, of the mean")
    panel.set_title("LMPF's weights, ending at the dot", size=10)
    for curves in runs:
        w1, w2 = (curves.logged.get(key, []) for key in LMPF_WEIGHTS)
        panel.plot(w1, w2, linewidth=0.8, alpha=0.4, **_style(number))
        panel.plot(w1[-1:], w2[-1:], marker="o", mec="white", zorder=3, **_style(number))


def _style(number: int) -> dict:
    return {"color": f"C{number % 10}", "linestyle": ["-", "--", ":"][number // 10 % 3]}


def _label_epochs(panel: Axes, label: str) -> None:
    panel.set(xlabel="epoch", ylabel=label)
    panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def _legend(figure: Figure, labels: list[str]) -> None:
    lines = [Line2D([], [], **_style(number)) for number in range(len(labels))]
    figure.legend(lines, labels, loc="outside lower center", ncols=4, frameon=False)


@contextmanager
def _panels(count: int, path: Path, overwrite: bool = True) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure with so many panels, which is saved when the block ends."""
    if (suffix := path.suffix.lower()) not in UNDATED:
        raise unknown_choice("kind of plot", suffix, UNDATED)
    columns = 2 if count == 4 else max(1, min(count, MOST_COLUMNS))
    rows, (width, height) = max(1, math.ceil(count / columns)), PANEL_INCHES
    with rc_context(STYLE):
        figure = Figure((max(columns, 1.5) * width, rows * height + 0.7), DPI, layout="constrained")
        yield figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
        with replacing(path, overwrite) as partial:
            figure.savefig(partial, metadata=UNDATED[suffix])
