"""Results in a terminal, and the files that are named for them."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path

from rich.cells import cell_len, set_cell_size

from ..support.errors import InputError


def check_output(path: Path | None, option: str, *suffixes: str) -> None:
    """Refuses a wrong name before the work is done."""
    if path and (path.suffix.lower() not in suffixes or path.is_dir()):
        raise InputError(f"{path} is no name for {option}. Give FILE{' or FILE'.join(suffixes)}.")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """File names stay text: they lose their control characters, and are not folded."""
    cells = [[_printable(str(cell)) for cell in row] for row in [headings, *rows]]
    # rich's own tables take a millisecond for each row.
    widths = [max(map(cell_len, column)) for column in zip_longest(*cells, fillvalue="")]
    lines = ("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)
    print(*lines, sep="\n")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)
