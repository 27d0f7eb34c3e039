"""Finding input files, and writing output that is whole or absent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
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


def find_files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The files at any depth below `folder` that end in one of the lower-case `suffixes`."""
    found = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not is_clutter(name) and os.path.realpath(Path(parent, name)) not in visited
        ]
        found += [
            Path(parent, name)
            for name in names
            if name.lower().endswith(suffixes) and not is_clutter(name)
        ]
    return sorted(found)


def _raise(error: OSError) -> None:
    raise error
