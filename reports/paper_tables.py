"""The 3DMGNet paper's tables 3 to 5, filled from finished runs."""

from collections.abc import Iterator
from dataclasses import replace

from . import paper
from .runs import Run, by_experiment, describe_data, tested_counts
from .tables import Cell, Row, Table, over_seeds

FLOOR, DIRECT, JOINT = "Mean training shape", "Direct-2D-3D", "Joint-3DMGNet"
QUOTED = " (paper)"


def paper_tables(runs: list[Run]) -> Iterator[Table]:
    data = describe_data(runs)
    if ablation := [run for run in runs if run.method != JOINT]:
        rows, notes = _iou_rows(ablation, paper.TABLE_3_THRESHOLDS, paper.TABLE_3)
        headings = [f"IoU@{threshold}" for threshold in paper.TABLE_3_THRESHOLDS]
        title = "Ablation (the 3DMGNet paper's table 3)"
        yield Table("3", title, data, ["class", "method"], headings, rows, notes)

    rows, notes = _iou_rows(runs, paper.TABLE_4_THRESHOLDS, paper.TABLE_4)
    cells = {tuple(row.labels): row.cells[0] for row in rows}
    names = list(dict.fromkeys(name for name, _ in cells))
    methods = sorted(dict.fromkeys(method for _, method in cells), key=lambda m: m.endswith(QUOTED))
    rows = [Row([name], [cells.get((name, method)) for method in methods]) for name in names]
    title = "Methods by IoU@0.3 (the 3DMGNet paper's table 4)"
    yield Table("4", title, data, ["class"], methods, rows, notes)

    if joint := [run for run in runs if run.method in (DIRECT, JOINT)]:
        classes = list(tested_counts(joint))
        joint += [run for run in runs if run.method == "TL-Net" and run.classes & set(classes)]
        rows, notes = _iou_rows(joint, paper.TABLE_5_THRESHOLDS, paper.TABLE_5, classes)
        headings = [f"IoU@{threshold}" for threshold in paper.TABLE_5_THRESHOLDS]
        title = "Joint training (the 3DMGNet paper's table 5)"
        yield Table("5", title, data, ["class", "method"], headings, rows, notes)


def _iou_rows(
    runs: list[Run],
    thresholds: tuple[float, ...],
    quoted: paper.Quoted,
    classes: list[str] | None = None,
) -> tuple[list[Row], list[str]]:
    """A row for each class or mean and each method, and notes on them."""
    classes = classes or list(tested_counts(runs))
    measured = by_experiment(runs)
    experiments = by_experiment(floors(runs)) | measured
    # Means compare only over the same classes: those that the table's own methods all have.
    own_methods = quoted[paper.CLASS_MEAN]
    compared = [seeds for seeds in measured.values() if seeds[0].method in own_methods]
    covered = [tested_counts(seeds) for seeds in compared or measured.values()]
    shared = [name for name in classes if all(name in names for names in covered)]
    tested = {name: count for name, count in tested_counts(runs).items() if name in shared}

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
            for method, ious in quoted.get(name, {}).items():
                rows.append(Row([name, method + QUOTED], [Cell(iou) for iou in ious]))

    notes = []
    if len(classes) > 1 and shared != classes:
        notes.append(
            f"Means cover the classes that the methods share: {', '.join(shared) or 'none'}."
        )
    if not runs[0].is_on_paper_data:
        notes.append("The paper's figures are left out, since this is not its data and split.")
    return rows, notes


def floors(runs: list[Run]) -> list[Run]:
    """The mean training shape as a method. It depends on the training shapes alone."""
    found = {}
    for run in runs:
        results = {
            key.replace("mean_shape_", "", 1): value
            for key, value in run.results.items()
            if key.startswith("test/mean_shape_")
        }
        if results:
            floor = replace(run, method=FLOOR, seeds=("", run.seeds[1]), settings={})
            found[run.classes, floor.seeds] = replace(floor, results=results)
    return list(found.values())


def _iou(runs: list[Run], threshold: float, weights: dict[str, int]) -> Cell | None:
    """The weighted mean over classes."""
    keys, total = [f"test/iou@{threshold}/{name}" for name in weights], sum(weights.values())
    shares = [
        {run.seeds: run.results[key] * (weight / total) for run in runs if key in run.results}
        for key, weight in zip(keys, weights.values(), strict=True)
    ]
    if not all(shares):
        return None
    if all(by_seed.keys() == shares[0].keys() for by_seed in shares):
        return over_seeds([sum(by_seed[seed] for by_seed in shares) for seed in shares[0]])
    # The classes were run with different seeds, which gives a mean but no spread.
    mean = sum(sum(by_seed.values()) / len(by_seed) for by_seed in shares)
    return Cell(mean, None, min(map(len, shares)))
