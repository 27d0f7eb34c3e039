"""Tables as Markdown, LaTeX, CSV or JSON. Names from users stay plain text in each."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import asdict

from ..support import spreadsheets
from .tables import Cell, Difference, Table

# An underscore inside a word means nothing to Markdown, and class names are full of them.
MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
LATEX_SYNTAX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    # At the start of a row these would belong to the line break before it.
    **{char: "{" + char + "}" for char in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"},
    **{"±": r"$\pm$", "³": r"$^3$"},
}
LATEX_TABLE = r"""\begin{table}[htbp]
\centering\small
\caption{%s}\smallskip
\sbox0{\begin{tabular}{%s}
\toprule
%s
\midrule
%s
\bottomrule
\end{tabular}}
\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0
\end{table}
"""
# The mean stays on its row's line, with the interval below it.
LATEX_INTERVAL = r"\begin{tabular}[t]{@{}c@{}}%s\\[-0.6ex]{\scriptsize[%s}\end{tabular}"
SPREAD_NOTE = "A cell is the mean ± the sample standard deviation over {} seeds."
INTERVAL_NOTE = (
    "A cell is the mean of the differences between runs with the same seed, over {} seeds, and "
    "its 95% interval. It is bold where that leaves out 0."
)


def as_markdown(tables: list[Table]) -> str:
    return "\n".join(map(_markdown_table, tables))


def as_latex(tables: list[Table]) -> str:
    needs = "% Needs the package booktabs. With graphicx, a wide table shrinks to the line.\n"
    return needs + "\n".join(map(_latex_table, tables))


def as_csv(tables: list[Table]) -> str:
    """Each table with a header of its own, and a blank line between tables."""
    return "\n".join(map(_csv_table, tables))


def as_json(tables: list[Table]) -> str:
    return json_text(list(map(asdict, tables)))


def json_text(content: object) -> str:
    # JSON has no NaN, which a diverged run reports: it becomes null.
    plain = json.loads(json.dumps(content, default=str), parse_constant=lambda _: None)
    return json.dumps(plain, indent=1) + "\n"


def markdown_text(text: str) -> str:
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text))


def _markdown_table(table: Table) -> str:
    grid, notes = _grid(table, markdown_text, lambda text, bold: f"**{text}**" if bold else text)
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    grid.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in grid]
    heading = [f"### {markdown_text(table.title)}", "", f"Data: {markdown_text(table.data)}.", ""]
    return "\n".join([*heading, *lines, "", notes, ""])


def _latex_table(table: Table) -> str:
    def escaped(text: str) -> str:
        return "".join(LATEX_SYNTAX.get(char, char) for char in one_line(text))

    def cell(text: str, bold: bool) -> str:
        text = text.replace("-", "$-$").replace("±", LATEX_SYNTAX["±"])
        mean, _, interval = text.partition(" [")
        text = LATEX_INTERVAL % (mean, interval) if interval else text
        return rf"\textbf{{{text}}}" if bold else text

    grid, notes = _grid(table, escaped, cell)
    heading, *rows = (" & ".join(line) + r" \\" for line in grid)
    columns = "l" * len(table.label_headings) + "c" * len(table.headings)
    caption = f"{escaped(f'{table.title}. Data: {table.data}.')} {notes}"
    return LATEX_TABLE % (caption, columns, heading, "\n".join(rows))


def _grid(
    table: Table, escaped: Callable[[str], str], styled: Callable[[str, bool], str]
) -> tuple[list[list[str]], str]:
    """The heading and the rows as text, and the notes."""
    counts = {cell.n for row in table.rows for cell in row.cells if cell and cell.n}
    note = INTERVAL_NOTE if _holds_differences(table) else SPREAD_NOTE
    note = note.format(f"n = {max(counts)}" if len(counts) == 1 else "n")
    notes = ["One seed (n = 1)." if counts == {1} else note, *table.notes]

    digits = [_digits(column) for column in zip(*(row.cells for row in table.rows), strict=True)]
    grid = [list(map(escaped, table.label_headings + table.headings))]
    for row in table.rows:
        grid.append(list(map(escaped, row.labels)))
        for cell, own in zip(row.cells, digits, strict=True):
            text = _cell_text(cell, own, with_count=len(counts) > 1) if cell else ""
            grid[-1].append(styled(text, isinstance(cell, Difference) and cell.is_clear))
    return grid, escaped(" ".join(notes))


def _digits(column: tuple[Cell | None, ...]) -> int:
    """Three decimals, or more where the column's values would hardly show."""
    sizes = [abs(cell.mean) + (cell.std or 0) for cell in column if cell]
    largest = max((size for size in sizes if 0 < size < math.inf), default=1)
    return min(12, 3 if largest >= 0.002 else 1 - math.floor(math.log10(largest)))


def _cell_text(cell: Cell, digits: int, with_count: bool) -> str:
    if cell.n is None:
        # A quoted metric has three or four digits, and gains none here.
        return f"{cell.mean:.4f}".removesuffix("0")
    if isinstance(cell, Difference):
        text = f"{cell.mean:+.{digits}f}"
        text += "" if cell.low is None else f" [{cell.low:+.{digits}f}, {cell.high:+.{digits}f}]"
    else:
        text = f"{cell.mean:.{digits}f}" + ("" if cell.std is None else f" ± {cell.std:.{digits}f}")
    return text + f" (n={cell.n})" * with_count


def _csv_table(table: Table) -> str:
    parts = ["mean", "std", "n", *["low", "high"] * _holds_differences(table)]
    headings = [name + f" {part}" * (part != "mean") for name in table.headings for part in parts]
    rows = []
    for row in table.rows:
        numbers = [getattr(cell, part, None) for cell in row.cells for part in parts]
        numbers = [float(f"{each:.6g}") if isinstance(each, float) else each for each in numbers]
        rows.append([*map(one_line, [table.name, table.data, *row.labels]), *numbers])
    return spreadsheets.as_csv(["table", "data", *table.label_headings, *headings], rows)


def _holds_differences(table: Table) -> bool:
    return any(isinstance(cell, Difference) for row in table.rows for cell in row.cells)


def one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
