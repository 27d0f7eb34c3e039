"""Looking at a data set's folder, and saying what was expected there."""

import os
from pathlib import Path

from ...support.errors import InputError
from ...support.files import is_clutter

Root = str | Path | None


def given_root(root: Root, advice: str) -> Path:
    if root is None:
        raise InputError(f"No data folder is given. Set data.root. {advice}")
    return Path(root).expanduser().resolve()


def existing_root(root: Root, advice: str) -> Path:
    path = given_root(root, advice)
    if not path.is_dir():
        raise InputError(f"{path}: no such folder. Check data.root. {advice}")
    return path


def subfolders(folder: str | Path) -> list[str]:
    """The names of the folders in `folder`, sorted; none if it is missing."""
    try:
        with os.scandir(folder) as entries:
            return sorted(e.name for e in entries if e.is_dir() and not is_clutter(e.name))
    except FileNotFoundError:
        return []
