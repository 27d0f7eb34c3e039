"""Reads and writes mesh files, choosing the format by suffix."""

import gzip
import zlib
from codecs import BOM_UTF8
from importlib import import_module
from io import BytesIO
from pathlib import Path

import numpy as np

from ..support.errors import InputError, unknown_choice
from ..support.files import replacing
from ..support.progress import notice_once
from .axes import UpAxis, turned_y_up
from .formats import MESH_SUFFIXES, READERS, off
from .formats.libraries import MissingLibrary
from .formats.limits import MAX_BYTES, check_unpacked_size
from .mesh import Mesh
from .polygons import Polygons, triangulate
from .strays import NearlyEmpty, without_strays

WRITTEN_FORMATS = (".off", ".obj", ".ply", ".stl", ".glb")
LFS_POINTER = b"version https://git-lfs"


def read_mesh(path: Path | str, up: UpAxis | None = None, default_up: UpAxis = "y") -> Mesh:
    """Reads a mesh and turns it so that the file's up axis becomes y.

    That axis is `up` if given, else the one that the format defines, else `default_up`.
    Far specks and a huge floor are left out, with a notice.

    Raises:
        InputError: The file cannot be used. The message starts with its path.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: it is over {MAX_BYTES >> 30} GiB. Simplify the mesh.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    return parse_mesh(data, path, up, default_up)


def parse_mesh(
    data: bytes, path: Path | str, up: UpAxis | None = None, default_up: UpAxis = "y"
) -> Mesh:
    """As `read_mesh`, for the bytes of the file at `path`."""
    path = Path(path)
    name = path.name.lower()
    if not name.endswith(MESH_SUFFIXES):
        raise InputError(f"{path}: not a mesh file. Convert it to one of {', '.join(READERS)}.")
    try:
        if name.endswith(".gz"):
            data = _gunzip(data)
        with np.errstate(all="ignore"):  # NaN and overflow are reported below, with the vertex.
            polygons = _parse(data, "." + name.removesuffix(".gz").rpartition(".")[2], path)
        faces = triangulate(polygons)
        if len(faces) == 0:
            raise InputError(f"it has {len(polygons.vertices):,} points and no faces")
        mesh = Mesh(turned_y_up(polygons.vertices, up or polygons.up or default_up), faces)
        mesh, left_out = without_strays(mesh)
    except (MissingLibrary, NearlyEmpty) as error:
        raise InputError(f"{path}: {error}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}. Export or download the mesh again.") from error
    if left_out:
        what = " and ".join(left_out)
        notice_once(f"{path}: left out {what}, so that the shape fills its views.")
    return mesh


def write_mesh(mesh: Mesh, path: Path | str, overwrite: bool = True) -> None:
    """Writes OFF, OBJ, PLY, STL or GLB, with y up."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in WRITTEN_FORMATS:
        raise unknown_choice("mesh format", suffix, WRITTEN_FORMATS)
    if suffix == ".off":
        data = off.encode(mesh)
    else:
        import trimesh

        stream = BytesIO()
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(stream, suffix[1:])
        data = stream.getvalue()
    with replacing(path, overwrite) as partial:
        partial.write_bytes(data)


def _parse(data: bytes, suffix: str, path: Path) -> Polygons:
    if suffix != ".stl":  # Whose text reader skips it, and whose binary header may hold anything.
        data = data.removeprefix(BOM_UTF8)
    if not data:
        raise InputError("it is empty")
    if data.startswith(LFS_POINTER):
        raise InputError("it is a Git LFS pointer, which `git lfs pull` replaces by the mesh")
    return import_module(f".formats.{READERS[suffix]}", __package__).parse(data, path)


def _gunzip(packed: bytes) -> bytes:
    unpacked = BytesIO()
    try:
        with gzip.open(BytesIO(packed)) as stream:
            while chunk := stream.read(1 << 20):
                unpacked.write(chunk)
                check_unpacked_size(unpacked.tell(), len(packed))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"it is cut short or not gzip data ({error})") from error
    return unpacked.getvalue()
