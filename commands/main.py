"""The `lightning` program. It picks the command before importing anything slow."""

import gc
import sys
from types import ModuleType

from ..support.classes import import_users
from ..support.errors import InputError, unknown_choice
from ..support.lazy import import_quickly

TRAINER_COMMANDS = {
    "fit": "train a model, then test its best checkpoint",
    "validate": "score a checkpoint on the validation data",
    "test": "score a checkpoint on the test data",
    "predict": "write a checkpoint's outputs for a data set",
    "check": "show a data set's classes, split, copies and bad files before training",
    "prepare": "build a data set's cache now",
}
# Each is the function of that name in the module of that name.
FUNCTION_COMMANDS = {
    "render": "draw views of meshes",
    "voxelize": "turn meshes into solid voxel grids",
    "reconstruct": "turn pictures into 3D shapes",
    "classify": "name the classes of meshes",
    "index": "make a folder of meshes searchable",
    "search": "find the shapes nearest to a mesh or to pictures",
    "duplicates": "group copies, mirror images and revisions among meshes",
    "embed": "write the descriptors of meshes or of an index",
    "score": "compute retrieval metrics of an index or a distance matrix",
    "app": "serve a page to try a model or an index on your files",
    "study": "train variants over seeds, and compare them",
    "report": "make tables and plots from finished runs",
    "show": "say what a checkpoint, run, study or index is",
    "export": "write a model to share, as ONNX or a small checkpoint",
    "cache": "show the place and size of the cache",
}
COMMANDS = TRAINER_COMMANDS | FUNCTION_COMMANDS


def usage() -> str:
    lines = [f"  {name:<12} {summary}" for name, summary in COMMANDS.items()]
    closing = "Try: lightning fit --config quickstart/mvcnn"
    return "\n".join(
        ["usage: lightning COMMAND [--help] [--import FILE_OR_MODULE]", "", *lines, "", closing]
    )


def _load(name: str) -> ModuleType:
    return import_quickly(f".{name}", __package__)


def do_imports(arguments: list[str]) -> list[str]:
    """Does each --import, and returns the other arguments."""
    others, waiting = [], iter(arguments)
    for argument in waiting:
        flag, equals, given = argument.partition("=")
        if flag != "--import":
            others.append(argument)
        elif given := given if equals else next(waiting, ""):
            import_users(given)
        else:
            raise InputError("--import needs a value.")
    return others


def run(arguments: list[str]) -> None:
    """Does what `lightning ARGUMENTS` does, raising InputError where that prints a message."""
    name, *rest = do_imports(arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(usage())
    elif name in TRAINER_COMMANDS:
        _load("train").train(name, rest)
    elif name in FUNCTION_COMMANDS:
        command = getattr(_load(name), name)
        _load("parsing").call(command, rest)
    else:
        raise unknown_choice("command", name, COMMANDS)


def main() -> None:
    try:
        run(sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    # Spares the interpreter a last scan of everything as it exits.
    gc.freeze()
