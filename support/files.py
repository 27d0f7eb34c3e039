"""Finding input files, and writing output that is whole or absent."""

import filecmp
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .errors import InputError
from .file_kinds import is_known_file, why_unread
from .progress import notice


@contextmanager
def replacing(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yields a hidden path to write to, which becomes `path` only if the block finishes.

    Commands pass their `--force` as `overwrite` for each file at a place that the user chose.

    Raises:
        InputError: `overwrite` is false, and `path` holds something else than was written.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if overwrite or not path.exists():
            partial.replace(path)
        elif not filecmp.cmp(partial, path, shallow=False):
            raise InputError(
                f"{path}: it exists with other content, and was left as it is. "
                "Write elsewhere, or add --force to replace it."
            )
    except (OSError, RuntimeError) as error:
        # After a failed write, torch.save fails again as it closes its archive.
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        if cause.errno and cause.filename in (None, str(partial)):  # A full disk names no file.
            cause.filename = str(path)
        raise cause from None
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Removes what killed processes were writing. No other process may be writing there now."""
    for partial in folder.glob(".partial-*"):
        partial.unlink()


def write_json(path: Path, content: object) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, indent=1) + "\n")


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that operating systems and archivers leave behind."""
    return name.startswith(".") or name == "__MACOSX"


class Survey(NamedTuple):
    """What a folder holds.

    Attributes:
        files: Those that were looked for, sorted.
        passed_over: The meshes, pictures, archives and folders that are not read, each with why.
    """

    files: list[Path]
    passed_over: dict[Path, str]


def find_files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The files of `survey`. What it passes over is named on standard error."""
    files, passed_over = survey(folder, suffixes)
    name_passed_over(passed_over)
    return files


def name_passed_over(passed_over: dict[Path, str]) -> None:
    by_reason: dict[str, list[Path]] = {}
    for path, reason in sorted(passed_over.items()):
        by_reason.setdefault(reason, []).append(path)
    for reason, paths in by_reason.items():
        notice("\n  ".join([f"Not read ({reason}):", *map(str, paths)]))


def survey(folder: Path, suffixes: tuple[str, ...]) -> Survey:
    """Looks at any depth below `folder` for files that end in one of the lower-case `suffixes`.

    Raises:
        InputError: A link that may stand for a folder leads nowhere.
    """
    check_link(folder, suffixes)
    files, passed_over, visited = [], {}, set()
    pending, links = [folder], list[Path]()
    while pending or links:
        parent = (pending or links).pop()  # A folder goes by its own name before a link's.
        if (real := os.path.realpath(parent)) in visited:
            passed_over[parent] = "the same folder as one that is read"
            continue
        visited.add(real)
        with os.scandir(parent) as listing:
            entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
        for entry in entries:
            path = parent / entry.name
            if is_clutter(entry.name):
                if _hides_files(path, suffixes):
                    passed_over[path] = "hidden; rename it to have it read"
            elif path.is_dir() if entry.is_symlink() else entry.is_dir():
                (links if entry.is_symlink() else pending).append(path)
            elif entry.name.lower().endswith(suffixes):
                files.append(path)
            elif reason := why_unread(entry.name, suffixes):
                passed_over[path] = reason
            elif entry.is_symlink():
                check_link(path, suffixes)
    return Survey(sorted(files), passed_over)


def check_link(path: Path, suffixes: tuple[str, ...] = ()) -> None:
    """Refuses a dead link, unless it is named like a file: what lay behind it is not deleted."""
    is_file = path.name.lower().endswith(suffixes) or is_known_file(path.name)
    if not is_file and path.is_symlink() and not path.exists():
        raise InputError(
            f"{path}: it links to {path.readlink()}, which is not there. "
            "Mount that disk, or mend or remove the link."
        )


def _hides_files(path: Path, suffixes: tuple[str, ...]) -> bool:
    below = (name for _, _, names in os.walk(path) for name in names)
    return any(
        name.lower().endswith(suffixes) and not name.startswith(("._", ".partial-"))
        for name in (below if path.is_dir() else [path.name])
    )
