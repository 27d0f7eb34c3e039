"""Reads and writes mesh files, choosing the format by suffix."""

import gzip
import zlib
from codecs import BOM_UTF8
from io import BytesIO
from pathlib import Path

import numpy as np

from ..support.errors import InputError, unknown_choice
from ..support.files import replacing
from .gltf import parse_gltf
from .mesh import Mesh, UpAxis, faces_with_area, turned_y_up
from .obj import parse_obj
from .off import encode_off, parse_off
from .ply import parse_ply
from .polygons import Polygons, triangulate
from .stl import parse_stl

FORMATS = (".off", ".obj", ".ply", ".stl", ".glb", ".gltf")
MESH_SUFFIXES = FORMATS + tuple(f"{suffix}.gz" for suffix in FORMATS)
WRITTEN_FORMATS = (".off", ".obj", ".ply", ".stl", ".glb")

MAX_BYTES = 2 << 30
# Real meshes shrink by less than a tenth of this. Small files may shrink by any amount.
MAX_GZIP_RATIO = 200
ALWAYS_UNPACKED_BYTES = 16 << 20


def read_mesh(path: Path | str, up: UpAxis | None = None, default_up: UpAxis = "y") -> Mesh:
    """Reads a mesh and turns it so that the file's up axis becomes y.

    That axis is `up` if given, else the one that the format defines, else `default_up`.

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
        raise InputError(f"{path}: not a mesh file. Convert it to one of {', '.join(FORMATS)}.")
    try:
        if name.endswith(".gz"):
            data = _gunzip(data)
        with np.errstate(all="ignore"):  # NaN and overflow are reported below, with the vertex.
            polygons = _parse(data, name.removesuffix(".gz").rpartition(".")[2], path)
        faces = triangulate(polygons)
        if len(faces) == 0:
            raise InputError(f"it has {len(polygons.vertices):,} points and no faces")
        mesh = Mesh(turned_y_up(polygons.vertices, up or polygons.up or default_up), faces)
        faces_with_area(mesh)  # Refuses a mesh that has none while its path is at hand.
    except InputError as error:
        raise InputError(f"{path}: {error}. Export or download the mesh again.") from error
    return mesh


def write_mesh(mesh: Mesh, path: Path | str, overwrite: bool = True) -> None:
    """Writes OFF, OBJ, PLY, STL or GLB, with y up."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in WRITTEN_FORMATS:
        raise unknown_choice("mesh format", suffix, WRITTEN_FORMATS)
    if suffix == ".off":
        data = encode_off(mesh)
    else:
        import trimesh

        stream = BytesIO()
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(stream, suffix[1:])
        data = stream.getvalue()
    with replacing(path, overwrite) as partial:
        partial.write_bytes(data)


def _parse(data: bytes, kind: str, path: Path) -> Polygons:
    if not data:
        raise InputError("it is empty")
    if kind in ("glb", "gltf"):
        return parse_gltf(data, path.parent)
    if kind == "stl":
        return parse_stl(data)
    parse = {"off": parse_off, "obj": parse_obj, "ply": parse_ply}[kind]
    return parse(data.removeprefix(BOM_UTF8))


def _gunzip(packed: bytes) -> bytes:
    limit = min(max(MAX_GZIP_RATIO * len(packed), ALWAYS_UNPACKED_BYTES), MAX_BYTES)
    unpacked = BytesIO()
    try:
        with gzip.open(BytesIO(packed)) as stream:
            while chunk := stream.read(1 << 20):
                unpacked.write(chunk)
                if unpacked.tell() > limit:
                    raise InputError(f"it unpacks to over {limit:,} bytes, the limit for its size")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"it is cut short or not gzip data ({error})") from error
    return unpacked.getvalue()
