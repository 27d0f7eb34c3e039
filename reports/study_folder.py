"""A study's folder: VARIANT/seed-N/ for each run, and study.json with what each variant is."""

import json
import re
from pathlib import Path
from typing import Any

from ..support.errors import InputError
from ..support.files import write_json

FORMAT_VERSION = 1
RECORD = "study.json"
FIRST_STAGES = ".first-stages"
# Settings that change no result.
INCIDENTAL = re.compile(
    r"name|method|config|ckpt_path|run_dir|data\.(download|cache_dir|num_workers)"
    r"|trainer\.(logger|profiler|enable_progress_bar|enable_model_summary|log_every_n_steps)(\..*)?"
)


def folder_name(name: str) -> str:
    return re.sub(r"^\.|^$|[/\\\x00-\x1f]", "-", name)


def flat_settings(value: object, key: str = "") -> dict[str, str]:
    """The dotted names and values of a config's settings that are given and not incidental."""
    if value is None or INCIDENTAL.fullmatch(key):
        return {}
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {key: value if isinstance(value, str) else json.dumps(value, default=str)}
    settings: dict[str, str] = {}
    for name, item in value.items():
        settings |= flat_settings(item, key if name == "init_args" else f"{key}.{name}".lstrip("."))
    return settings


def read_variants(folder: Path) -> dict[str, dict[str, str]]:
    """The settings of each variant, the baseline first. Empty if the folder is no study's."""
    return _read_record(folder)[0]


def _read_record(folder: Path) -> tuple[dict[str, dict[str, str]], list[str]]:
    if not (path := folder / RECORD).is_file():
        return {}, []
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] != FORMAT_VERSION:
            raise ValueError(f"format version {record['format_version']}")
        return dict(record["variants"]), list(record.get("seeded", ()))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Restore or remove it.") from error


def variant_of(run: Path) -> tuple[str | None, list[str], list[str]]:
    """A run's variant, if any; all variants of its study; and the settings that take the seed."""
    for place in run.resolve().parents[:2]:
        variants, seeded = _read_record(place.parent)
        for name in variants:
            if folder_name(name) == place.name:
                return name, list(variants), seeded
    return None, [], []


def record_study(
    out: Path, names: list[str], configs: dict[str, Any], seeded: list[str], force: bool
) -> None:
    """Writes study.json, unless the folder holds runs or a report that the study did not make."""
    earlier = read_variants(out)
    if not (earlier or force) and any([*out.glob("report.*"), *out.glob("curves.png")]):
        raise InputError(f"{out} holds a report or curves.png. Choose another --out, or --force.")
    variants = {name: earlier.get(name, {}) for name in [*names, *earlier]}
    for name, config in configs.items():
        old, new, folder = variants[name], flat_settings(config), out / folder_name(name)
        if old != new and not force and any(folder.rglob("config.yaml")):
            key = min(key for key, _ in old.items() ^ new.items())
            change = f"with {key} {old.get(key, 'null')}, not {new.get(key, 'null')}"
            raise InputError(
                f"{folder} holds runs {change if old else 'that this study did not make'}. "
                "Choose another --out, remove that folder, or keep its runs with --force."
            )
        variants[name] = new
    record = {"format_version": FORMAT_VERSION, "variants": variants, "seeded": seeded}
    write_json(out / RECORD, record)
