"""Tables as Markdown, CSV or JSON. Names from users stay plain text in each."""

import csv
import io
import json
import re
from dataclasses import asdict

from .tables import Cell, Table

# An underscore inside a word means nothing to Markdown, and class names are full of them.
MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
FORMULA_STARTS = ("=", "+", "-", "@")
SPREAD_NOTE = "A cell is the mean ± the sample standard deviation over n seeds."


def as_markdown(tables: list[Table]) -> str:
    return "\n\n".join(map(_markdown_table, tables)) + "\n"


def as_csv(tables: list[Table]) -> str:
    """Each table with a header of its own, and a blank line between tables."""
    return "\n".join(map(_csv_table, tables))


def as_json(tables: list[Table]) -> str:
    # JSON has no NaN, which a diverged run reports: it becomes null.
    plain = json.loads(json.dumps(list(map(asdict, tables))), parse_constant=lambda _: None)
    return json.dumps(plain, indent=1) + "\n"


def _markdown_table(table: Table) -> str:
    counts = {cell.n for row in table.rows for cell in row.cells if cell and cell.n}
    notes = [SPREAD_NOTE, *table.notes]
    if len(counts) == 1:
        (count,) = counts
        notes[0] = (
            SPREAD_NOTE.replace(" n ", f" n = {count} ") if count > 1 else "One seed (n = 1)."
        )

    grid = [[_escaped(text) for text in table.label_headings + table.headings]]
    for row in table.rows:
        cells = [_markdown_cell(cell, with_count=len(counts) > 1) for cell in row.cells]
        grid.append([*map(_escaped, row.labels), *cells])
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    grid.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in grid]
    heading = [f"### {table.title}", "", f"Data: {_escaped(table.data)}.", ""]
    return "\n".join([*heading, *lines, "", _escaped(" ".join(notes))])


def _markdown_cell(cell: Cell | None, with_count: bool) -> str:
    if cell is None:
        return ""
    if cell.n is None:
        # A quoted figure has three or four digits, and gains none here.
        return f"{cell.mean:.4f}".removesuffix("0")
    spread = "" if cell.std is None else f" ± {cell.std:.3f}"
    return f"{cell.mean:.3f}{spread}" + (f" (n={cell.n})" if with_count else "")


def _escaped(text: str) -> str:
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", _one_line(text))


def _csv_table(table: Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    headings = [name + part for name in table.headings for part in ("", " std", " n")]
    writer.writerow(map(_inert, ["table", "data", *table.label_headings, *headings]))
    for row in table.rows:
        numbers: list[float | None] = []
        for cell in row.cells:
            parts = (cell.mean, cell.std, cell.n) if cell else (None, None, None)
            numbers += [part and round(part, 6) for part in parts]
        writer.writerow([*map(_inert, [table.name, table.data, *row.labels]), *numbers])
    return text.getvalue()


def _inert(text: str) -> str:
    """Text that a spreadsheet does not run as a formula."""
    line = _one_line(text)
    return f"'{line}" if line.startswith(FORMULA_STARTS) else line


def _one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
