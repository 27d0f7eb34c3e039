"""What is made of a shape: read where the data set has it, else derived from its mesh or grid."""

import gzip
import json
import zlib
from collections.abc import Callable, Sequence
from hashlib import file_digest, sha256
from pathlib import Path
from typing import cast
from urllib.parse import unquote

import numpy as np

from ..geometry import UpAxis, cameras, read_binvox, read_mesh, render, render_grid, voxelize
from ..geometry.pictures import read_view
from ..support.errors import InputError
from .batch import DataSpec
from .cache import Product
from .records import Collection, Shape

DIGEST_BYTES = 32
GLTF = (".gltf", ".gltf.gz")


def digests() -> Product:
    """A hash of a shape's content, which byte-identical copies share."""

    def files(shape: Shape) -> Sequence[str]:
        return _solid(shape) if shape.mesh or shape.grid else _pictures(shape)

    def make(shape: Shape) -> np.ndarray:
        whole = sha256()
        for path in files(shape):
            with Path(path).open("rb") as file:
                whole.update(file_digest(file, "sha256").digest())
        return np.frombuffer(whole.digest(), np.uint8)[None]

    return Product("digests", (), (1, DIGEST_BYTES), files, make)


def views(collection: Collection, spec: DataSpec, digest: Callable[[Shape], bytes]) -> Product:
    """A shape's views, [V, C, H, W]. Random cameras are seeded by its `digest`."""
    size = spec.view_size
    complete = next((s for s in collection.shapes if s.pictures and not s.fault), None)
    if complete:

        def read(shape: Shape) -> np.ndarray:
            return _read_pictures(shape.pictures, size, spec.colour)

        layout = (len(complete.pictures), 4 if spec.colour else 1, size, size)
        return Product("views", ("rgba" if spec.colour else "grey", size), layout, _pictures, read)

    def draw(shape: Shape) -> np.ndarray:
        seed = int.from_bytes(digest(shape)[:4])
        path = Path(_solid(shape)[0])
        if shape.mesh:
            mesh = read_mesh(path, cast(UpAxis, spec.up))
            return render(mesh, spec.rig, size, seed=seed, threads=1)
        return render_grid(read_binvox(path), spec.rig, size, seed=seed, threads=1)

    layout = (len(cameras(spec.rig)), 1, size, size)
    return Product("views", (spec.rig, size, f"{spec.up}up"), layout, _solid, draw)


def voxels(spec: DataSpec) -> Product:
    """A shape's grid, [1, X, Y, Z]."""
    cube = (spec.resolution,) * 3

    def make(shape: Shape) -> np.ndarray:
        path = Path(_solid(shape)[0])
        if shape.mesh:
            return voxelize(read_mesh(path, cast(UpAxis, spec.up)), spec.resolution)[None]
        grid = read_binvox(path)
        if grid.shape != cube:
            raise InputError(
                f"{path}: its grid is {' x '.join(map(str, grid.shape))}, but resolution is "
                f"{spec.resolution}. Set resolution to the grids' side."
            )
        return grid[None]

    return Product("voxels", (spec.resolution, f"{spec.up}up"), (1, *cube), _solid, make)


def _solid(shape: Shape) -> Sequence[str]:
    """The shape's mesh or grid, and then the files that it refers to."""
    if path := shape.mesh or shape.grid:
        return [path, *_buffers(Path(path))] if path.lower().endswith(GLTF) else [path]
    raise InputError(f"{shape.id}: it has neither a mesh nor a grid.")


def _buffers(path: Path) -> list[str]:
    """The files that hold a glTF's geometry. If it is bad, the mesh reader will say how."""
    try:
        data = path.read_bytes()
        scene = json.loads(gzip.decompress(data) if path.suffix.lower() == ".gz" else data)
        uris = [buffer["uri"] for buffer in scene["buffers"]]
        return [str(path.parent / unquote(uri)) for uri in uris if not uri.startswith("data:")]
    except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError, zlib.error):
        return []


def _pictures(shape: Shape) -> Sequence[str]:
    if shape.fault:
        raise InputError(shape.fault)
    return shape.pictures


def _read_pictures(paths: Sequence[str], size: int, colour: bool) -> np.ndarray:
    """Goes on past a bad picture, so that the error names all of them."""
    read, causes = [], []
    for path in paths:
        try:
            read.append(read_view(Path(path), size, colour))
        except InputError as error:
            causes.append(str(error))
    if causes:
        raise InputError("\n".join(causes))
    return np.stack(read)
