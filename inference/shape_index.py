"""Finds the shapes in an index that are nearest to a mesh or to pictures."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import inference
from ..support.errors import InputError, or_raise
from .diffusion import distances_among, distances_from, euclidean, similarity_chunks
from .index_files import Unreachable, forced_up, format_of, mesh_digest, read_as_indexed
from .index_store import Description, damaged, open_store
from .space import Space
from .view_matching import ViewMatcher

if TYPE_CHECKING:
    from ..geometry import Mesh, UpAxis
    from ..pictures.finding import FoundObject
    from .describer import Describer

# A copy in another format, size or pose has the same moments, and a descriptor that differs by
# rounding and sampling only.
COPY_MOMENTS, COPY_DISTANCE = 2e-5, 0.35


@dataclass(frozen=True)
class Match:
    """One shape that a search found.

    Attributes:
        name: Its path below the indexed folder.
        path: Its whole path, when it was last indexed.
        distance: 0 for a copy. To a mesh it is at most 2.
    """

    name: str
    path: Path
    distance: float


class Query(NamedTuple):
    """A mesh as an index sees it: its `point` [D], and its own file's row if that is indexed."""

    point: np.ndarray
    description: Description
    own: int | None


class ShapeIndex:
    """An index, loaded for searching. Its model is loaded when a query first needs it.

    Example:
        index = ShapeIndex("my-index")
        index.search_mesh("chair.off")[0].path
        index.search_pictures(["front.png", "side.png"], top=5)

    Attributes:
        names: The shapes' paths below `root`, sorted.
        descriptors: float32 [N, D], each of length 1.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        with open_store(self.folder) as store, store.snapshot():
            store.check_finished()
            self.version, self.about, self.names = store.version, store.about, store.names()
            self.root = Path(self.about["root"])
            if not self.names:
                raise InputError(f"{folder} holds no shapes yet. Run `lightning index` again.")
            self.descriptors = store.arrays("descriptor")
            if self.version > 1:
                self._moments, matrix = store.arrays("moments"), store.space()
                try:
                    matrix = matrix.reshape(-1, self.descriptors.shape[1])
                    self._space = Space(self.about["blocks"], matrix)
                    self._space.place(self.descriptors)
                except (KeyError, TypeError, ValueError) as error:
                    raise damaged(self.folder, "its descriptors do not fit it") from error
        self._rows = {name: row for row, name in enumerate(self.names)}
        self._formats = set(map(format_of, self.names))
        self._matcher: ViewMatcher | None = None

    @cached_property
    def describer(self) -> "Describer":
        with open_store(self.folder) as store:
            if store.about["fingerprint"] != self.about["fingerprint"]:
                raise self._changed()
            return inference.Describer.from_store(store)

    def search_mesh(
        self, mesh: "str | Path | Mesh", top: int = 10, up: "UpAxis | None" = None
    ) -> list[Match]:
        """The nearest shapes, nearest first. A file's `up` defaults to the index's rule."""
        return self.search_query(self.query(mesh, up), top)

    def search_pictures(
        self,
        pictures: Sequence[str | Path],
        top: int = 10,
        masks: Sequence[str | Path | None] | None = None,
    ) -> list[Match]:
        """As `search_mesh`, for one or more pictures of one object, each with a mask or None."""
        from .photos import find_object

        pairs = zip(pictures, masks or [None] * len(pictures), strict=True)
        return self.search_objects([find_object(*pair) for pair in pairs], top)

    def search_objects(self, objects: "Sequence[FoundObject]", top: int = 10) -> list[Match]:
        """As `search_pictures`, for what `photos.find_object` gave."""
        if not objects:
            raise InputError("A search needs at least one picture.")
        self.check_takes_pictures()
        described = self.describer.describe_objects(objects)
        if isinstance(described, np.ndarray):
            description = Description(described, b"")
            return self.search_query(Query(self.placed(description), description, None), top)
        if self._matcher is None:
            self._matcher = ViewMatcher(self.views(), self._details)
        return self._nearest(self._matcher.distances(described), top)

    def views(self) -> np.ndarray:
        """int8 [N, length]: the summaries of the upright views, if it has any."""
        with open_store(self.folder) as store, store.snapshot():
            if store.names() != self.names:
                raise self._changed()
            return store.arrays("views")

    def check_takes_pictures(self) -> None:
        if not self.about.get("photos", True):
            raise InputError(
                f"{self.folder} was made with --no-photos, so it is searched by meshes only. "
                "Make another index without that option."
            )

    def search_query(self, query: Query, top: int = 10) -> list[Match]:
        if self.version == 1:
            distances = euclidean(self.descriptors @ query.point)
            # A product rounds too coarsely to give a copy 0.
            near = np.argsort(distances)[: 2 * max(top, 0) + 64]
            distances[near] = np.linalg.norm(self.descriptors[near] - query.point, axis=1)
            return self._nearest(distances, top)
        distances = distances_from(query.point, self.descriptors, query.own)
        distances[self._copies(query.point, query.description.moments)] = 0
        if query.own is not None:
            distances[query.own] = np.inf
        return self._nearest(distances, top)

    def query(self, mesh: "str | Path | Mesh", up: "UpAxis | None" = None) -> Query:
        if not isinstance(mesh, str | os.PathLike):
            description = self.describer.describe_query(mesh)
            return Query(self.placed(description), description, None)
        (outcome,) = self.queries([Path(mesh)], up)
        return or_raise(outcome)

    def read(self, path: Path, up: "UpAxis | None" = None) -> "Mesh":
        """A mesh file, turned as a query is."""
        forced = forced_up(path, self.version, self.about, self._formats)
        return read_as_indexed(path, self.about, up or forced)

    def queries(
        self, paths: Sequence[Path], up: "UpAxis | None" = None, photos: bool = False
    ) -> Iterator[Query | InputError]:
        """Each file as a query, or why it is none. Content that is indexed needs no model.

        With `photos`, its description has the upright views too.
        """

        read = partial(self.read, up=up)
        # With another up axis, the same content is another shape.
        is_pose_free = self.about["model"].get("kind") == "pose_free" and not photos
        reusable = is_pose_free or up in (None, self.about["up"])
        known = [self._look_up(path) for path in paths]
        new = [
            path for path, (twin, _) in zip(paths, known, strict=True) if not (reusable and twin)
        ]
        described = self.describer.describe_all(new, read, photos) if new else iter(())

        def as_query(twin: Description | None, own: int | None) -> Query | InputError:
            outcome = twin if reusable and twin else next(described)
            if isinstance(outcome, InputError):
                return outcome
            return Query(self.placed(outcome), outcome, own)

        return starmap(as_query, known)

    def distance_rows(self) -> Iterator[np.ndarray]:
        """Chunks [rows, N] of the distances that a search by each indexed shape gives."""
        if self.version == 1:
            yield from (euclidean(chunk) for _, chunk in similarity_chunks(self.descriptors))
            return
        start = 0
        for chunk in distances_among(self.descriptors):
            for row, distances in enumerate(chunk, start):
                distances[self._copies(self.descriptors[row], self._moments[row])] = 0
            start += len(chunk)
            yield chunk

    def thumbnails(self, matches: Sequence[Match]) -> list[bytes]:
        """A WebP picture of each, which is empty if the shape has been removed meanwhile."""
        with open_store(self.folder) as store:
            found = [store.get(match.name) for match in matches]
        return [description.thumbnail if description else b"" for description in found]

    def _details(self, rows: np.ndarray) -> list[np.ndarray]:
        with open_store(self.folder) as store:
            found = [store.get(self.names[row]) for row in rows]
        if not all(found):
            raise self._changed()
        return [each.details for each in found if each]

    def _look_up(self, path: Path) -> tuple[Description | None, int | None]:
        """What is stored of a file's content, and the row of the file itself."""
        try:
            digest = mesh_digest(path)
        except Unreachable:
            return None, None  # Reading it will say why.
        with open_store(self.folder) as store:
            twins = store.names_of(digest)
            description = store.get(twins[0]) if twins else None
        # A file may have changed since, or be reached through a link.
        place = path.resolve()
        names = [os.path.relpath(path.parent.resolve() / path.name, self.root)]
        names += [name for name in twins if (self.root / name).resolve() == place]
        return description, next((self._rows[name] for name in names if name in self._rows), None)

    def placed(self, description: Description) -> np.ndarray:
        """A description's point [D] among `descriptors`."""
        point = description.descriptor[None].astype(np.float32)
        return (self._space.place(point) if self.version > 1 else point)[0]

    def _copies(self, point: np.ndarray, moments: np.ndarray) -> np.ndarray:
        if not len(moments):
            return np.empty(0, int)
        rows = np.flatnonzero(np.abs(self._moments[:, 0] - moments[0]) < COPY_MOMENTS)
        rows = rows[np.abs(self._moments[rows] - moments).max(1) < COPY_MOMENTS]
        return rows[euclidean(self.descriptors[rows] @ point) < COPY_DISTANCE]

    def _nearest(self, distances: np.ndarray, top: int) -> list[Match]:
        if top < 1:
            raise InputError(f"top is {top}; use 1 or more.")
        rows = np.argsort(distances, kind="stable")[:top]
        return [
            Match(self.names[row], self.root / self.names[row], float(distances[row]))
            for row in rows[np.isfinite(distances[rows])]
        ]

    def _changed(self) -> InputError:
        return InputError(f"{self.folder} has changed since it was opened. Open it again.")
