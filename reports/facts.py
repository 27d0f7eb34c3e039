"""What a checkpoint, a run or an index is, as plain data. Nothing here imports torch."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..inference.index_store import DATABASE, is_index, open_store
from ..support.classes import LIBRARIES
from ..support.errors import InputError
from .checkpoint_outline import TensorOutline, read_outline
from .curves import read_curves
from .runs import RUN_FILES, Run, read_mapping, read_run
from .study_folder import folder_name, read_variants

Facts = dict[str, Any]

CLASS_PATH = re.compile(r"(\w+\.)+[A-Z]\w*")
KNOWN_MODULES = tuple(f"{name}." for name in (*LIBRARIES, "shapelight", "torch", "lightning"))


def facts_of(path: Path) -> Facts:
    index = path.parent if path.name == DATABASE else path
    try:
        if is_index(index):
            return _index(index)
        if path.is_file():
            return _checkpoint(path)
        if variants := read_variants(path):
            return _study(path, list(variants))
        if any((path / name).is_file() for name in RUN_FILES):
            return _run(path)
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is incomplete ({error!r}). Copy it again, or if a later release of "
            "shapelight made it, upgrade."
        ) from error
    cause = "is no checkpoint, run, study or index" if path.exists() else "does not exist"
    raise InputError(f"{path} {cause}. Give one such as RUN or RUN/checkpoints/best.ckpt.")


def _checkpoint(path: Path) -> Facts:
    outline = read_outline(path)
    entry, settings = outline["shapelight"], dict(outline["hyper_parameters"])
    run, spec, stages = entry["run"], dict(entry["spec"]), settings.pop("stages", {})
    tensors = {each for each in outline["state_dict"].values() if isinstance(each, TensorOutline)}
    data = {"class": run.get("data_class"), "root": run.get("data", {}).get("root")}
    # The first release did not count them, but kept one fingerprint for each.
    known = entry["learned_from"].shape[0] if entry["format_version"] == 1 else None
    return {
        "kind": "checkpoint",
        "format_version": entry["format_version"],
        "task": entry["task"],
        "needs_import": _users_classes([entry["task"], settings, stages, data["class"]]),
        "method": run.get("method"),
        "seed": run.get("seed_everything"),
        "model": settings,
        "weights": sum(math.prod(tensor.shape) for tensor in tensors),
        "trained_parts": entry["trained"],
        "epochs": entry["epochs"],
        "stages": {name: stage["epochs"] for name, stage in stages.items()},
        "finished_stages": entry["finished"],
        "resumable": "optimizer_states" in outline,
        "classes": spec.pop("classes"),
        "data": data | {"training_shapes": run.get("training_shapes", known)} | spec,
        "metrics": _checkpoint_metrics(path, entry["epochs"]),
    }


def _checkpoint_metrics(path: Path, epochs: int) -> dict[str, float]:
    """Those that its run recorded, if it still lies there. A fit tests best.ckpt."""
    folder = path.absolute().parents[1] if path.absolute().parent.name == "checkpoints" else None
    if folder is None:
        return {}
    curves = read_curves(folder).means
    metrics = {key: curves[key][epochs] for key in curves if epochs in curves[key]}
    metrics = {key: value for key, value in metrics.items() if key.startswith("val/")}
    run = read_run(folder) if path.name == "best.ckpt" else None
    return metrics | (run.results if isinstance(run, Run) else {})


def _run(folder: Path) -> Facts:
    checkpoints = {path.stem: path for path in sorted(folder.glob("checkpoints/*.ckpt"))}
    facts = _checkpoint(checkpoints["last"]) if "last" in checkpoints else {}
    if not facts and (folder / "config.yaml").is_file():
        config = read_mapping(folder / "config.yaml")
        facts = {"task": config["model"]["class_path"], "method": config.get("method")}
    if (folder / "split.json").is_file():
        split = read_mapping(folder / "split.json")
        counts = {part: sum(own.values()) for part, own in split["counts"].items()}
        facts |= {"classes": split["classes"], "source": split["source"], "shapes": counts}
    run, results = read_run(folder), folder / "results.json"
    metrics = facts.pop("metrics", {}) | (read_mapping(results) if results.is_file() else {})
    facts.pop("kind", None)
    return {
        "kind": "run",
        "state": f"no result: {run}" if isinstance(run, str) else "finished",
        **facts,
        "checkpoints": [path.name for path in checkpoints.values()],
        "metrics": {key: value for key, value in metrics.items() if "/" in key},
    }


def _study(folder: Path, variants: list[str]) -> Facts:
    places = {name: folder / folder_name(name) for name in variants}
    finished = {
        name: [
            path.parent.relative_to(own).as_posix() for path in sorted(own.rglob("results.json"))
        ]
        for name, own in places.items()
    }
    return {"kind": "study", "baseline": variants[0], "finished_runs": finished}


def _index(folder: Path) -> Facts:
    with open_store(folder) as store:
        about, names = dict(store.about), store.names()
        model = about.pop("model")
        return {
            "kind": "index",
            "format_version": store.version,
            "state": "unfinished" if about.pop("unfinished", False) else "finished",
            "shapes": len(names),
            "needs_import": _users_classes(model),
            **about,
            "model": model,
        }


def _users_classes(settings: Any) -> list[str]:
    paths = {text for text in _texts(settings) if CLASS_PATH.fullmatch(text)}
    return sorted(path for path in paths if not path.startswith(KNOWN_MODULES))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts(item)
