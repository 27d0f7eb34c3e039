"""Finds the shapes in an index that are nearest to a mesh or to pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ..geometry import Mesh, UpAxis, read_mesh
from ..metrics.distances import nearest
from ..support.errors import InputError
from .index_store import open_store
from .inputs import picture_image


@dataclass(frozen=True)
class Match:
    """One shape that a search found.

    Attributes:
        name: Its path below the indexed folder.
        path: Its whole path, when it was last indexed.
        distance: Between descriptors of length 1: 0 for a copy, and at most 2.
    """

    name: str
    path: Path
    distance: float


class ShapeIndex:
    """An index and its model, loaded for searching.

    Example:
        index = ShapeIndex("my-index")
        index.search_mesh("chair.off")[0].path
        index.search_pictures(["front.png", "side.png"], top=5)
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        with open_store(self.folder) as store:
            self.root = Path(store.about["root"])
            self.up: UpAxis = store.about["up"]
            self.describer = store.describer()
            self.names, descriptors = store.descriptors()
        self.descriptors = descriptors.to(self.describer.device)

    def search_mesh(
        self, mesh: str | Path | Mesh, top: int = 10, up: UpAxis | None = None
    ) -> list[Match]:
        """The nearest shapes, nearest first. A file's `up` defaults to the indexed files'."""
        if not isinstance(mesh, Mesh):
            mesh = read_mesh(mesh, up or self.up)
        return self._search(self.describer.describe_mesh(mesh), top)

    def search_pictures(
        self,
        pictures: Sequence[str | Path],
        top: int = 10,
        masks: Sequence[str | Path | None] | None = None,
    ) -> list[Match]:
        """As `search_mesh`, for one or more pictures of one object, each with a mask or None."""
        images = [
            picture_image(Path(picture), self.describer.spec, Path(mask) if mask else None)
            for picture, mask in zip(pictures, masks or [None] * len(pictures), strict=True)
        ]
        return self._search(self.describer.describe_images(torch.stack(images)), top)

    def thumbnails(self, matches: Sequence[Match]) -> list[bytes]:
        """A WebP picture of each."""
        with open_store(self.folder) as store:
            return [store.thumbnail(match.name) for match in matches]

    def _search(self, descriptor: Tensor, top: int) -> list[Match]:
        if top < 1:
            raise InputError(f"top is {top}; use 1 or more.")
        distances, places = nearest(descriptor[None].to(self.descriptors), self.descriptors, top)
        return [
            Match(self.names[place], self.root / self.names[place], distance)
            for distance, place in zip(distances[0].tolist(), places[0].tolist(), strict=True)
        ]
