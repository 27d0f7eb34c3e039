"""A CSV file that lists shapes, as spreadsheets save it."""

import csv
import io
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from ..support.errors import InputError
from ..support.progress import notice

FILE_COLUMNS = ("mesh", "image", "mask", "voxels")
COLUMNS = (*FILE_COLUMNS, "class", "split", "group")
# Each stands for its column in a table that lacks that.
OTHER_TITLES = {
    "file": "mesh",
    "filename": "mesh",
    "path": "mesh",
    "img": "image",
    "photo": "image",
    "voxel": "voxels",
    "label": "class",
    "category": "class",
}
# What spreadsheets and pandas write for no value.
NO_VALUE = re.compile(r"#(n/a|\w+[!?]|div/0!)|n/a|nan|null|-", re.IGNORECASE)
DELIMITERS = ",;\t|"
MOST_LINES_ABOVE_HEADER = 20


@dataclass(frozen=True)
class Row:
    """One line of `table`. `cells` has each of COLUMNS that the table has, perhaps empty."""

    table: Path
    line: int
    cells: dict[str, str]

    def file(self, column: str) -> str | None:
        """The path in a cell. A relative one starts at the table's folder."""
        if cell := self.cells.get(column):
            return str(self.table.parent / Path(cell.replace("\\", "/")).expanduser())
        return None

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.table}, line {self.line}: {cause}")


def read_table(path: Path) -> list[Row]:
    """The rows below the header, without the empty ones."""
    try:
        lines = io.StringIO(path.read_text("utf-8-sig")).readlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: it is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    start, delimiter = _find_header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        (_, header), *records = [(reader.line_num, [c.strip() for c in cells]) for cells in reader]
    except csv.Error as error:
        raise Row(path, start + reader.line_num, {}).error(f"{error}. Mend its quotes.") from error
    columns = _columns(header)
    if repeated := [name for name in COLUMNS if columns.count(name) > 1]:
        raise InputError(f"{path}: several columns stand for '{repeated[0]}'. Keep one.")
    ignored = [name for name in columns if name and name not in COLUMNS]
    for name in (name for name in ("class", "split", "group") if name not in columns):
        for title in [t for t in ignored if name in t] or get_close_matches(name, ignored, 1, 0.75):
            raise InputError(
                f"{path}: it has a column '{title}', but none called '{name}'. Call it that if it "
                "is meant, or else something unlike."
            )
    if ignored:
        notice(f"{path}: ignoring {', '.join(ignored)}. Its columns can be {', '.join(COLUMNS)}.")

    rows = []
    for line, cells in records:
        if any(cells) and cells != header:
            given = {
                c: v for c, v in zip(columns, cells, strict=False) if not NO_VALUE.fullmatch(v)
            }
            row = Row(path, start + line, {c: given.get(c, "") for c in columns if c in COLUMNS})
            if any(cells[len(header) :]):
                raise row.error(f"it has more cells than the header. Quote any with {delimiter!r}.")
            if any("\n" in cell or "\0" in cell for cell in row.cells.values()):
                raise row.error("a cell has a line break or a NUL in it. Mend it, or its quotes.")
            rows.append(row)
    if not rows:
        raise InputError(f"{path}: it has no rows below its header. Add one for each shape.")
    return rows


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The line and the delimiter that give the most columns, a column of files among them."""
    best, most = None, 0
    for start, line in enumerate(lines[:MOST_LINES_ABOVE_HEADER]):
        for delimiter in DELIMITERS:
            known = set(_columns([cell.strip(' "\n') for cell in line.split(delimiter)]))
            if known & set(FILE_COLUMNS) and len(known & set(COLUMNS)) > most:
                best, most = (start, delimiter), len(known & set(COLUMNS))
    if best is None:
        raise InputError(
            f"{path}: it has no header that names a column of files ({', '.join(FILE_COLUMNS)}). "
            "Begin it with a line such as mesh,class and save it as 'CSV UTF-8'."
        )
    return best


def _columns(header: list[str]) -> list[str]:
    titles = [title.strip().lower() for title in header]
    meant = {other: name for other, name in OTHER_TITLES.items() if name not in titles}
    return [meant.get(title, title) for title in titles]
