"""The files that make up a mesh, and a hash of them, without reading its geometry."""

import gzip
import json
import zlib
from collections.abc import Iterable
from hashlib import file_digest, sha256
from pathlib import Path
from urllib.parse import unquote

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


def _buffers(path: Path) -> list[str]:
    """If the glTF is bad, the mesh reader will say how."""
    try:
        data = path.read_bytes()
        scene = json.loads(gzip.decompress(data) if path.suffix.lower() == ".gz" else data)
        uris = [buffer["uri"] for buffer in scene["buffers"]]
        return [str(path.parent / unquote(uri)) for uri in uris if not uri.startswith("data:")]
    except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError, zlib.error):
        return []
