"""Makes a command line from a typed function: its signature and its docstring."""

import argparse
import inspect
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import docstring_parser

from ..support.errors import InputError

# A command with this parameter gets the options that it does not name, as `--name=value`.
OTHERS = "other_options"


def call(command: Callable[..., None], arguments: list[str]) -> None:
    """Calls `command`. Its keyword-only parameters are options; the others are positional."""
    docstring = docstring_parser.parse(command.__doc__ or "")
    helps = {entry.arg_name.lstrip("*"): entry.description or "" for entry in docstring.params}
    parser = argparse.ArgumentParser(f"lightning {command.__name__}", None, docstring.description)
    parameters, others = dict(inspect.signature(command).parameters), {}
    if parameters.pop(OTHERS, None):
        parser.epilog = helps[OTHERS]
        arguments, others[OTHERS] = _split_off_others(arguments, [*parameters, "help"])
    for name, parameter in parameters.items():
        _add(parser, parameter, helps[name].replace("%", "%%"))

    options = vars(parser.parse_intermixed_args(arguments))
    positional = []
    for name, parameter in parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += options.pop(name)
        elif parameter.kind is not parameter.KEYWORD_ONLY:
            positional.append(options.pop(name))
    command(*positional, **options, **others)


def _split_off_others(arguments: list[str], names: list[str]) -> tuple[list[str], list[str]]:
    own, others, waiting = [], [], iter(arguments)
    for argument in waiting:
        flag, equals, value = argument.partition("=")
        if not flag.startswith("--") or flag[2:] in names:
            own.append(argument)
        elif equals or not (value := next(waiting, "--")).startswith("--"):
            others.append(f"{flag}={value}")
        else:
            raise InputError(f"{flag} needs a value.")
    return own, others


def _add(parser: argparse.ArgumentParser, parameter: inspect.Parameter, text: str) -> None:
    name, default = parameter.name, parameter.default
    reading = _reading(parameter.annotation)
    if parameter.kind is parameter.VAR_POSITIONAL:
        parser.add_argument(name, nargs="+", help=text, **reading)
    elif parameter.kind is not parameter.KEYWORD_ONLY:
        parser.add_argument(name, help=text, **reading)
    elif parameter.annotation is bool:
        action: Any = argparse.BooleanOptionalAction if default else "store_true"
        parser.add_argument(f"--{name}", action=action, default=default, help=text)
    elif default is parameter.empty:
        parser.add_argument(f"--{name}", required=True, help=text, **reading)
    else:
        shown = "" if default is None else " (default: %(default)s)"
        parser.add_argument(f"--{name}", default=default, help=text + shown, **reading)


def _reading(annotation: Any) -> dict[str, Any]:
    """How argparse reads a value of this type."""
    if get_origin(annotation) in (Union, UnionType):
        (annotation,) = set(get_args(annotation)) - {NoneType}
    if get_origin(annotation) is Literal:
        choices = get_args(annotation)
        return {"choices": choices, "type": type(choices[0])}
    if annotation is Path:
        return {"type": lambda text: Path(text).expanduser()}
    return {"type": annotation}
