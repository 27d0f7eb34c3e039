"""`lightning report`."""

from pathlib import Path
from typing import Literal

from ..reports.formats import as_csv, as_json, as_latex, as_markdown
from ..reports.report import make_tables, only_table
from ..reports.runs import find_runs

WRITERS = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}


def report(
    *run_dir: Path,
    format: Literal["markdown", "latex", "csv"] = "markdown",
    table: Literal["metrics", "pooling", "differences", "validation", "3", "4", "5"] | None = None,
    baseline: str | None = None,
    metrics: str | None = None,
    plot: Path | None = None,
    force: bool = False,
    json: bool = False,
) -> None:
    """Prints tables of finished runs, with mean and spread over seeds.

    Args:
        run_dir: Run folders, or folders above them such as a study's.
        format: How to write the tables.
        table: Only this kind. The metrics of models that retrieve are `pooling`, and 3 to 5 are
            the 3DMGNet paper's tables.
        baseline: The row from which to give paired differences. A study's is its first variant.
        metrics: The columns and curves, by their names in results.json and metrics.csv, such as
            map,w1 or 'iou@0.3/*'.
        plot: Also draws the methods' curves side by side into this PNG, PDF or SVG file.
        force: Replace that file if it exists.
        json: Print the tables as JSON.
    """
    runs = find_runs(run_dir)
    patterns = (
        [name.strip().removeprefix("test/") for name in metrics.split(",")] if metrics else []
    )
    tables = only_table(make_tables(runs, baseline, patterns), table)
    if plot:
        from ..reports.plots import plot_comparison

        plot_comparison(runs, plot, patterns, overwrite=force)
    print((as_json if json else WRITERS[format])(tables), end="")
