"""What is made of a shape: read where the data set has it, else derived from its mesh or grid."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from ..geometry import cameras, shape_signature
from ..geometry.formats.parts import digest_of, mesh_parts
from ..geometry.pix3d_grid import PIX3D_SIDE, pix3d_grid
from ..geometry.twins import SIGNATURE_LENGTH
from ..models.batch import DataSpec
from ..pictures.finding import read_object
from ..pictures.reading import read_view
from ..support.errors import InputError
from .findings import BLANK
from .making import Product
from .photo_like import PhotoLike, PhotoShot
from .records import Collection, Shape
from .scenes import r2n2_camera_file, r2n2_shot, rendered_shot
from .solids import grid_at, mesh_of, own_grid

DIGEST_BYTES = 32
LEAST_COVERAGE = 0.001
# Pix3D's IoU starts from grids of this side.
FINE_SIDE = 128

Digest = Callable[[Shape], bytes]


def digests() -> Product:
    """A hash of a shape's content, which byte-identical copies share."""

    def files(shape: Shape) -> Sequence[str]:
        return _solid(shape) if shape.mesh or shape.grid else _pictures(shape)

    def make(shape: Shape) -> np.ndarray:
        return np.frombuffer(digest_of(files(shape)), np.uint8)[None]

    return Product("digests", (), (1, DIGEST_BYTES), files, make)


def signatures(up: str) -> Product:
    """The bytes of a mesh's `shape_signature`, which it shares with itself in any format.

    It is the same for any `up`. The views' own saves reading the mesh again.
    """

    def files(shape: Shape) -> Sequence[str]:
        if shape.grid:
            raise InputError(f"{shape.id}: its grid stands for its mesh.")
        return _solid(shape)

    def make(shape: Shape) -> np.ndarray:
        return shape_signature(mesh_of(shape, up)).view(np.uint8)[None]

    return Product("signatures", (), (1, 4 * SIGNATURE_LENGTH), files, make)


def views(collection: Collection, spec: DataSpec, digest: Digest, random_poses: bool) -> Product:
    """A shape's views, [V, C, H, W]. Random cameras and poses are seeded by its `digest`."""
    size = spec.view_size
    tones, channels = ("rgba", 4) if spec.colour else ("grey", 1)
    if collection.photos:

        def files(shape: Shape) -> Sequence[str]:
            return [*shape.pictures, *filter(None, [shape.mask])]

        def cut_out(shape: Shape) -> np.ndarray:
            from ..models.object_finder import find_mask

            photo, mask = Path(shape.pictures[0]), Path(shape.mask) if shape.mask else None
            found = read_object(photo, mask, finder=find_mask)
            return (found.uncut() if spec.surroundings else found).view(size, spec.colour)[None]

        settings = "uncut" if spec.surroundings else "photo", tones, size
        layout = (1, channels, size, size)
        return Product("views", settings, layout, files, cut_out, lambda shape: shape.mask or "")

    if count := _picture_count(collection):

        def read(shape: Shape) -> np.ndarray:
            return _read_pictures(shape.pictures, size, spec.colour)

        return Product("views", (tones, size), (count, channels, size, size), _pictures, read)

    def draw(shape: Shape) -> np.ndarray:
        scene, rig = rendered_shot(shape, spec, _seed(digest(shape)), random_poses)
        return scene.views(rig, size)

    layout = (len(cameras(spec.rig)), 1, size, size)
    pose = _pose(spec, random_poses)
    return Product("views", (spec.rig, size, pose), layout, _solid, draw, _own_pose)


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
    layout = (count or len(cameras(spec.rig)), 3, 16)
    return Product("projections", settings, layout, files, make, _own_pose)


def made_up_photos(
    settings: PhotoLike, spec: DataSpec, digest: Digest, random_poses: bool
) -> tuple[Product, Product]:
    """As `views` and `projections`."""
    count, size = len(cameras(spec.rig)), spec.view_size

    def shot(shape: Shape) -> PhotoShot:
        return settings.shot(shape, spec, _seed(digest(shape)), count, random_poses)

    def views(shape: Shape) -> np.ndarray:
        return shot(shape).views(size)

    def projections(shape: Shape) -> np.ndarray:
        return shot(shape).projections().view(np.uint8)

    described = sha256(f"{settings} {count} {spec.resolution}".encode()).hexdigest()[:8]
    key = "made-up", described, _pose(spec, random_poses)
    return (
        Product("views", (*key, size), (count, 4, size, size), _solid, views, _own_pose),
        Product("projections", key, (count, 3, 16), _solid, projections, _own_pose),
    )


def voxels(spec: DataSpec) -> Product:
    """A shape's grid, [1, X, Y, Z]."""
    side = spec.resolution

    def make(shape: Shape) -> np.ndarray:
        return grid_at(shape, spec.up, side)[None]

    return Product("voxels", (side, f"{spec.up}up"), (1, *[side] * 3), _solid, make, _own_pose)


def pix3d_voxels(spec: DataSpec) -> Product:
    """The bytes of a shape's finest grid, resampled for Pix3D's IoU."""

    def make(shape: Shape) -> np.ndarray:
        fine = own_grid(shape.grid) if shape.grid else grid_at(shape, spec.up, FINE_SIDE)
        return pix3d_grid(fine).view(np.uint8)[None]

    layout = (1, PIX3D_SIDE, PIX3D_SIDE, 4 * PIX3D_SIDE)
    return Product("pix3d_voxels", (f"{spec.up}up",), layout, _solid, make, _own_pose)


def refusing_blanks(product: Product) -> Product:
    """Views or a grid, but an error for ready-made ones that show next to nothing."""

    def make(shape: Shape) -> np.ndarray:
        made = product.make(shape).reshape(product.shape)
        if product.name == "voxels":
            blank = shape.grid and not made.any()
        else:  # The last channel is grey or alpha. A thin shape may be missing from some views.
            blank = (shape.pictures or shape.grid) and not _shows_enough(made[:, -1])
        if blank:
            raise InputError(f"{product.files(shape)[0]}: {BLANK}")
        return made

    return replace(product, settings=(*product.settings, "checked"), make=make)


def _shows_enough(views: np.ndarray) -> bool:
    return any(np.count_nonzero(view) > LEAST_COVERAGE * view.size for view in views)


def _picture_count(collection: Collection) -> int:
    """The ready-made views that each shape has."""
    return next((len(s.pictures) for s in collection.shapes if s.pictures and not s.fault), 0)


def _seed(digest: bytes) -> int:
    return int.from_bytes(digest[:4])


def _pose(spec: DataSpec, random_poses: bool) -> str:
    return f"{spec.up}up-turned" if random_poses else f"{spec.up}up"


def _own_pose(shape: Shape) -> str:
    return (shape.up or "") + "-z" * shape.faces_minus_z


def _solid(shape: Shape) -> Sequence[str]:
    """The shape's grid or else its mesh, and then the files that it refers to."""
    if path := str(shape.grid or shape.mesh or ""):
        return mesh_parts(path)
    raise InputError(f"{shape.id}: it has neither a mesh nor a grid.")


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
