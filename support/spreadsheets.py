"""CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from .files import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in [headings, *rows]:
        writer.writerow(map(_inert, row))
    return text.getvalue()


def write_csv(
    path: Path, headings: Sequence[str], rows: Iterable[Sequence[object]], overwrite: bool = True
) -> None:
    with replacing(path, overwrite) as partial:
        partial.write_text(as_csv(headings, rows), "utf-8", "backslashreplace", newline="")


def _inert(cell: object) -> object:
    """A spreadsheet does not run what follows an apostrophe as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
