"""Lays a checkpoint's settings, config files and options over each other, as plain data.

jsonargparse types and instantiates the outcome. It cannot merge below a stage's name, and its
errors name no nearest choice, which is why the layering is done here.
"""

import inspect
import re
from contextlib import suppress
from dataclasses import fields, is_dataclass
from importlib import import_module, resources
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from lightning import Trainer

from ..datamodules import ShapeData
from ..datamodules.datasets import DATA_SETS
from ..lightning_modules import PRESETS, ShapeModule
from ..models.checkpoint import Saved
from ..support.classes import find_class, plain
from ..support.errors import InputError, unknown_choice
from .yaml_text import parse_yaml

Config = dict[str, Any]

CLASSES: dict[str, dict[str, Any]] = {"model": PRESETS, "data": DATA_SETS}
BASES = {"model": ShapeModule, "data": ShapeData}
TOP_KEYS = ("name", "method", "seed_everything", "model", "data", "trainer", "run_dir", "ckpt_path")
SAVED_TRAINER_KEYS = ("accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm")
# A checkpoint may move to another machine, and must not start a download or choose where to write.
UNSAVED_DATA_KEYS = ("download", "cache_dir", "num_workers")
OWN_DATA_KEYS = {"root", "classes", "rules_version"}  # They do not pass to another data class.
DATA_PATHS = ("root", "split_file", "labels")
CLASS_PATH = re.compile(r"([A-Za-z_][\w.]*)\.[A-Z]\w*")
PLAIN_TYPES = (bool, int, float, str, list, dict, tuple, type, Path, NoneType, Ellipsis)


def shipped_configs() -> dict[str, Path]:
    folder = Path(str(resources.files("shapelight.configs")))
    paths = sorted(folder.rglob("*.yaml"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


class Layers:
    """A config being put together. `model` and `data` hold their arguments beside `class_path`."""

    def __init__(self) -> None:
        self.config: Config = {}
        self.starts_or_resumes = False
        self.typed_data: Config = {}  # The data's settings that no checkpoint gave.

    def add_checkpoint(self, saved: Saved, other_data: bool) -> None:
        """Takes only settings of plain types, so that it can name nothing to import."""
        run, stored = saved.run, {"model": (saved.task, saved.arguments)}
        # Version 1 recorded a user's data class without its module.
        if run.get("data_class") in DATA_SETS or "." in run.get("data_class", ""):
            stored["data"] = run["data_class"], data_settings(run["data"])
        for section, (name, arguments) in stored.items():
            try:
                hints = _hints(_find_class(section, name))
            except InputError:
                if section == "model" or not other_data:
                    raise
                name, hints = "ShapeFolder", _hints(ShapeData)  # For the settings that all share.
                arguments = {
                    key: arguments[key] for key in hints.keys() - OWN_DATA_KEYS if key in arguments
                }
            kept = {key: each for key, each in arguments.items() if _is_plain(hints.get(key, str))}
            self.config[section] = kept | {"class_path": name}
        self.config |= {key: run[key] for key in ("method", "seed_everything") if key in run}
        name = (run.get("name") or "").replace("..", "")
        self.config["name"] = "/".join(filter(None, name.split("/")))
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
        before = dict(self.config.get("data", {}))
        try:
            for key, value in content.items():
                self.set(str(key), value)
            self.check_keys()
        except InputError as error:
            raise InputError(f"{given}: {error}") from error
        # A run of version 1 kept its paths as typed, and its checkpoints know where they led.
        for key in DATA_PATHS if (path.parent / "checkpoints").is_dir() else ():
            if before.get(key) and not Path(str(self.config["data"][key])).expanduser().exists():
                self.config["data"][key] = before[key]

    def add_option(self, key: str, text: str) -> None:
        """`--key text`. A mapping given this way is the whole value."""
        # Below a stage or a component, no signature says how to read the text.
        untyped = key.startswith(("optimizer.", "lr_scheduler.")) or re.match(r"model\..+\.", key)
        if not (text.startswith(("{", "[")) or untyped):
            self.set(key, text)
            return
        if key.endswith(".stages"):
            self.config.get("model", {})["stages"] = {}
        self.set(key, parse_yaml(text, f"--{key}", key))

    def set(self, key: str, value: Any) -> None:
        section, *below = key.split(".")
        for part in reversed(below):
            value = {part: value}
        _import_named(value if section in (*CLASSES, "optimizer", "lr_scheduler") else None)
        if section == "optimizer":
            section, value = "model", {"optimizer": value}
        if section not in (*TOP_KEYS, "lr_scheduler"):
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
            hints = _hints(kind)
            arguments |= _unresolved(
                {k: v for k, v in arguments.items() if _is_plain(hints.get(k))}
            )
            config[section] = {
                "class_path": plain(kind),
                "init_args": _default_stages(kind) | arguments,
            }
        if schedule := config.pop("lr_scheduler", None):
            for stage in config["model"]["init_args"].get("stages", {}).values():
                stage["schedule"] = schedule
        return config

    def _set_arguments(self, section: str, given: Any) -> None:
        if not isinstance(given, dict) or not isinstance(given.get("init_args") or {}, dict):
            raise InputError(f"`{section}` needs `class_path`, and settings below `init_args`.")
        new = {key: value for key, value in given.items() if key != "init_args"}
        new |= given.get("init_args") or {}
        old = self.config.get(section, {})
        if "class_path" in new:
            kind = _find_class(section, new["class_path"])
            former = _find_class(section, old.get("class_path", new["class_path"]))
            if section == "data" and kind is not former:
                shared = {field.name for field in fields(ShapeData)} - OWN_DATA_KEYS
                old = {key: value for key, value in old.items() if key in shared}
            elif not issubclass(kind, former):
                old = {}
            elif kind is not former:  # A user's subclass, which may take fewer settings.
                old = {key: value for key, value in old.items() if key in _parameters(kind)}
            old = old | {"class_path": new["class_path"]}
            if "stages" in new:
                old = {key: value for key, value in old.items() if key != "stages"}
        elif "stages" in new and "stages" not in old and "class_path" in old:
            old = _default_stages(_find_class(section, old["class_path"])) | old
        self.config[section] = _merged(old, new)


def with_whole_paths(data: Config) -> Config:
    """A data class's arguments, such that they hold from any folder."""
    paths = {key: Path(str(data[key])) for key in DATA_PATHS if data.get(key) is not None}
    return data | {key: str(path.expanduser().absolute()) for key, path in paths.items()}


def data_settings(data: Config) -> Config:
    """Those of them that a checkpoint keeps."""
    return {key: value for key, value in data.items() if key not in UNSAVED_DATA_KEYS}


def _default_stages(kind: Any) -> Config:
    """A class's default `stages` as plain data, if it has any."""
    default = getattr(_parameters(kind).get("stages"), "default", None)
    return {"stages": plain(default)} if isinstance(default, dict) else {}


def _unresolved(value: Any) -> Any:
    """jsonargparse imports the class of any dict with just `class_path` and `init_args`.

    A component may have a short name, or come from a checkpoint, so it gets a third key.
    """
    if not isinstance(value, dict):
        return value
    if "init_args" in value:
        return {"inputs": None} | value
    return {key: _unresolved(each) for key, each in value.items()}


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, str) and isinstance(new, dict):
        old = {"class_path": old}
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    if "class_path" in old and new.get("class_path", old["class_path"]) != old["class_path"]:
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


def _import_named(value: Any) -> None:
    """A config or an option is the user's own word. What is not found is named when it is used."""
    for each in value.values() if isinstance(value, dict) else ():
        _import_named(each)
    if isinstance(value, str) and (path := CLASS_PATH.fullmatch(value)):
        with suppress(ModuleNotFoundError):
            import_module(path[1])


def _find_class(section: str, name: Any) -> Any:
    """One of ours by its name, in whichever module a release had it, or the user's by its path."""
    name = str(name).rpartition(".")[2] if str(name).startswith("shapelight.") else name
    return find_class(name, BASES[section], CLASSES[section], f"{section} class")


def _constructors(kind: Any) -> list[Any]:
    """Its own, and those that it passes `**kwargs` on to."""
    chain = []
    for base in (each for each in kind.__mro__[:-1] if "__init__" in vars(each)):
        chain.append(base.__init__)
        if not inspect.getfullargspec(inspect.unwrap(base.__init__)).varkw:
            break
    return chain


def _parameters(kind: Any) -> dict[str, inspect.Parameter]:
    signatures = (inspect.signature(each).parameters for each in reversed(_constructors(kind)))
    return {name: each[name] for each in signatures for name in each if name != "self"}


def _hints(kind: Any) -> dict[str, Any]:
    return {k: v for each in reversed(_constructors(kind)) for k, v in get_type_hints(each).items()}


def _is_plain(hint: Any) -> bool:
    """For any other type, jsonargparse would import a class that the value names."""
    if get_origin(hint) is Literal:
        return True
    parts = list(get_type_hints(hint).values()) if is_dataclass(hint) else get_args(hint)
    return all(map(_is_plain, parts)) if parts else hint in PLAIN_TYPES


def _check_arguments(place: str, given: Any, kind: Any, typed: bool = True) -> None:
    if not isinstance(given, dict):
        raise InputError(f"`{place}` is {given!r}, but needs settings below it.")
    parameters, hints = _parameters(kind), _hints(kind) if typed else {}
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
    """A stage without `epochs` or `lr` is most often another one, misspelt."""
    if isinstance(stages[name], dict) and not {"epochs", "lr"} <= stages[name].keys():
        mistake = unknown_choice(
            "stage", str(name), (str(other) for other in stages if other != name)
        )
        raise InputError(f"{mistake} A new stage needs `epochs` and `lr`.")
