"""How an index reads mesh files, and how it knows a mesh or a model again."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .. import geometry
from ..geometry.formats.parts import digest_of, mesh_parts
from ..support.errors import InputError

if TYPE_CHECKING:
    from ..geometry import Mesh, UpAxis

Value = TypeVar("Value")


class Unreachable(InputError):
    """A file could not be opened, which says nothing about its content."""


def mesh_digest(path: Path) -> bytes:
    return _of_parts(path, digest_of)


def mesh_stamp(path: Path) -> str:
    """Changes whenever the content may have, and costs no reading of it."""
    states = _of_parts(path, lambda parts: [Path(part).stat() for part in parts])
    return " ".join(f"{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}" for state in states)


def model_source(
    ckpt_path: str | Path | None, backbone: str | None, weights: str | Path | None
) -> list[str]:
    """What a model was asked for by. An index knows its own by that, without loading either."""
    files = [str(each) for each in (ckpt_path, weights) if each and Path(each).is_file()]
    given = [option for option, each in (("ckpt", ckpt_path), ("weights", weights)) if each]
    return [backbone or "", *given, digest_of(files).hex()]


def read_as_indexed(path: Path, about: Mapping[str, Any], up: "UpAxis | None") -> "Mesh":
    """`up` wins, then the format's own axis, then the index's default."""
    # With no training data to follow: modelling programs write OBJ with y up, and CAD has z up.
    usual: UpAxis = "y" if format_of(path.name) == "obj" else "z"
    return geometry.read_mesh(path, up, about["up"] or about.get("default_up") or usual)


def forced_up(
    path: Path, version: int, about: Mapping[str, Any], formats: Collection[str]
) -> "UpAxis | None":
    """The `--up` of an index holds for a query in one of its `formats`; in version 1, for any."""
    return about["up"] if version == 1 or format_of(path.name) in formats else None


def format_of(name: str) -> str:
    return name.lower().removesuffix(".gz").rpartition(".")[2]


def _of_parts(path: Path, measure: Callable[[list[str]], Value]) -> Value:
    try:
        return measure(mesh_parts(str(path)))
    except OSError as error:
        raise Unreachable(f"{error.filename or path}: {error.strerror}. Check the path.") from error
