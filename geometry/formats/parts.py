"""The files that make up a mesh, and a hash of them, without reading its geometry."""

import gzip
import json
import os
import zlib
from collections.abc import Iterable
from hashlib import file_digest, sha256
from pathlib import Path
from urllib.parse import unquote

from ...support.errors import InputError

GLTF = (".gltf", ".gltf.gz")


def mesh_parts(path: str) -> list[str]:
    """A mesh file, and the files that hold its geometry for it."""
    return [path, *_buffers(Path(path))] if path.lower().endswith(GLTF) else [path]


def digest_of(paths: Iterable[str]) -> bytes:
    """32 bytes that byte-identical copies share."""
    whole = sha256()
    for path in paths:
        with Path(path).open("rb") as file:
            whole.update(file_digest(file, "sha256").digest())
    return whole.digest()


def buffer_file(folder: Path, uri: str) -> Path:
    """The file that a glTF in `folder` means."""
    name = Path(os.path.normpath(unquote(uri).replace("\\", "/")))
    if name.is_absolute() or ".." in name.parts:
        raise InputError(f"its buffer file {uri} lies outside its folder")
    if not (folder / name).is_file():
        raise InputError(f"its buffer file {name} is missing")
    return folder / name


def _buffers(path: Path) -> list[str]:
    """If the glTF is bad, the mesh reader will say how."""
    try:
        data = path.read_bytes()
        scene = json.loads(gzip.decompress(data) if path.suffix.lower() == ".gz" else data)
        uris = [buffer["uri"] for buffer in scene["buffers"]]
        return [str(buffer_file(path.parent, uri)) for uri in uris if not uri.startswith("data:")]
    except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError, zlib.error):
        return []
