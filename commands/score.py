"""`lightning score`."""

from json import dumps
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

HEADINGS = {"map": "mAP", "nn": "NN", "ft": "FT", "st": "ST", "e": "E", "dcg": "DCG"}


def score(*, matrix: Path, cla: Path, json: bool = False) -> None:
    """Computes the Princeton Shape Benchmark's retrieval metrics of a distance matrix.

    Args:
        matrix: N x N raw float32 distances, row by row, in the order of the .cla file.
        cla: The Princeton .cla file that gives each model's class.
        json: Print the figures as JSON.
    """
    from ..metrics.princeton import score_files

    figures = score_files(matrix, cla)
    if json:
        print(dumps(figures, indent=1))
        return

    table = Table(Column("class", overflow="fold"), *HEADINGS.values(), box=None)

    def add_row(title: str, prefix: str = "", suffix: str = "") -> None:
        table.add_row(Text(title), *(f"{figures[prefix + key + suffix]:.4f}" for key in HEADINGS))

    for key in figures:
        if key.startswith("map/"):
            add_row(key.removeprefix("map/"), suffix=key.removeprefix("map"))
    table.add_row()
    add_row("mean over classes", prefix="class_mean_")
    add_row("mean over queries")
    Console().print(table)
    if left_out := int(figures["queries_left_out"]):
        print(f"Queries left out as the only model of their class: {left_out}")
