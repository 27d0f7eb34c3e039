"""`lightning report`."""

from pathlib import Path
from typing import Literal

from ..reports.formats import as_csv, as_json, as_markdown
from ..reports.tables import TableName, make_tables


def report(
    *run_dir: Path,
    format: Literal["markdown", "csv"] = "markdown",
    table: TableName | None = None,
    json: bool = False,
) -> None:
    """Prints the papers' tables from finished runs, with mean and spread over seeds.

    Args:
        run_dir: Run folders, or folders above them.
        format: How to write the tables.
        table: Only table 3, 4 or 5 of the 3DMGNet paper, or the comparison of view poolings.
        json: Print the tables as JSON.
    """
    write = as_json if json else {"markdown": as_markdown, "csv": as_csv}[format]
    print(write(make_tables(run_dir, table)), end="")
