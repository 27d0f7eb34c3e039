"""What commands share that work through many input files."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from .errors import InputError, or_raise
from .files import check_link, find_files
from .progress import notice, progress

Result = TypeVar("Result")


def expand_inputs(inputs: Iterable[Path], suffixes: tuple[str, ...]) -> list[Path]:
    """The inputs, once each, with every folder replaced by its files that end in `suffixes`.

    Meshes, pictures and archives in a folder that are not read are named on standard error.
    A missing file stays in the list, to be reported with the other bad files.
    """
    files: list[Path] = []
    for path in inputs:
        check_link(path, suffixes)
        found = find_files(path, suffixes) if path.is_dir() else [path]
        if not found:
            kinds = ", ".join(suffix for suffix in suffixes if not suffix.endswith(".gz"))
            raise InputError(f"{path}: this folder has no {kinds} files. Check the path.")
        files += found
    return list(dict.fromkeys(files))


def output_stems(files: Sequence[Path]) -> dict[Path, str]:
    """Each file's name without its suffixes. Where two would clash, the later gets -2, -3, ..."""
    plain = {
        path: Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem for path in files
    }
    reserved = {_as_file_systems_compare(stem) for stem in plain.values()}
    uses: dict[str, int] = {}
    stems = {}
    for path, stem in plain.items():
        key = _as_file_systems_compare(stem)
        number = uses.get(key, 0) + 1
        while number > 1 and f"{key}-{number}" in reserved:
            number += 1
        uses[key] = number
        stems[path] = stem if number == 1 else f"{stem}-{number}"
        if number > 1:
            notice(f"{path}: another input has this name, so its output is named {stems[path]}")
    return stems


def for_each_file(files: Sequence[Path], work: Callable[[Path], object], description: str) -> None:
    """Calls `work` on every file, and only then raises one InputError that names the bad ones."""
    raise_for_bad_files(try_each_file(files, work, description), len(files))


def try_each_file(
    files: Sequence[Path], work: Callable[[Path], object], description: str
) -> list[str]:
    """Calls `work` on every file, and returns a message for each bad one."""
    problems = []
    for path in progress(files, description) if len(files) > 1 else files:
        try:
            work(path)
        except InputError as error:
            problems.append(str(error))
    return problems


def raise_for_bad_files(problems: list[str], file_count: int) -> None:
    if problems:
        summary = [f"{len(problems)} of {file_count} files could not be used:"]
        raise InputError("\n".join(summary + problems if file_count > 1 else problems))


def keep_outcomes(
    files: Sequence[Path],
    outcomes: Iterator[Result | InputError],
    keep: Callable[[Path, Result], object],
    description: str,
) -> list[str]:
    """As `try_each_file`, for work that is under way and gives each file's outcome in order."""
    return try_each_file(files, lambda path: keep(path, or_raise(next(outcomes))), description)


def _as_file_systems_compare(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
