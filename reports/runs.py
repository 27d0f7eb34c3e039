"""Finished runs, and which of them may be compared or averaged."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import yaml

from ..support.errors import InputError
from ..support.files import is_clutter
from ..support.progress import notice
from . import paper
from .study_folder import FIRST_STAGES, flat_settings, variant_of

SPLIT_FORMAT_VERSION = 1
RUN_FILES = ("config.yaml", "split.json", "results.json")
# Settings in which the seeds of one experiment, or its runs for each class, may differ.
FREE = re.compile(r"seed_everything|data\.(classes|split_seed)|(.*[._])?(root|dir|dirpath|workers)")
# Where a file lies is free too, but not whether one was given.
FILE_SUFFIXES = (".ckpt", ".json", ".csv", ".safetensors", ".bin", ".pt", ".pth")
OF_GRIDS = re.compile(r"[^/]*/[^/]*(iou|f_score)")
# The papers' order. Other methods follow by name, and a study's variants keep the study's order.
METHOD_ORDER = [
    *("TL-Net", "Voxel-Se-ResNet", "Voxel-ResidualNet", "3DMGNet", "Direct-2D-3D"),
    *("Joint-3DMGNet", "Max pooling", "Mean pooling", "LMPF"),
]


@dataclass(frozen=True)
class Run:
    """A run folder.

    Attributes:
        method: Its variant's name if it belongs to a study, and else its config's `method`.
        variants: The names of that study's variants, the baseline first.
        counts: Each class's numbers of training and test shapes.
    """

    folder: Path
    method: str
    variants: list[str]
    seeds: tuple[str, str]
    settings: dict[str, str]
    results: dict[str, float]
    source: str
    split: str
    resolution: int
    counts: dict[str, tuple[int, int]]
    shapes: dict[str, int]
    ids: frozenset[str]

    @property
    def reconstructs(self) -> bool:
        return any(key.startswith("test/iou@") for key in self.results)

    @property
    def classes(self) -> frozenset[str]:
        return frozenset(self.counts)

    @property
    def is_on_paper_data(self) -> bool:
        data = self.source, self.split, self.resolution
        is_whole = self.counts.items() <= paper.COUNTS.items()
        return is_whole and data == (paper.SOURCE, paper.SPLIT, paper.RESOLUTION)


Experiments = dict[str, list[Run]]


def find_runs(folders: Sequence[Path]) -> list[Run]:
    """The finished runs in or below `folders`, oldest first. Each other one gets a notice."""
    found: dict[Path, Path] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give run folders, or one above them.")
        found |= {run.resolve(): run for run in _run_folders(folder, set())}
    runs = []
    for folder in found.values():
        if isinstance(run := read_run(folder), str):
            notice(f"Left out {folder}: {run}.")
        else:
            runs.append(run)
    if not runs:
        places = ", ".join(map(str, folders))
        raise InputError(f"No finished run lies in or below {places}. `lightning fit` makes one.")
    return sorted(runs, key=lambda run: ((run.folder / "results.json").stat().st_mtime, run.folder))


def by_data(runs: list[Run]) -> list[list[Run]]:
    """Groups of runs with one task and one data set, which may share a table."""
    groups: list[list[Run]] = []
    for whole in sorted(runs, key=lambda run: (run.source, run.split, not run.is_on_paper_data)):
        for run in _by_task(whole):
            fitting = (group for group in groups if all(_share_data(run, each) for each in group))
            if not (group := next(fitting, [])):
                groups.append(group)
            group.append(run)
    return list(map(_without_repeats, groups))


def by_experiment(runs: list[Run]) -> Experiments:
    """Runs that differ only in seeds and classes, by the name of their row, in the rows' order."""
    order = [*runs[0].variants, *METHOD_ORDER, *sorted(run.method for run in runs)] if runs else []
    experiments: Experiments = {}
    for method in dict.fromkeys(order):
        peers = [run for run in runs if run.method == method]
        keys = sorted(set().union(*(peer.settings for peer in peers)))
        keys = [key for key in keys if len({peer.settings.get(key) for peer in peers}) > 1]
        labelled = defaultdict(list)
        for run in peers:
            differences = [f"{key}={run.settings.get(key, 'null')}" for key in keys]
            # A model of one class and a model of several are no seeds of each other.
            class_sets = {peer.classes for peer in peers if peer.settings == run.settings}
            if any(first & second for first, second in combinations(class_sets, 2)):
                joint = f"one model for {' + '.join(sorted(run.classes))}"
                differences.append(joint if len(run.classes) > 1 else "one model per class")
            labelled[f"{method} ({', '.join(differences)})" if differences else method].append(run)
        experiments |= sorted(labelled.items())
    return experiments


def tested_counts(runs: list[Run]) -> dict[str, int]:
    """The number of test shapes of each class that has any, in the 3DMGNet paper's order."""
    counts = {name: count for run in runs for name, (_, count) in run.counts.items() if count}
    order = paper.COUNTS if counts.keys() <= paper.COUNTS.keys() else sorted(counts)
    return {name: counts[name] for name in order if name in counts}


def describe_data(runs: list[Run], split: str = "test") -> str:
    first, counts = runs[0], tested_counts(runs)
    classes = "1 class" if len(counts) == 1 else f"{len(counts)} classes"
    shapes = f"{sum(counts.values()):,} test shapes"
    if split == "val":
        held = {
            name: run.shapes[name] - sum(run.counts[name]) for run in runs for name in run.counts
        }
        shapes = f"{sum(held.values()):,} validation shapes"
    text = f"{first.source}, {first.split} split, {classes}, {shapes}"
    return text + f", {first.resolution}³ voxels" * first.reconstructs


def _without_repeats(runs: list[Run]) -> list[Run]:
    """Of runs with the same settings, classes and seeds, the last: a repeat is no new seed."""
    last: dict[object, Run] = {}
    for run in runs:
        key = run.method, run.seeds, run.classes, frozenset(run.settings.items())
        if key in last:
            notice(f"Left out {last[key].folder}: {run.folder} repeats it with the same seeds.")
        last[key] = run
    return list(last.values())


def _by_task(run: Run) -> list[Run]:
    """A run of both tasks counts as one of each."""
    if not (run.reconstructs and "test/map" in run.results):
        return [run]
    grids = {key: value for key, value in run.results.items() if OF_GRIDS.match(key)}
    others = {key: value for key, value in run.results.items() if key not in grids}
    return [replace(run, results=grids), replace(run, results=others)]


def _share_data(first: Run, second: Run) -> bool:
    def kind(run: Run) -> tuple[object, ...]:
        # Reconstructions of separate classes merge, but retrieval depends on all classes.
        own = (run.resolution, run.is_on_paper_data) if run.reconstructs else run.classes
        return run.source, run.split, own

    if kind(first) != kind(second):
        return False
    if first.classes == second.classes and first.ids != second.ids:
        return False
    return all(
        (first.shapes[name], first.counts[name][1]) == (second.shapes[name], second.counts[name][1])
        for name in first.classes & second.classes
    )


def _run_folders(folder: Path, visited: set[Path]) -> Iterator[Path]:
    # A folder with a config of its own may also lie above runs.
    is_above_runs = not (folder / "split.json").exists() and any(folder.rglob("split.json"))
    if any((folder / name).is_file() for name in RUN_FILES) and not is_above_runs:
        yield folder
    elif folder.resolve() not in visited:
        visited.add(folder.resolve())
        for entry in sorted(folder.iterdir()):
            if entry.is_dir() and not is_clutter(entry.name):
                yield from _run_folders(entry, visited)


def read_run(folder: Path) -> Run | str:
    """The run, or why it is no result."""
    if missing := [name for name in RUN_FILES if not (folder / name).is_file()]:
        return f"the run is unfinished (no {', '.join(missing)})"
    config, split, results = (read_mapping(folder / name) for name in RUN_FILES)
    if split.get("format_version") != SPLIT_FORMAT_VERSION:
        raise InputError(
            f"{folder / 'split.json'} has format version {split.get('format_version')}, not "
            f"{SPLIT_FORMAT_VERSION}. Report it with the version of shapelight that made it."
        )
    variant, variants, seeded = variant_of(folder)
    try:
        settings = {
            key: "a file" if value.endswith(FILE_SUFFIXES) else value
            for key, value in flat_settings(config).items()
            if not (FREE.fullmatch(key) or key in seeded or FIRST_STAGES in value)
        }
        if settings.get("trainer.fast_dev_run", "false") not in ("false", "0"):
            return "it is a fast_dev_run"
        if settings.get("trainer.limit_test_batches", "1.0") != "1.0":
            return "its test was cut short by limit_test_batches"
        parts, classes, seed = split["counts"], split["classes"], config.get("seed_everything")
        run = Run(
            folder=folder,
            method=str(variant or config.get("method") or config.get("name") or folder.name),
            variants=variants,
            # A run that was given no number drew a seed of its own.
            seeds=(str(seed if type(seed) is int else folder), str(split["split_seed"])),
            settings=settings,
            # A null stands for NaN, and must not drop a failed seed from a mean.
            results={
                key: math.nan if value is None else float(value)
                for key, value in results.items()
                if key.startswith("test/")
            },
            source=str(split["source"]),
            split=str(split["split"]),
            resolution=int(settings.get("data.resolution", paper.RESOLUTION)),
            counts={
                name: (int(parts["train"].get(name, 0)), int(parts["test"].get(name, 0)))
                for name in classes
            },
            shapes={name: sum(part.get(name, 0) for part in parts.values()) for name in classes},
            ids=frozenset(str(shape) for part in split["ids"].values() for shape in part),
        )
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{folder}: its files are not as `lightning fit` writes them ({error!r}). "
            "Restore them, or leave this run out."
        ) from error
    return run if run.results else "it holds no test"


def read_mapping(path: Path) -> dict[str, Any]:
    """A run's JSON or YAML file."""
    remedy, text = "Restore the file, or leave this run out.", path.read_bytes()
    try:
        content = json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read: {error}. {remedy}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no names with values. {remedy}")
    return content
