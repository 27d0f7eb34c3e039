"""Fetches a data set's archives. What appears in the data folder is whole."""

import shutil
import tarfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from ..support.errors import InputError
from .cache import locked

RETRIES = 2


@dataclass(frozen=True)
class Download:
    """A file, or an archive of one folder.

    Attributes:
        name: The name of the file or folder that it gives.
        url: Where it is.
        checksum: "algorithm:hex digits", where one is known.
    """

    name: str
    url: str
    checksum: str | None = None


def download(item: Download, root: Path) -> None:
    """Makes `root / item.name`, unless it is there."""
    target = root / item.name
    if target.exists():
        return
    staging = root / ".downloads"
    with locked(staging):
        if target.exists():
            return
        work = staging / item.name
        # A fetched file gets its name only when whole. Anything else here was cut off.
        fetched = work / item.url.rpartition("/")[2]
        unpacked = work / "unpacked"
        shutil.rmtree(unpacked, ignore_errors=True)
        for leftover in set(work.glob("*")) - {fetched}:
            leftover.unlink()
        _fetch(item, fetched)
        if fetched.name == item.name:
            fetched.rename(target)
        else:
            _unpack(item, fetched, unpacked)
            (unpacked / item.name).rename(target)
        shutil.rmtree(work)


def _fetch(item: Download, path: Path) -> None:
    import pooch  # Slow to import, and seldom needed.

    path.parent.mkdir(exist_ok=True)
    registry, urls = {path.name: item.checksum}, {path.name: item.url}
    source = pooch.Pooch(path.parent, "", registry, urls, retry_if_failed=RETRIES)
    try:
        source.fetch(path.name, progressbar=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{item.url}: the download failed ({error}). Run again, or fetch and unpack it by "
            "hand and give its folder as root."
        ) from error


def _untar(tarred: tarfile.TarFile, folder: Path) -> None:
    """Takes only files and folders. `extractall` is safe only from Python 3.11.4 on."""
    for member in tarred:
        name = PureWindowsPath(member.name)  # It knows the separators and roots of every system.
        if (
            name.anchor
            or ".." in name.parts
            or not (member.isfile() or member.isdir() or member.islnk())
        ):
            raise tarfile.ReadError(f"{member.name} is not a plain file within it")
        if content := tarred.extractfile(member):
            target = folder.joinpath(*name.parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(content, file)


def _unpack(item: Download, archive: Path, folder: Path) -> None:
    """Neither reader lets a member land outside `folder`."""
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
        else:
            with tarfile.open(archive) as tarred:
                _untar(tarred, folder)
        if not (folder / item.name).is_dir():
            raise tarfile.ReadError(f"it has no folder {item.name}")
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        archive.unlink()
        raise InputError(
            f"{item.url}: the archive is unusable ({error}) and was deleted. Run again, or fetch "
            "and unpack it by hand and give its folder as root."
        ) from error
