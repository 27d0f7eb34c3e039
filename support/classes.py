"""Users' own classes, by their dotted paths.

Only the user's own word imports anything: an option, a config file, or their Python code. A name
in a checkpoint or an index is looked up among what has been imported that way.
"""

import sys
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from .errors import InputError, unknown_choice

# Naming a class in these needs no --import.
LIBRARIES = ("shapelight.models", "shapelight.metrics", "torchmetrics", "timm.loss", "timm.optim")

imported: dict[str, str] = {}  # What --import was given, and the module that this became.
_met: dict[str, type] = {}  # Classes given as objects, which may be local to a function.


def import_users(given: str) -> None:
    """Imports a file or a module as a script beside it would."""
    path = Path(given).expanduser()
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise InputError(f"{given} is not a file. Give --import a Python file or a module's name.")
    # Last, so that a user's `models` or `random.py` hides no installed package.
    if (folder := str(path.absolute().parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    name = path.stem if is_file else given
    try:
        module = import_module(name)
    except (ImportError, SyntaxError, ValueError, TypeError) as error:
        raise InputError(f"Cannot import {given}: {error}. Check --import.") from error
    if is_file and Path(module.__file__ or "").resolve() != path.resolve():
        raise InputError(f"{given}: Python already has a module named {name}. Rename the file.")
    imported[given] = name


def find_class(name: Any, base: type, short_names: Mapping[str, type], kind: str) -> Any:
    """The subclass of `base` with this short name or path."""
    if not isinstance(name, str) or "." not in name:
        if str(name) not in short_names:
            raise unknown_choice(kind, str(name), short_names)
        return short_names[name]
    found = _met.get(name) or _look_up(name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"The {kind} {name} is not a subclass of {base.__name__}. Make it one.")
    return found


def _look_up(path: str) -> Any:
    home, _, name = path.rpartition(".")
    if library := next((each for each in LIBRARIES if f"{home}.".startswith(f"{each}.")), None):
        import_module(library)
    # A script's classes are recorded under __main__, whatever its file is called.
    for module in [home, *imported.values()] if home == "__main__" else [home]:
        if module in sys.modules:
            # Another package's `__getattr__` might import something.
            space = sys.modules[module]
            if found := getattr(space, name, None) if library else vars(space).get(name):
                return found
    if home in sys.modules and home != "__main__":
        names = [key for key, each in vars(sys.modules[home]).items() if isinstance(each, type)]
        raise unknown_choice(f"class in {home}:", name, names)
    file = "THE_SCRIPT.py" if home == "__main__" else f"{home.replace('.', '/')}.py"
    raise InputError(
        f"The class {path} has not been imported, and nothing is imported on a stored file's word. "
        f"If you trust it, add --import {file} (or the module's name); in Python, import it first."
    )


def plain(value: Any) -> Any:
    """Settings as YAML and checkpoints can hold them: classes become their paths."""
    if isinstance(value, type):
        path = f"{value.__module__}.{value.__name__}"
        _met[path] = value
        return path
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "item") and not getattr(value, "ndim", 1):  # A NumPy number.
        return value.item()
    raise InputError(
        f"A checkpoint cannot store this {type(value).__name__} among its settings. Give its "
        "class, or {class_path: ..., init_args: ...}, in place of an object."
    )
