"""`lightning show`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..reports.facts import facts_of
from ..reports.formats import json_text, one_line


def show(path: Path, *, json: bool = False) -> None:
    """Says what a checkpoint, run, study or index is, what it learned from, and its metrics.

    It imports none of the classes that the file names.

    Args:
        path: The checkpoint, or the folder.
        json: Print it as JSON, with each class's metrics too.
    """
    facts = facts_of(path)
    if json:
        print(json_text(facts), end="")
        return
    metrics = facts.pop("metrics", {})
    facts["metrics"] = {
        key: value if value is None else round(value, 4)
        for key, value in metrics.items()
        if key.count("/") == 1 and ("class_mean_" not in key or key.endswith("accuracy"))
    }
    print(*_lines(facts), sep="\n")


def _lines(facts: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in facts.items():
        if value in (None, [], {}):
            continue
        key = key if indent else key.replace("_", " ")
        if isinstance(value, dict):
            yield f"{indent}{one_line(str(key))}:"
            yield from _lines(value, indent + "  ")
        else:
            text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
            yield indent + one_line(f"{key}: {text}")
