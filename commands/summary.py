"""What a run prints at its end."""

import json
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table


def print_summary(folder: Path, as_json: bool) -> None:
    file = folder / "results.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    if as_json:
        print(json.dumps(results, indent=1))
        return
    figures = {key: value for key, value in results.items() if key.count("/") == 1}
    if figures:
        Console(highlight=False).print(_table(figures))
    print(f"Run folder: {folder}")
    split = next(iter(figures), "val/").partition("/")[0]
    for picture in sorted((folder / "pictures").glob(f"{split}_*.png")):
        print(f"Picture: {picture}")


def _table(figures: dict[str, float | None]) -> Table:
    by_name = {key.partition("/")[2]: value for key, value in figures.items()}
    split = next(iter(figures)).partition("/")[0]
    table = Table(split, "mean over shapes", "mean over classes", box=box.SIMPLE_HEAD)
    for key in by_name:
        if "class_mean_" in key:
            name = key.replace("class_mean_", "")
            values = by_name[name], by_name[key]
            table.add_row(name, *("-" if value is None else f"{value:.4f}" for value in values))
    return table
