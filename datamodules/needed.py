"""Which products of a data set a model needs."""

from ..models.batch import DataSpec, Needs
from . import products
from .making import Product
from .photo_like import PhotoLike
from .products import Digest
from .records import Collection
from .settings import DataSettings


def needed_products(
    settings: DataSettings, found: Collection, spec: DataSpec, digest: Digest, needs: Needs
) -> list[Product]:
    wanted = [views_product(settings, found, spec, digest)] if needs.views != 0 else []
    wanted += [products.voxels(spec)] if needs.voxels else []
    if settings.rules_version > 1:
        wanted = list(map(products.refusing_blanks, wanted))
    if needs.voxels and found.photos:
        wanted += [products.pix3d_voxels(spec)]
    if needs.cameras and (photo_like := made_up(settings, found)):
        wanted += [products.made_up_photos(photo_like, spec, digest, settings.random_poses)[1]]
    elif needs.cameras:
        wanted += [products.projections(found, spec, digest, settings.random_poses)]
    return wanted


def views_product(
    settings: DataSettings, found: Collection, spec: DataSpec, digest: Digest
) -> Product:
    if photo_like := made_up(settings, found):
        return products.made_up_photos(photo_like, spec, digest, settings.random_poses)[0]
    return products.views(found, spec, digest, settings.random_poses)


def made_up(settings: DataSettings, found: Collection) -> PhotoLike | None:
    """How photos are made up, if they are. Real photos need none."""
    return None if found.photos else settings.photo_like
