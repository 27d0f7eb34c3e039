"""Makes products of many shapes on all cores, and does no work twice."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from typing import TypeVar

import numpy as np

from ..support.cores import usable_cores
from ..support.errors import InputError
from ..support.progress import progress
from .records import Shape
from .segments import compress

SHAPES_AT_ONCE = 128

Value = TypeVar("Value")
Made = list[bytes] | str  # The compressed parts, or the reason why there are none.
Job = list[tuple[int, list[Shape]]]  # Products' positions, each with shapes of the same files.

_current_job = threading.local()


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


def make_all(
    products: Sequence[Product], missing: Sequence[list[Shape]]
) -> Iterator[tuple[int, Shape, Made]]:
    """What was made of each product's `missing` shapes, with the product's position."""
    by_shape: dict[str, Job] = defaultdict(list)
    for at, shapes in enumerate(missing):
        for group in _with_same_files(products[at], shapes):
            by_shape[group[0].id].append((at, group))
    if not (jobs := list(by_shape.values())):
        return

    def work(job: Job) -> list[tuple[int, Shape, Made]]:
        _current_job.known = {}
        return [(at, *result) for at, group in job for result in _make(products[at], group)]

    names = ", ".join(one.name for one, shapes in zip(products, missing, strict=True) if shapes)
    with ThreadPoolExecutor(usable_cores()) as pool:
        starts = range(0, len(jobs), SHAPES_AT_ONCE)
        done = (one for at in starts for one in pool.map(work, jobs[at : at + SHAPES_AT_ONCE]))
        for results in progress(done, f"Preparing {names}", len(jobs)):
            yield from results


def once_per_shape(key: Hashable, work: Callable[[], Value]) -> Value:
    """The result of `work`, which the products that `make_all` makes of one shape share."""
    known = getattr(_current_job, "known", {})
    if key not in known:
        known[key] = work()
    return known[key]


def cause_of(error: InputError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def _make(product: Product, group: list[Shape]) -> list[tuple[Shape, Made]]:
    try:
        parts = [compress(part) for part in product.make(group[0])]
    except (InputError, OSError) as error:
        # Each of the others is named by its own path.
        return [(group[0], cause_of(error)), *(_make(product, [one])[0] for one in group[1:])]
    return [(shape, parts) for shape in group]


def _with_same_files(product: Product, shapes: list[Shape]) -> list[list[Shape]]:
    """Links count as the file that they lead to."""
    groups = defaultdict(list)
    for shape in shapes:
        files = product.files(shape)
        states = map(os.stat, files)
        # Some file systems give every file the number 0.
        nodes = [(s.st_dev, s.st_ino or files, s.st_size, s.st_mtime_ns) for s in states]
        groups[sha256(ascii([nodes, product.variant(shape)]).encode()).digest()].append(shape)
    return list(groups.values())
