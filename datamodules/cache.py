"""Keeps what is made of each shape, and makes it again only when its files have changed."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ..support.errors import InputError
from ..support.progress import notice, progress
from .records import Shape
from .segments import DamagedSegment, Row, Segment, compress

# Raise this when the same files and settings come to give other views or grids.
FORMAT_VERSION = 2
# Bounds both the memory of a build and the work that a kill can lose.
SEGMENT_ROWS = 128
QUIET_WAIT_SECONDS = 5

Place = tuple[Segment, int]
Label = tuple[bytes, bytes]  # A row's source and stamp.


@dataclass(frozen=True)
class Product:
    """Something that is made of every shape.

    Attributes:
        name: What it is, in a word.
        settings: All that it depends on beside the files.
        shape: The shape of its uint8 array. The parts along the first axis are read one by one.
        files: The files that it is made from.
        make: Makes it, or raises InputError.
        variant: What else sets it apart from that of another shape with the same first file.
    """

    name: str
    settings: tuple[str | int, ...]
    shape: tuple[int, ...]
    files: Callable[[Shape], Sequence[str]]
    make: Callable[[Shape], np.ndarray]
    variant: Callable[[Shape], str] = lambda _: ""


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


def open_store(data_set_folder: Path, product: Product, shapes: Sequence[Shape]) -> Store:
    """Brings the cached `product` of `shapes` up to date."""
    name = "-".join(map(str, [product.name, *product.settings, f"v{FORMAT_VERSION}"]))
    folder = data_set_folder / name
    failures: dict[str, str] = {}
    labels: dict[str, Label] = {}
    for shape in shapes:
        try:
            labels[shape.id] = _label(product, shape)
        except (InputError, OSError) as error:
            failures[shape.id] = _cause(error)

    with writing_to(folder):
        places = _sweep(folder, dict(labels.values()))
        missing = [s for s in shapes if s.id in labels and labels[s.id][0] not in places]
        rows: dict[bytes, Row] = {}
        for shape, made in _make_all(product, missing):
            source, stamp = labels[shape.id]
            if isinstance(made, str):
                failures[shape.id] = made
            elif source not in places:
                rows[source] = Row(source, stamp, made)
            if len(rows) == SEGMENT_ROWS:
                places |= _save(folder, list(rows.values()))
                rows = {}
        places |= _save(folder, list(rows.values()))
    found = {key: places[source] for key, (source, _) in labels.items() if key not in failures}
    by_id = {shape.id: shape for shape in shapes}
    return Store(product.shape, found, failures, lambda key: product.make(by_id[key]))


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


def _make_all(product: Product, shapes: list[Shape]) -> Iterator[tuple[Shape, list[bytes] | str]]:
    """Each shape with its compressed parts, or with the reason why it has none.

    The work is done once for shapes whose files are the same, or links to the same.
    """

    def make(group: list[Shape]) -> list[tuple[Shape, list[bytes] | str]]:
        try:
            parts = [compress(part) for part in product.make(group[0])]
        except (InputError, OSError) as error:
            # Each of the others is named by its own path.
            return [(group[0], _cause(error)), *(make([other])[0] for other in group[1:])]
        return [(shape, parts) for shape in group]

    if shapes:
        groups = _with_same_files(product, shapes)
        with ThreadPoolExecutor(usable_cores()) as pool:
            starts = range(0, len(groups), SEGMENT_ROWS)
            chunks = (pool.map(make, groups[at : at + SEGMENT_ROWS]) for at in starts)
            made = chain.from_iterable(chain.from_iterable(chunks))
            yield from progress(made, f"Preparing {product.name}", len(shapes))


def _with_same_files(product: Product, shapes: list[Shape]) -> list[list[Shape]]:
    groups = defaultdict(list)
    for shape in shapes:
        files = product.files(shape)
        # Some file systems give every file the number 0.
        nodes = [
            (s.st_dev, s.st_ino or files, s.st_size, s.st_mtime_ns) for s in map(os.stat, files)
        ]
        groups[sha256(ascii([nodes, product.variant(shape)]).encode()).digest()].append(shape)
    return list(groups.values())


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cause(error: InputError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
