"""What a run prints at its end."""

import json
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_summary(folder: Path, as_json: bool) -> None:
    file = folder / "results.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    if as_json:
        print(json.dumps(results, indent=1))
        return
    metrics = {key: value for key, value in results.items() if key.count("/") == 1}
    if metrics:
        Console(highlight=False).print(_table(metrics))
    print(f"Run folder: {folder}")
    split = next(iter(metrics), "val/").partition("/")[0]
    pictures = folder / "pictures"
    for picture in [*pictures.glob("losses.png"), *sorted(pictures.glob(f"{split}_*.png"))]:
        print(f"Picture: {picture}")


def _table(metrics: dict[str, float | None]) -> Table:
    by_name = {key.partition("/")[2]: value for key, value in metrics.items()}
    split = next(iter(metrics)).partition("/")[0]
    table = Table(split, "mean over shapes", "mean over classes", box=box.SIMPLE_HEAD)
    for name in dict.fromkeys(key.replace("class_mean_", "") for key in by_name):
        by_class = next(
            (key for key in by_name if key != name == key.replace("class_mean_", "")), ""
        )
        values = by_name.get(name), by_name.get(by_class)
        if name != "queries_left_out" or values[0]:
            table.add_row(Text(name), *("-" if each is None else f"{each:.4f}" for each in values))
    return table
