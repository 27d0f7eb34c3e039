"""A study file: a config, seeds, and the variants to compare."""

import json
from dataclasses import dataclass, field, fields
from importlib import resources
from pathlib import Path
from typing import Any

from ..reports.study_folder import folder_name
from ..support.errors import InputError, unknown_choice
from .yaml_text import parse_yaml

SET_BY_THE_STUDY = ("seed_everything", "run_dir", "ckpt_path")


@dataclass
class Study:
    """The keys of a study file. Options are those of `fit`, as a list of `--name=value`.

    Attributes:
        variants: Each variant's options. The first is the baseline.
        seeds: The values of `seed_everything`.
        config: As `--config`.
        options: Options for all variants.
        seeded: Further options that take the seed, such as `data.split_seed`.
        per_class: Trains one model for each of these classes, unless a variant names its own.
        after_first_stage: Settings on which the first stage does not depend, so that variants
            which differ in them still share it.
    """

    variants: dict[str, list[str]]
    seeds: list[int]
    config: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    seeded: list[str] = field(default_factory=list)
    per_class: list[str] = field(default_factory=list)
    after_first_stage: list[str] = field(default_factory=list)


def shipped_studies() -> dict[str, Path]:
    folder = Path(str(resources.files("shapelight.studies")))
    paths = sorted(folder.rglob("*.yaml"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def read_study(given: str, seeds: str | None = None) -> Study:
    """Reads a file or a shipped study. `seeds`, such as `0,1`, replace its own."""
    path, shipped = Path(given).expanduser(), shipped_studies()
    if not path.is_file():
        if (name := given.removeprefix("studies/").removesuffix(".yaml")) not in shipped:
            raise unknown_choice("study", given, shipped)
        path = shipped[name]
    content = parse_yaml(path.read_bytes(), path)
    if not isinstance(content, dict) or not isinstance(content.get("variants"), dict):
        raise InputError(
            f"{given} is no study. It needs `config:`, `seeds:` and, below `variants:`, "
            "lines such as `max: {model.pooling: max}`."
        )
    if seeds is not None:
        content["seeds"] = parse_yaml(f"[{seeds.strip('[]')}]", "--seeds")
    try:
        return _study(content, path.parent)
    except InputError as error:
        raise InputError(f"{given}: {error}") from error


def check_options(options: list[str]) -> list[str]:
    for option in options:
        if (name := option.partition("=")[0].removeprefix("--")) in SET_BY_THE_STUDY:
            raise InputError(f"The study sets {name} for each run. Use `seeds` and --out.")
    return options


def _study(content: dict[Any, Any], folder: Path) -> Study:
    keys = [each.name for each in fields(Study)]
    if unknown := [key for key in content if key not in keys]:
        raise unknown_choice("key", str(unknown[0]), keys)
    # A lone number could as well be a count of seeds.
    seeds = content.get("seeds", [0])
    whole = isinstance(seeds, list) and all(type(seed) is int and seed >= 0 for seed in seeds)
    if not (seeds and whole and len(set(seeds)) == len(seeds)):
        raise InputError(f"`seeds` is {seeds}. List different whole numbers, such as [0, 1, 2].")
    names = list(content["variants"])
    if not names or any(name is None or isinstance(name, bool) for name in names):
        raise InputError("Each variant needs a name. Put names such as no, off or null in quotes.")
    if len({folder_name(str(name)).casefold() for name in names}) < len(names):
        raise InputError("Two variants would share a folder. Give them names that differ more.")
    lists = ("seeded", "per_class", "after_first_stage")
    return Study(
        variants={str(name): _options(own, folder) for name, own in content["variants"].items()},
        seeds=seeds,
        config=_options({"config": content.get("config")}, folder),
        options=_options(content.get("options"), folder),
        **{key: list(map(str, _listed(content.get(key)))) for key in lists},
    )


def _options(given: Any, folder: Path) -> list[str]:
    if not isinstance(given, dict | None):
        raise InputError(f"{given!r} holds no options. Write them as {{model.pooling: max}}.")
    options = []
    for key, value in (given or {}).items():
        if (name := str(key).removeprefix("--")) in ("config", "import"):
            # A file beside the study comes before one in the working folder.
            for file in map(str, _listed(value)):
                options.append(f"--{name}={folder / file if (folder / file).is_file() else file}")
        else:
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            options.append(f"--{name}={text}")
    return check_options(options)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
