"""`lightning duplicates`"""

import json as json_text
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ..geometry import MESH_SUFFIXES, Mesh, read_mesh
from ..geometry.duplicates import Group, find_duplicates
from ..geometry.surface import Surface, surfaces_of
from ..support.cores import usable_cores
from ..support.errors import InputError
from ..support.outputs import expand_inputs, raise_for_bad_files
from ..support.progress import notice, progress
from .tables import check_output, print_table

MOST_THREADS = 4


def duplicates(
    folder: Path, *, json: bool = False, html: Path | None = None, force: bool = False
) -> None:
    """Groups copies, mirror images and near revisions, in any format, pose, unit and tessellation.

    It deletes nothing, and needs no model.

    Args:
        folder: A folder of meshes, or an index of one.
        json: Print a list of {"files": [...], "kind": ..., "shapes": [[...], ...]}.
        html: Also write a page that shows each group side by side.
        force: Replace a page that has other content.
    """
    check_output(html, "--html", ".html", ".htm")
    files, problems = _files(folder), list[str]()

    def read(number: int) -> Mesh:
        return read_mesh(files[number], default_up="z")

    groups = find_duplicates(_surfaces(len(files), read, problems), read)
    if json:
        print(json_text.dumps([_as_json(group, files) for group in groups], indent=1))
    elif groups:
        print_table(["group", "kind", "shape", "file"], _rows(groups, files))
    notice(f"Groups among {len(files) - len(problems):,} meshes: {len(groups):,}")
    if html:
        from ..inference.duplicates_page import write_duplicates_page

        write_duplicates_page(html, groups, files, read, force)
        notice(f"Page written to {html}")
    raise_for_bad_files(problems, len(files))


def _files(folder: Path) -> list[Path]:
    from ..inference.index_store import is_index, open_store

    if not is_index(folder):
        if not folder.is_dir() and not folder.is_symlink():
            raise InputError(f"{folder} is not a folder. Give a folder of meshes, or an index.")
        return expand_inputs([folder], MESH_SUFFIXES)
    with open_store(folder) as store:
        store.check_finished()
        root, names = Path(store.about["root"]), sorted(store.stamps())
    if not root.is_dir():
        raise InputError(
            f"{folder} indexes {root}, which is not there, and duplicates are verified on the "
            "meshes. Mount that disk, or give the folder where they are now."
        )
    return [root / name for name in names]


def _surfaces(
    count: int, read: Callable[[int], Mesh], problems: list[str]
) -> Iterator[tuple[int, list[Surface]]]:
    """Reads a few files ahead of the comparisons. Bad files go to `problems`."""

    def measure(number: int) -> list[Surface]:
        return surfaces_of(read(number))

    threads = min(usable_cores(), MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future] = deque()
        for number in progress(range(count), "Comparing"):
            later = range(number + len(ahead), min(number + 2 * threads, count))
            ahead.extend(pool.submit(measure, each) for each in later)
            try:
                yield number, ahead.popleft().result()
            except InputError as error:
                problems.append(str(error))


def _as_json(group: Group, files: list[Path]) -> dict:
    shapes = [[str(files[number]) for number in copies] for copies in group.shapes]
    return {
        "files": [file for copies in shapes for file in copies],
        "kind": group.kind,
        "shapes": shapes,
    }


def _rows(groups: list[Group], files: list[Path]) -> Iterator[tuple]:
    for position, group in enumerate(groups, start=1):
        for shape, copies in enumerate(group.shapes, start=1):
            yield from ((position, group.kind, shape, files[number]) for number in copies)
