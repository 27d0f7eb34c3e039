"""Everything that a set of runs can fill: tables, and a study's files."""

import fnmatch
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..support.errors import InputError, unknown_choice
from ..support.files import replacing
from .comparison import comparison_tables
from .curves import read_curves
from .formats import as_csv, as_latex, as_markdown, markdown_text
from .paper_tables import paper_tables
from .runs import Run, by_data, by_experiment, find_runs
from .tables import Table


def make_tables(
    runs: list[Run], baseline: str | None = None, metrics: Sequence[str] = ()
) -> list[Table]:
    """Every table, once for each task and data set. A study's baseline is its first variant."""
    runs = [_with_validation(run) if baseline or run.variants else run for run in runs]
    if metrics:
        _check_metrics(runs, metrics)
    groups, tables = by_data(runs), []
    labels = dict.fromkeys(label for group in groups for label in by_experiment(group))
    if baseline is not None and baseline not in labels:
        raise unknown_choice("baseline", baseline, labels)
    for group in groups:
        base = baseline or next((run.variants[0] for run in group if run.variants), None)
        splits = ["test", "val"] if base else ["test"]
        own = [each for split in splits for each in comparison_tables(group, split, base, metrics)]
        papers = list(paper_tables(group)) if group[0].reconstructs and not metrics else []
        tables += own + papers if base else papers + own
    return tables


def only_table(tables: list[Table], name: str | None) -> list[Table]:
    if not tables:
        raise InputError("None of these metrics is in results.json. Add one that is to --metrics.")
    if not (kept := [table for table in tables if name in (None, table.name)]):
        names = ", ".join(sorted({table.name for table in tables}))
        raise InputError(f"These runs do not fill table {name}. For --table, choose from: {names}.")
    return kept


def write_study_report(out: Path, failures: dict[str, str]) -> list[Table]:
    """Writes report.md, report.tex, report.csv and curves.png into a study's folder."""
    from .plots import plot_comparison

    runs = find_runs([out])
    tables = make_tables(runs)
    plot_comparison(runs, out / "curves.png")
    missing = "".join(f"- {markdown_text(f'{run}: {why}')}\n" for run, why in failures.items())
    missing = missing and f"### Not finished\n\n{missing}\n"
    page = f"# {markdown_text(out.name)}\n\n{missing}{as_markdown(tables)}\n![](curves.png)\n"
    for suffix, text in {"md": page, "tex": as_latex(tables), "csv": as_csv(tables)}.items():
        with replacing(out / f"report.{suffix}") as partial:
            partial.write_text(text, encoding="utf-8")
    return tables


def _check_metrics(runs: list[Run], patterns: Sequence[str]) -> None:
    """One that is only logged in training has a curve, though no column."""
    keys = {key for run in runs for key in (*run.results, *read_curves(run.folder).means)}
    held = sorted({key.partition("/")[2] for key in keys})
    if unknown := [pattern for pattern in patterns if not fnmatch.filter(held, pattern)]:
        raise unknown_choice("metric", unknown[0], held)


def _with_validation(run: Run) -> Run:
    return replace(run, results=run.results | read_curves(run.folder).last_validation)
