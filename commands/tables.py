"""Results in a terminal, and the files that are named for them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ..support.errors import InputError

UNLIMITED_WIDTH = 10_000


def check_output(path: Path | None, option: str, *suffixes: str) -> None:
    """Refuses a wrong name before the work is done."""
    if path and (path.suffix.lower() not in suffixes or path.is_dir()):
        raise InputError(f"{path} is no name for {option}. Give FILE{' or FILE'.join(suffixes)}.")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """File names stay text: they are not read as markup, and in a pipe they are not folded."""
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None)
    for row in rows:
        table.add_row(*(Text(_printable(str(cell))) for cell in row))
    (Console() if Console().is_terminal else Console(width=UNLIMITED_WIDTH)).print(table)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)
