"""Keeps what is made of each shape, and makes it again only when its files have changed."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ..support.errors import InputError
from ..support.progress import notice
from .making import Made, Product, cause_of, make_all
from .records import Shape
from .segments import DamagedSegment, Row, Segment

# Raise this when the same files and settings come to give other views or grids.
FORMAT_VERSION = 2
# Bounds both the memory of a build and the work that a kill can lose.
SEGMENT_ROWS = 128
QUIET_WAIT_SECONDS = 5

Place = tuple[Segment, int]
Label = tuple[bytes, bytes]  # A row's source and stamp.


@dataclass(frozen=True)
class Store:
    """One product of many shapes, by their ids, and why the others have none."""

    shape: tuple[int, ...]
    places: dict[str, Place]
    failures: dict[str, str]
    remake: Callable[[str], np.ndarray] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.shape, self.places, self.failures)

    def read(self, shape_id: str, part: int = 0) -> np.ndarray:
        """Checking all at each start would take minutes, so damage shows only here."""
        segment, number = self.places[shape_id]
        try:
            return segment.read(number, part, math.prod(self.shape[1:])).reshape(self.shape[1:])
        except DamagedSegment as error:
            with suppress(OSError):
                segment.path.unlink()
                notice(f"{segment.path} was damaged. Its shapes are read from their files again.")
            if self.remake is None:
                raise InputError(f"{segment.path} was damaged. Run again to rebuild it.") from error
            return self.remake(shape_id)[part].astype(np.uint8)


def open_stores(folder: Path, products: Sequence[Product], shapes: Sequence[Shape]) -> list[Store]:
    """Brings the cached `products` of `shapes` up to date, in one pass over what is missing."""
    updates = [_Update(folder, product, shapes) for product in products]
    with ExitStack() as locks:
        # Locks are taken in one order, so that no two runs wait for each other.
        for update in sorted(updates, key=lambda update: update.folder):
            locks.enter_context(writing_to(update.folder))
        for at, shape, made in make_all(products, [update.missing() for update in updates]):
            updates[at].add(shape, made)
        return [update.finished() for update in updates]


class _Update:
    """One product's folder on its way to holding every shape."""

    def __init__(self, data_set_folder: Path, product: Product, shapes: Sequence[Shape]) -> None:
        name = "-".join(map(str, [product.name, *product.settings, f"v{FORMAT_VERSION}"]))
        self.product, self.folder = product, data_set_folder / name
        self.shapes = {shape.id: shape for shape in shapes}
        self.failures: dict[str, str] = {}
        self.labels: dict[str, Label] = {}
        self.unsaved: dict[bytes, Row] = {}
        for shape in shapes:
            try:
                self.labels[shape.id] = _label(product, shape)
            except (InputError, OSError) as error:
                self.failures[shape.id] = cause_of(error)

    def missing(self) -> list[Shape]:
        self.places = _sweep(self.folder, dict(self.labels.values()))
        return [self.shapes[key] for key, (at, _) in self.labels.items() if at not in self.places]

    def add(self, shape: Shape, made: Made) -> None:
        source, stamp = self.labels[shape.id]
        if isinstance(made, str):
            self.failures[shape.id] = made
        elif source not in self.places:
            self.unsaved[source] = Row(source, stamp, made)
        if len(self.unsaved) == SEGMENT_ROWS:
            self.save()

    def save(self) -> None:
        self.places |= _save(self.folder, list(self.unsaved.values()))
        self.unsaved = {}

    def finished(self) -> Store:
        self.save()
        product, shapes, failures = self.product, self.shapes, self.failures
        found = {
            key: self.places[at] for key, (at, _) in self.labels.items() if key not in failures
        }
        return Store(product.shape, found, failures, lambda key: product.make(shapes[key]))


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Locks a folder of the cache, and says what to do if its disk is full or read-only."""
    try:
        with locked(folder):
            yield
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write to the cache ({error.strerror or error}). Make room and run "
            "again, which keeps the finished work, or set cache_dir to another disk."
        ) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lets one process at a time work in `folder`. The system frees the lock of one that dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        held = lock.acquire(timeout=QUIET_WAIT_SECONDS)
    except Timeout:
        notice(f"Waiting for another process that is preparing {folder}")
        held = lock.acquire()
    with held:
        yield


def _label(product: Product, shape: Shape) -> Label:
    """The change time catches edits that keep size and date."""
    files = product.files(shape)
    states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files)]
    stamp = sha256(os.fsencode("\0".join(map(str, files)) + repr(states))).digest()[:16]
    return os.fsencode(f"{files[0]}\0{product.variant(shape)}"), stamp


def _sweep(folder: Path, stamps: dict[bytes, bytes]) -> dict[bytes, Place]:
    """Where each source's row is, after dropping the rows of changed and deleted files."""
    for partial in folder.glob(".partial-*"):
        partial.unlink()
    places: dict[bytes, Place] = {}
    for path in sorted(folder.glob("*.arrow")):
        try:
            segment = Segment(path)
        except DamagedSegment:
            path.unlink()
            continue
        labels = segment.labels()
        live = {
            source: (segment, number)
            for number, (source, stamp) in enumerate(labels)
            if source not in places and _is_live(source, stamp, stamps)
        }
        if len(live) < len(labels):
            live = _save(folder, [segment.row(number) for _, number in live.values()])
            # Windows keeps a file that is mapped; a later sweep gets it.
            with suppress(PermissionError):
                path.unlink()
        places |= live
    return places


def _is_live(source: bytes, stamp: bytes, stamps: dict[bytes, bytes]) -> bool:
    """Rows of other classes are another run's, and stay as long as their files."""
    if source in stamps:
        return stamps[source] == stamp
    return os.access(source.partition(b"\0")[0], os.F_OK)


def _save(folder: Path, rows: Sequence[Row]) -> dict[bytes, Place]:
    if not rows:
        return {}
    segment = Segment.write(folder, rows)
    return {row.source: (segment, number) for number, row in enumerate(rows)}
