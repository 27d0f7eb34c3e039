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

from ..geometry import UpAxis, cameras, read_binvox, read_mesh, voxelize
from ..models.batch import DataSpec
from ..pictures.reading import read_view
from ..support.errors import InputError
from .cache import Product
from .records import Collection, Shape
from .scenes import r2n2_camera_file, r2n2_shot, rendered_shot

DIGEST_BYTES = 32
GLTF = (".gltf", ".gltf.gz")

Digest = Callable[[Shape], bytes]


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


def views(collection: Collection, spec: DataSpec, digest: Digest, random_poses: bool) -> Product:
    """A shape's views, [V, C, H, W]. Random cameras and poses are seeded by its `digest`."""
    size = spec.view_size
    if count := _picture_count(collection):

        def read(shape: Shape) -> np.ndarray:
            return _read_pictures(shape.pictures, size, spec.colour)

        layout = (count, 4 if spec.colour else 1, size, size)
        return Product("views", ("rgba" if spec.colour else "grey", size), layout, _pictures, read)

    def draw(shape: Shape) -> np.ndarray:
        scene, rig = rendered_shot(shape, spec, _seed(digest(shape)), random_poses)
        return scene.views(rig, size)

    layout = (len(cameras(spec.rig)), 1, size, size)
    return Product("views", (spec.rig, size, _pose(spec, random_poses)), layout, _solid, draw)


def projections(
    collection: Collection, spec: DataSpec, digest: Digest, random_poses: bool
) -> Product:
    """The bytes of `Scene.projections` for each of `views`, [V, 3, 16]."""
    count = _picture_count(collection)

    def files(shape: Shape) -> Sequence[str]:
        if count and _pictures(shape):
            return [*_solid(shape), str(r2n2_camera_file(shape))]
        return _solid(shape)

    def make(shape: Shape) -> np.ndarray:
        seed = _seed(digest(shape))
        scene, rig = r2n2_shot(shape) if count else rendered_shot(shape, spec, seed, random_poses)
        return scene.projections(rig).view(np.uint8)

    settings = ("r2n2", count) if count else (spec.rig, _pose(spec, random_poses))
    return Product("projections", settings, (count or len(cameras(spec.rig)), 3, 16), files, make)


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


def _picture_count(collection: Collection) -> int:
    """The ready-made views that each shape has."""
    return next((len(s.pictures) for s in collection.shapes if s.pictures and not s.fault), 0)


def _seed(digest: bytes) -> int:
    return int.from_bytes(digest[:4])


def _pose(spec: DataSpec, random_poses: bool) -> str:
    return f"{spec.up}up-turned" if random_poses else f"{spec.up}up"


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
