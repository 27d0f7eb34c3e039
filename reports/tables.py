"""The papers' tables, filled from finished runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..support.errors import InputError
from . import paper
from .runs import Run, by_data, by_experiment, find_runs, without_repeats

TableName = Literal["3", "4", "5", "pooling"]
Experiments = dict[tuple[str, str], list[Run]]

FLOOR, DIRECT, JOINT = "Mean training shape", "Direct-2D-3D", "Joint-3DMGNet"
ABLATION = ["TL-Net", "Voxel-Se-ResNet", "Voxel-ResidualNet", "3DMGNet"]
METHOD_ORDER = [FLOOR, *ABLATION, DIRECT, JOINT, "Max pooling", "Mean pooling", "LMPF"]
POOLING_COLUMNS = {
    "svm_accuracy": "SVM accuracy",
    "svm_class_mean_accuracy": "SVM, class mean",
    "accuracy": "softmax accuracy",
    "class_mean_accuracy": "softmax, class mean",
    "map": "mAP",
    "nn": "NN",
    "ft": "FT",
    "st": "ST",
    "e": "E",
    "dcg": "DCG",
}


@dataclass(frozen=True)
class Cell:
    """A mean over `n` seeds with its sample standard deviation. A quoted figure has neither."""

    mean: float
    std: float | None = None
    n: int | None = None


@dataclass(frozen=True)
class Row:
    labels: list[str]
    cells: list[Cell | None]


@dataclass(frozen=True)
class Table:
    name: TableName
    title: str
    data: str
    label_headings: list[str]
    headings: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)


def make_tables(folders: Sequence[Path], only: TableName | None = None) -> list[Table]:
    """Every table that the runs in or below `folders` can fill, once for each data set."""
    tables: list[Table] = []
    for group in by_data(find_runs(folders)):
        runs = without_repeats(group)
        tables += _reconstruction_tables(runs) if runs[0].reconstructs else [_pooling_table(runs)]
    chosen = [table for table in tables if only in (None, table.name)]
    if not chosen:
        names = ", ".join(sorted({table.name for table in tables}))
        raise InputError(f"These runs do not fill table {only}. For --table, choose from: {names}.")
    return chosen


def _pooling_table(runs: list[Run]) -> Table:
    rows = [
        Row([label], [_over_seeds(_values(seeds, f"test/{key}")) for key in POOLING_COLUMNS])
        for label, seeds in _labelled(by_experiment(runs)).items()
    ]
    title = "View pooling (after the LMPF paper)"
    return Table("pooling", title, _data(runs), ["method"], list(POOLING_COLUMNS.values()), rows)


def _reconstruction_tables(runs: list[Run]) -> Iterator[Table]:
    data = f"{_data(runs)}, {runs[0].resolution}³ voxels"
    if ablation := [run for run in runs if run.method != JOINT]:
        rows, notes = _iou_rows(ablation, paper.TABLE_3_THRESHOLDS, paper.TABLE_3)
        headings = [f"IoU@{threshold}" for threshold in paper.TABLE_3_THRESHOLDS]
        title = "Ablation (the 3DMGNet paper's table 3)"
        yield Table("3", title, data, ["class", "method"], headings, rows, notes)

    rows, notes = _iou_rows(runs, paper.TABLE_4_THRESHOLDS, paper.TABLE_4)
    cells = {tuple(row.labels): row.cells[0] for row in rows}
    names = list(dict.fromkeys(name for name, _ in cells))
    methods = sorted(dict.fromkeys(method for _, method in cells), key=_is_quoted)
    rows = [Row([name], [cells.get((name, method)) for method in methods]) for name in names]
    title = "Methods by IoU@0.3 (the 3DMGNet paper's table 4)"
    yield Table("4", title, data, ["class"], methods, rows, notes)

    if joint := [run for run in runs if run.method in (DIRECT, JOINT)]:
        classes = _classes(joint)
        joint += [run for run in runs if run.method == "TL-Net" and run.classes & set(classes)]
        rows, notes = _iou_rows(joint, paper.TABLE_5_THRESHOLDS, paper.TABLE_5, classes)
        headings = [f"IoU@{threshold}" for threshold in paper.TABLE_5_THRESHOLDS]
        title = "Joint training (the 3DMGNet paper's table 5)"
        yield Table("5", title, data, ["class", "method"], headings, rows, notes)


def _iou_rows(
    runs: list[Run],
    thresholds: tuple[float, ...],
    quoted: paper.Figures,
    classes: list[str] | None = None,
) -> tuple[list[Row], list[str]]:
    """A row for each class or mean and each method, and notes on them."""
    classes = classes or _classes(runs)
    measured = _labelled(by_experiment(runs))
    experiments = _labelled(by_experiment(_floors(runs))) | measured
    # Means compare only over the same classes: those that the table's own methods all have.
    own_methods = quoted[paper.CLASS_MEAN]
    compared = [seeds for seeds in measured.values() if seeds[0].method in own_methods]
    covered = [_classes(seeds) for seeds in compared or measured.values()]
    shared = [name for name in classes if all(name in names for names in covered)]
    tested = {name: run.counts[name][1] for run in runs for name in shared if name in run.counts}

    blocks = [(name, {name: 1}) for name in classes]
    if len(shared) > 1:
        blocks += [(paper.CLASS_MEAN, dict.fromkeys(shared, 1)), (paper.SHAPE_MEAN, tested)]
    quoted_classes = quoted.keys() - {paper.CLASS_MEAN, paper.SHAPE_MEAN}
    rows = []
    for name, weights in blocks:
        for label, seeds in experiments.items():
            cells = [_iou(seeds, threshold, weights) for threshold in thresholds]
            if any(cells):
                rows.append(Row([name, label], cells))
        if runs[0].is_on_paper_data and (name in classes or weights.keys() == quoted_classes):
            for method, figures in quoted.get(name, {}).items():
                rows.append(Row([name, f"{method} (paper)"], [Cell(iou) for iou in figures]))

    notes = []
    if len(classes) > 1 and shared != classes:
        notes.append(
            f"Means cover the classes that the methods share: {', '.join(shared) or 'none'}."
        )
    if not runs[0].is_on_paper_data:
        notes.append("The paper's figures are left out, since this is not its data and split.")
    return rows, notes


def _is_quoted(label: str) -> bool:
    return label.endswith(" (paper)")


def _floors(runs: list[Run]) -> list[Run]:
    """The mean training shape as a method. It depends on the training shapes alone."""
    floors = {}
    for run in runs:
        results = {
            key.replace("mean_shape_", "", 1): value
            for key, value in run.results.items()
            if key.startswith("test/mean_shape_")
        }
        seeds = "", run.seeds[1]
        if results:
            floor = replace(run, method=FLOOR, seeds=seeds, settings={}, results=results)
            floors[run.classes, seeds] = floor
    return list(floors.values())


def _iou(runs: list[Run], threshold: float, weights: dict[str, int]) -> Cell | None:
    """The weighted mean over classes, taken for each seed that covers them all."""
    by_class = {name: _values(runs, f"test/iou@{threshold}/{name}") for name in weights}
    if not all(by_class.values()):
        return None
    total = sum(weights.values())
    first, *others = by_class.values()
    if all(values.keys() == first.keys() for values in others):
        return _over_seeds(
            {
                seed: sum(weight * by_class[name][seed] for name, weight in weights.items()) / total
                for seed in first
            }
        )
    # The classes were run with different seeds, which gives a mean but no spread.
    mean = sum(weights[name] * sum(seeds.values()) / len(seeds) for name, seeds in by_class.items())
    return Cell(mean / total, None, min(map(len, by_class.values())))


def _values(runs: list[Run], key: str) -> dict[tuple[str, str], float]:
    return {run.seeds: run.results[key] for run in runs if key in run.results}


def _over_seeds(by_seed: dict[tuple[str, str], float]) -> Cell | None:
    if not (values := list(by_seed.values())):
        return None
    count = len(values)
    mean = sum(values) / count
    squares = sum((value - mean) ** 2 for value in values)
    return Cell(mean, math.sqrt(squares / (count - 1)) if count > 1 else None, count)


def _labelled(experiments: Experiments) -> dict[str, list[Run]]:
    """The experiments by their rows' names, in the papers' order."""

    def place(key: tuple[str, str]) -> tuple[int, tuple[str, str]]:
        return [*METHOD_ORDER, key[0]].index(key[0]), key

    return {
        f"{method} ({differences})" if differences else method: experiments[method, differences]
        for method, differences in sorted(experiments, key=place)
    }


def _classes(runs: list[Run]) -> list[str]:
    """The classes with test shapes, in the paper's order where it has them all."""
    names = {name for run in runs for name, (_, tested) in run.counts.items() if tested}
    if names <= paper.COUNTS.keys():
        return [name for name in paper.COUNTS if name in names]
    return sorted(names)


def _data(runs: list[Run]) -> str:
    counts = {name: count for run in runs for name, count in run.counts.items()}
    classes = "1 class" if len(counts) == 1 else f"{len(counts)} classes"
    tested = sum(tested for _, tested in counts.values())
    return f"{runs[0].source}, {runs[0].split} split, {classes}, {tested:,} test shapes"
