"""Finished runs, and which of them may be compared or averaged."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import yaml

from ..support.errors import InputError
from ..support.files import is_clutter
from ..support.progress import notice
from . import paper

SPLIT_FORMAT_VERSION = 1
RUN_FILES = ("config.yaml", "split.json", "results.json")
# Settings in which the seeds of one experiment, or its runs for each class, may differ.
INCIDENTAL = re.compile(
    r"name|method|seed_everything|data\.(classes|split_seed|download)"
    r"|trainer\.(logger|profiler|enable_progress_bar|enable_model_summary|log_every_n_steps)(\..*)?"
    r"|config|ckpt_path|(.*[._])?(root|dir|dirpath|workers)"
)
# Where a file lies is incidental too, but not whether one was given.
FILE_SUFFIXES = (".ckpt", ".json", ".csv", ".safetensors", ".bin", ".pt", ".pth")


@dataclass(frozen=True)
class Run:
    """A run folder. `counts` maps a class to its numbers of training and test shapes."""

    folder: Path
    method: str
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


def find_runs(folders: Sequence[Path]) -> list[Run]:
    """The finished runs in or below `folders`, oldest first. Unfinished ones get a notice."""
    found: dict[Path, Path] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give run folders, or one above them.")
        found |= {run.resolve(): run for run in _run_folders(folder, set())}
    finished = []
    for folder in found.values():
        if missing := [name for name in RUN_FILES if not (folder / name).is_file()]:
            notice(f"Left out {folder}: the run is unfinished (no {', '.join(missing)}).")
        else:
            finished.append(folder)
    if not finished:
        places = ", ".join(map(str, folders))
        raise InputError(f"No finished run lies in or below {places}. `lightning fit` makes one.")
    finished.sort(key=lambda folder: ((folder / "results.json").stat().st_mtime, folder))
    return [run for folder in finished for run in _by_task(_read_run(folder))]


def by_data(runs: list[Run]) -> list[list[Run]]:
    """Groups of runs with one task and one data set, which may share a table."""
    groups: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: (run.source, run.split, not run.is_on_paper_data)):
        for group in groups:
            if all(_share_data(run, other) for other in group):
                group.append(run)
                break
        else:
            groups.append([run])
    return groups


def by_experiment(runs: list[Run]) -> dict[tuple[str, str], list[Run]]:
    """Runs that differ only in seeds and classes, by method and by what sets them apart in it."""
    experiments: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        peers = [other for other in runs if other.method == run.method]
        differences = [
            f"{key}={run.settings.get(key, 'null')}"
            for key in sorted(set().union(*(peer.settings for peer in peers)))
            if len({peer.settings.get(key) for peer in peers}) > 1
        ]
        # A model of one class and a model of several are no seeds of each other.
        class_sets = {peer.classes for peer in peers if peer.settings == run.settings}
        if any(first & second for first, second in combinations(class_sets, 2)):
            joint = f"one model for {_listed(run.classes)}"
            differences.append(joint if len(run.classes) > 1 else "one model per class")
        experiments[run.method, ", ".join(differences)].append(run)
    return experiments


def without_repeats(runs: list[Run]) -> list[Run]:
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
    retrieval = {key: value for key, value in run.results.items() if "iou@" not in key}
    return [run, replace(run, results=retrieval)]


def _listed(classes: frozenset[str]) -> str:
    return " + ".join(sorted(classes))


def _share_data(first: Run, second: Run) -> bool:
    if (first.source, first.split) != (second.source, second.split):
        return False
    if first.reconstructs != second.reconstructs:
        return False
    if first.reconstructs:
        if (first.resolution, first.is_on_paper_data) != (
            second.resolution,
            second.is_on_paper_data,
        ):
            return False
    elif first.classes != second.classes:
        return False
    if first.classes == second.classes and first.ids != second.ids:
        return False
    return all(
        (first.shapes[name], first.counts[name][1]) == (second.shapes[name], second.counts[name][1])
        for name in first.classes & second.classes
    )


def _run_folders(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if any((folder / name).is_file() for name in RUN_FILES) and not _holds_runs(folder):
        yield folder
    elif folder.resolve() not in visited:
        visited.add(folder.resolve())
        for entry in sorted(folder.iterdir()):
            if entry.is_dir() and not is_clutter(entry.name):
                yield from _run_folders(entry, visited)


def _holds_runs(folder: Path) -> bool:
    """Whether a folder with a config of its own is one above runs, and not an unfinished run."""
    return not (folder / "split.json").exists() and any(folder.rglob("split.json"))


def _read_run(folder: Path) -> Run:
    config = _read(folder / "config.yaml", yaml.safe_load)
    split = _read(folder / "split.json", json.loads)
    results = _read(folder / "results.json", json.loads)
    if split.get("format_version") != SPLIT_FORMAT_VERSION:
        raise InputError(
            f"{folder / 'split.json'} has format version {split.get('format_version')}, not "
            f"{SPLIT_FORMAT_VERSION}. Report it with the version of shapelight that made it."
        )
    try:
        settings = dict(_settings(config))
        parts, classes = split["counts"], split["classes"]
        seed = config.get("seed_everything")
        return Run(
            folder=folder,
            method=str(config.get("method") or config.get("name") or folder.resolve().name),
            # A run that was given no number drew a seed of its own.
            seeds=(str(seed if type(seed) is int else folder), str(split["split_seed"])),
            settings=settings,
            results=_figures(results),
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


def _figures(results: dict[str, Any]) -> dict[str, float]:
    """The test figures. A null stands for NaN, and must not drop a failed seed from a mean."""
    tested = {key: value for key, value in results.items() if key.startswith("test/")}
    return {key: math.nan if value is None else float(value) for key, value in tested.items()}


def _read(path: Path, parse: Callable[[bytes], Any]) -> dict[str, Any]:
    remedy = "Restore the file, or leave this run out."
    try:
        content = parse(path.read_bytes())
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read: {error}. {remedy}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no names with values. {remedy}")
    return content


def _settings(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """The dotted names and values of all settings that are given and not incidental."""
    if value is None or INCIDENTAL.fullmatch(key):
        return
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _settings(item, key if name == "init_args" else f"{key}.{name}".lstrip("."))
    elif isinstance(value, str):
        yield key, "a file" if value.endswith(FILE_SUFFIXES) else value
    else:
        yield key, json.dumps(value, default=str)
