"""Looking at a data set's folder, and saying what was expected there."""

import os
from pathlib import Path

from ...support.errors import InputError
from ...support.files import check_link, is_clutter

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


def subfolders(folder: str | Path, check_links: bool = False) -> list[str]:
    """The names of the folders in `folder`, sorted; none if it is missing."""
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not is_clutter(entry.name)]
    except FileNotFoundError:
        return []
    for entry in entries:
        if check_links and entry.is_symlink():
            check_link(Path(entry))
    return sorted(entry.name for entry in entries if entry.is_dir())
