"""Whatever metrics the runs hold, by method, and each method's difference from a baseline."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from .paper_tables import floors
from .runs import Experiments, Run, by_experiment, describe_data, tested_counts
from .tables import Row, Table, over_seeds, paired

Seeds = tuple[str, str]

HEADINGS = {
    "svm_accuracy": "SVM accuracy",
    "svm_class_mean_accuracy": "SVM, class mean",
    "accuracy": "softmax accuracy",
    "class_mean_accuracy": "softmax, class mean",
    "map": "mAP",
    **{name: name.upper() for name in ("nn", "ft", "st", "e", "dcg")},
}
# Shown only when asked for. Losses do not compare between variants that weigh them differently.
DETAILS = re.compile(r"/|class_mean_(?!accuracy)|^mean_shape_|^queries_left_out$|(^|_)loss$")


def comparison_tables(
    runs: list[Run], split: str, baseline: str | None, patterns: Sequence[str]
) -> Iterator[Table]:
    """The means on `split`, test or val, and if `baseline` names a row, the differences from it."""
    held = dict.fromkeys(
        key.removeprefix(f"{split}/")
        for run in sorted(runs, key=lambda run: run.folder)
        for key in run.results
        if key.startswith(f"{split}/")
    )
    names = [name for name in dict.fromkeys([*HEADINGS, *held]) if name in held]
    if not (names := chosen(names, patterns, DETAILS)):
        return
    keys, experiments = [f"{split}/{name}" for name in names], by_experiment(runs)
    classes = tested_counts(runs).keys()

    rows = []
    for label, own in (by_experiment(floors(runs)) | experiments).items():
        covered = tested_counts(own)
        label += "" if covered.keys() == classes else f" ({' + '.join(covered)})"
        rows.append(Row([label], [over_seeds(_by_seed(own, key).values()) for key in keys]))
    name = "pooling" if "map" in held else "metrics"
    table = Table(
        name if split == "test" else "validation",
        "Test metrics" if split == "test" else "Validation metrics at the last epoch",
        describe_data(runs, split),
        ["method"],
        list(map(heading, names)),
        [row for row in rows if any(row.cells)],
    )
    yield table
    if baseline in experiments and (rows := _differences(experiments, baseline, keys)):
        name = "differences" if split == "test" else "validation"
        yield replace(table, name=name, title=f"{table.title}, minus {baseline}", rows=rows)


def chosen(names: list[str], patterns: Sequence[str], details: re.Pattern[str]) -> list[str]:
    """The metrics that match `patterns`, in their order, or without any, all but the details."""
    if not patterns:
        return [name for name in names if not details.search(name)]
    return list({name: 0 for pattern in patterns for name in names if fnmatchcase(name, pattern)})


def heading(name: str) -> str:
    plain = name.replace("iou@", "IoU@").replace("f_score", "F-score").replace("fused_", "fused ")
    return HEADINGS.get(name, plain)


def _differences(experiments: Experiments, baseline: str, keys: list[str]) -> list[Row]:
    """Runs pair up by their seeds, and only where both methods cover the same classes."""
    rows, base = [], experiments[baseline]
    for label, own in experiments.items():
        if label != baseline and tested_counts(own) == tested_counts(base):
            pairs = [(_by_seed(own, key), _by_seed(base, key)) for key in keys]
            gaps = [[new[seed] - old[seed] for seed in new if seed in old] for new, old in pairs]
            rows.append(Row([label], list(map(paired, gaps))))
    return [row for row in rows if any(row.cells)]


def _by_seed(runs: list[Run], key: str) -> dict[Seeds, float]:
    """Each seed's value. Its models of separate classes merge, if it has all of them."""
    runs, parts = [run for run in runs if key in run.results], defaultdict(list)
    for run in sorted(runs, key=lambda run: run.folder):
        parts[run.seeds].append(run)
    values, classes = {}, tested_counts(runs).keys()
    for seeds, own in parts.items():
        if tested_counts(own).keys() == classes:
            counts = [tested_counts([run]).values() for run in own]
            weights = list(map(len if "class_mean_" in key else sum, counts))
            shares = [weight / sum(weights) for weight in weights]
            values[seeds] = sum(s * run.results[key] for s, run in zip(shares, own, strict=True))
    return values
