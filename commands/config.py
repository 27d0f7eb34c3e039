"""Lays a checkpoint's settings, config files and options over each other, as plain data.

jsonargparse types and instantiates the outcome. It cannot merge below a stage's name, and its
errors name no nearest choice, which is why the layering is done here.
"""

import inspect
from dataclasses import asdict, fields, is_dataclass
from importlib import resources
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin, get_type_hints

from lightning import Trainer

from ..datamodules import (
    Augmentation,
    McGill,
    ModelNet,
    ShapeData,
    ShapeFolder,
    ShapeNet,
    ToyShapes,
)
from ..lightning_modules import TASKS
from ..lightning_modules.checkpoint import Saved
from ..support.errors import InputError, unknown_choice
from .yaml_text import parse_yaml

Config = dict[str, Any]

DATA = {data.__name__: data for data in (ToyShapes, ModelNet, McGill, ShapeNet, ShapeFolder)}
CLASSES: dict[str, dict[str, Any]] = {"model": TASKS, "data": DATA}
TOP_KEYS = ("name", "method", "seed_everything", "model", "data", "trainer", "run_dir", "ckpt_path")
SAVED_TRAINER_KEYS = ("accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm")
# A checkpoint may move to another machine, and must not start a download or choose where to write.
UNSAVED_DATA_KEYS = ("download", "cache_dir", "num_workers")


def shipped_configs() -> dict[str, Path]:
    folder = Path(str(resources.files("shapelight.configs")))
    paths = sorted(folder.rglob("*.yaml"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


class Layers:
    """A config being put together. `model` and `data` hold their arguments beside `class_path`."""

    def __init__(self) -> None:
        self.config: Config = {}

    def add_checkpoint(self, saved: Saved) -> None:
        """Takes only what passes through our own classes, so that it can name none to import."""
        run = saved.run
        try:
            model = dict(TASKS[saved.task].unbuilt(saved).hparams)
            self.config["model"] = {"class_path": saved.task, **model}
            if run.get("data_class") in DATA:
                arguments = run["data"] | {"augment": Augmentation(**run["data"]["augment"])}
                data = data_settings(DATA[run["data_class"]](**arguments))
                self.config["data"] = {"class_path": run["data_class"], **data}
        except (KeyError, TypeError) as error:
            raise InputError(f"The checkpoint has settings that are not ours: {error}") from error
        self.config |= {key: run[key] for key in ("method", "seed_everything") if key in run}
        self.config["name"] = "/".join(
            filter(None, run.get("name", "").replace("..", "").split("/"))
        )
        self.config["trainer"] = {key: run[key] for key in SAVED_TRAINER_KEYS if key in run}

    def add_file(self, given: str) -> None:
        path, shipped = Path(given).expanduser(), shipped_configs()
        name = given.removeprefix("configs/").removesuffix(".yaml")
        if not path.is_file():
            if name not in shipped:
                raise unknown_choice("config", given, shipped)
            path = shipped[name]
        content = parse_yaml(path.read_bytes(), path)
        if not isinstance(content, dict):
            raise InputError(f"{path} holds no settings. It needs lines such as `model: ...`.")
        if not self.config.get("name"):
            self.config["name"] = name if name in shipped else path.stem
        try:
            for key, value in content.items():
                self.set(str(key), value)
            self.check_keys()
        except InputError as error:
            raise InputError(f"{given}: {error}") from error

    def add_option(self, key: str, text: str) -> None:
        """`--key text`. A mapping given this way is the whole value."""
        if not text.startswith(("{", "[")):
            self.set(key, text)
            return
        if key.endswith(".stages"):
            self.config.get("model", {})["stages"] = {}
        self.set(key, parse_yaml(text, f"--{key}"))

    def set(self, key: str, value: Any) -> None:
        section, *below = key.split(".")
        for part in reversed(below):
            value = {part: value}
        if section not in TOP_KEYS:
            raise unknown_choice("setting", section, TOP_KEYS)
        if section in CLASSES:
            self._set_arguments(section, {"class_path": value} if isinstance(value, str) else value)
        else:
            self.config[section] = _merged(self.config.get(section), value)

    def check_keys(self) -> None:
        _check_arguments("trainer", self.config.get("trainer") or {}, Trainer, typed=False)
        for section in CLASSES:
            arguments = dict(self.config.get(section, {}))
            if name := arguments.pop("class_path", None):
                _check_arguments(section, arguments, _find_class(section, name))

    def finished(self) -> Config:
        """The config in LightningCLI's form."""
        self.check_keys()
        config = dict(self.config)
        for section in CLASSES:
            arguments = dict(config.get(section, {}))
            if "class_path" not in arguments:
                raise InputError(
                    f"No {section} is chosen. Give a config, as in --config quickstart/mvcnn, or "
                    f"--{section} with one of: {', '.join(CLASSES[section])}."
                )
            kind = _find_class(section, arguments.pop("class_path"))
            path = f"{kind.__module__}.{kind.__name__}"
            config[section] = {"class_path": path, "init_args": _default_stages(kind) | arguments}
        return config

    def _set_arguments(self, section: str, given: Any) -> None:
        if not isinstance(given, dict) or not isinstance(given.get("init_args") or {}, dict):
            raise InputError(f"`{section}` needs `class_path`, and settings below `init_args`.")
        new = {key: value for key, value in given.items() if key != "init_args"}
        new |= given.get("init_args") or {}
        old = self.config.get(section, {})
        if "class_path" in new:
            kind = _find_class(section, new["class_path"])
            if kind is not _find_class(section, old.get("class_path", new["class_path"])):
                shared = {field.name for field in fields(ShapeData)} - {"root", "classes"}
                old = {key: value for key, value in old.items() if key in shared}
            if "stages" in new:
                old = {key: value for key, value in old.items() if key != "stages"}
        elif "stages" in new and "stages" not in old and "class_path" in old:
            old = _default_stages(_find_class(section, old["class_path"])) | old
        self.config[section] = _merged(old, new)


def data_settings(data: ShapeData) -> Config:
    """A DataModule's arguments as a checkpoint keeps them."""
    settings = {key: value for key, value in asdict(data).items() if key not in UNSAVED_DATA_KEYS}
    if data.root is not None:
        settings["root"] = Path(data.root).expanduser().absolute()
    return {
        key: str(value) if isinstance(value, Path) else value for key, value in settings.items()
    }


def _default_stages(kind: Any) -> Config:
    """A class's default `stages` as plain data, if it has any."""
    default = getattr(inspect.signature(kind).parameters.get("stages"), "default", None)
    if not isinstance(default, dict):
        return {}
    return {"stages": {name: asdict(stage) for name, stage in default.items()}}


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


def _find_class(section: str, name: str) -> Any:
    """One of ours by its name, or the user's own by its import path."""
    if "." not in str(name):
        if name not in CLASSES[section]:
            raise unknown_choice(f"{section} class", str(name), CLASSES[section])
        return CLASSES[section][name]
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import {name}: {error}. Put its folder on PYTHONPATH, or choose from: "
            f"{', '.join(CLASSES[section])}."
        ) from error


def _check_arguments(place: str, given: Any, kind: Any, typed: bool = True) -> None:
    if not isinstance(given, dict):
        raise InputError(f"`{place}` is {given!r}, but needs settings below it.")
    parameters = inspect.signature(kind).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return
    hints = get_type_hints(kind.__init__) if typed else {}
    for key, value in given.items():
        if key not in parameters:
            raise unknown_choice(f"setting of {place}:", str(key), parameters)
        hint = hints.get(key)
        if get_origin(hint) is Literal and str(value) not in map(str, get_args(hint)):
            raise unknown_choice(f"{place}.{key}", str(value), map(str, get_args(hint)))
        if is_dataclass(hint):
            _check_arguments(f"{place}.{key}", value, hint)
        elif get_args(hint) and is_dataclass(get_args(hint)[-1]):
            if not isinstance(value, dict):
                raise InputError(f"`{place}.{key}` needs each one below its name, not a list.")
            for name, entry in value.items():
                _check_complete(name, value)
                _check_arguments(f"{place}.{key}.{name}", entry, get_args(hint)[-1])


def _check_complete(name: str, stages: Config) -> None:
    """A stage without a length or a rate is most often another one, misspelt."""
    if isinstance(stages[name], dict) and not {"epochs", "lr"} <= stages[name].keys():
        mistake = unknown_choice(
            "stage", str(name), (str(other) for other in stages if other != name)
        )
        raise InputError(f"{mistake} A new stage needs `epochs` and `lr`.")
