"""Keeps what is made of each shape, and makes it again only when its files have changed."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from ..support.errors import InputError
from ..support.progress import notice, progress
from .records import Shape
from .segments import Row, Segment, compress

# Raise this when the same files and settings come to give other views or grids.
FORMAT_VERSION = 1
# Bounds both the memory of a build and the work that a kill can lose.
SEGMENT_ROWS = 128
QUIET_WAIT_SECONDS = 5

Place = tuple[Segment, int]


@dataclass(frozen=True)
class Product:
    """Something that is made of every shape.

    Attributes:
        name: What it is, in a word.
        settings: All that it depends on beside the files.
        shape: The shape of its uint8 array. The parts along the first axis are read one by one.
        files: The files that it is made from.
        make: Makes it, or raises InputError.
    """

    name: str
    settings: tuple[str | int, ...]
    shape: tuple[int, ...]
    files: Callable[[Shape], Sequence[str]]
    make: Callable[[Shape], np.ndarray]


@dataclass(frozen=True)
class Store:
    """One product of many shapes, by their ids, and why the others have none."""

    shape: tuple[int, ...]
    places: dict[str, Place]
    failures: dict[str, str]

    def read(self, shape_id: str, part: int = 0) -> np.ndarray:
        segment, number = self.places[shape_id]
        return segment.read(number, part, math.prod(self.shape[1:])).reshape(self.shape[1:])


def open_store(data_set_folder: Path, product: Product, shapes: Sequence[Shape]) -> Store:
    """Brings the cached `product` of `shapes` up to date."""
    name = "-".join(map(str, [product.name, *product.settings, f"v{FORMAT_VERSION}"]))
    folder = data_set_folder / name
    failures: dict[str, str] = {}
    labels: dict[str, tuple[bytes, bytes]] = {}
    for shape in shapes:
        try:
            labels[shape.id] = _label(product.files(shape))
        except (InputError, OSError) as error:
            failures[shape.id] = _cause(error)

    with locked(folder):
        places = _sweep(folder, dict(labels.values()))
        missing = [s for s in shapes if s.id in labels and labels[s.id][0] not in places]
        rows: list[Row] = []
        for shape, made in _make_all(product, missing):
            if isinstance(made, str):
                failures[shape.id] = made
            else:
                rows.append(Row(*labels[shape.id], made))
            if len(rows) == SEGMENT_ROWS:
                places |= _save(folder, rows)
                rows = []
        places |= _save(folder, rows)
    found = {key: places[source] for key, (source, _) in labels.items() if key not in failures}
    return Store(product.shape, found, failures)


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


def _label(files: Sequence[str]) -> tuple[bytes, bytes]:
    """A row's source and stamp. The change time catches edits that keep size and date."""
    states = [
        (path, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
        for path, state in zip(files, map(os.stat, files), strict=True)
    ]
    return os.fsencode(files[0]), sha256(ascii(states).encode()).digest()[:16]


def _sweep(folder: Path, stamps: dict[bytes, bytes]) -> dict[bytes, Place]:
    """Where each source's row is, after dropping the rows of changed and deleted files."""
    for partial in folder.glob(".partial-*"):
        partial.unlink()
    places: dict[bytes, Place] = {}
    for path in sorted(folder.glob("*.arrow")):
        try:
            segment = Segment(path)
        except pa.ArrowInvalid:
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
    return stamps[source] == stamp if source in stamps else os.access(source, os.F_OK)


def _save(folder: Path, rows: Sequence[Row]) -> dict[bytes, Place]:
    if not rows:
        return {}
    segment = Segment.write(folder, rows)
    return {row.source: (segment, number) for number, row in enumerate(rows)}


def _make_all(product: Product, shapes: list[Shape]) -> Iterator[tuple[Shape, list[bytes] | str]]:
    """Each shape with its compressed parts, or with the reason why it has none."""

    def make(shape: Shape) -> tuple[Shape, list[bytes] | str]:
        try:
            return shape, [compress(part) for part in product.make(shape)]
        except (InputError, OSError) as error:
            return shape, _cause(error)

    if shapes:
        with ThreadPoolExecutor(usable_cores()) as pool:
            starts = range(0, len(shapes), SEGMENT_ROWS)
            made = (one for at in starts for one in pool.map(make, shapes[at : at + SEGMENT_ROWS]))
            yield from progress(made, f"Preparing {product.name}", len(shapes))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cause(error: InputError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
