"""`lightning check`: what a run would make of its data, before any training."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from ..callbacks.drawing import SHAPES_IN_A_ROW, contact_sheet
from ..datamodules import Needs, ShapeData, findings
from ..datamodules.copies import copies, copies_across
from ..datamodules.records import SPLITS, Split
from ..support.errors import InputError

Item = TypeVar("Item")

MOST_LINES = 50
CONTACT_SHEET = "contact-sheet.png"
SHOWN_VIEWS = 3
SHOWN_ROWS = (8, 40)  # The fewest and the most. In between, each class has one.


def check(data: ShapeData, needs: Needs, folder: Path, as_json: bool) -> None:
    """Prints the report and draws the contact sheet. Then raises if a run would be refused."""
    skip_bad, refuses_copies = data.skip_bad, data.refuses_copies
    data.skip_bad = data.allow_copies = data.quiet = True
    data.prepare(needs)
    described, splits = data.describe(), {name: data.shapes(name) for name in SPLITS}
    across = copies_across(splits, data.stock.shape_keys())
    # Several photos of one shape are no copies.
    same = [] if data.collection.photos else copies(splits, data.stock.shape_keys(grouped=False))
    stops = {
        "bad files": not (skip_bad or findings.are_expected(data.collection, data.stock.failures)),
        "copies across the split": refuses_copies and across,
    }
    report: dict[str, Any] = {
        **{key: described[key] for key in ("source", "split", "classes", "counts")},
        "root": str(data.collection.root),
        "mirror": data.augmentation.mirror,
        "small_classes": findings.small_classes(splits, described["classes"]),
        "copies_across_splits": across,
        "copies_within_splits": [files for files in same if len(set(files.values())) == 1],
        "bad": data.skipped,
        "unused": data.collection.unused,
        "contact_sheet": None,
        "stops_a_run": [cause for cause, found in stops.items() if found],
    }
    if any(splits.values()):
        report["contact_sheet"] = str(folder / CONTACT_SHEET)
        _sheet(data, needs).save(report["contact_sheet"])
    text = json.dumps(report, indent=1) if as_json else "\n".join(_lines(report))
    print(_printable(text), flush=True)
    if report["stops_a_run"]:
        raise InputError(
            f"A run would stop for the {' and the '.join(report['stops_a_run'])}. Mend them, or "
            "set skip_bad or allow_copies to true."
        )


def _sheet(data: ShapeData, needs: Needs) -> Image.Image:
    """Some shapes of each class from across its parts. Training shapes are shown augmented."""
    by_class: dict[int, list[tuple[Split, int]]] = defaultdict(list)
    for split in SPLITS:
        for at, shape in enumerate(data.shapes(split)):
            by_class[shape.label].append((split, at))
    fewest, most = SHOWN_ROWS
    count = SHAPES_IN_A_ROW * max(1, fewest // len(by_class))
    views = 0 if needs.views == 0 else None
    shown = []
    for label in _spread(sorted(by_class), most):
        for split, at in _spread(by_class[label], count):
            seed = 0 if split == "train" else None
            batch = data.fetch(split, [at], Needs(views, needs.voxels), seed)
            ready = data.on_after_batch_transfer(batch, 0)
            images = list(ready["images"][0]) if "images" in ready else []
            title = f"{split}{', augmented' * (split == 'train')}: {data.shapes(split)[at].id}"
            grid = batch["voxels"][0].numpy() if needs.voxels else None
            shown.append((_printable(title), np.array(_spread(images, SHOWN_VIEWS)), grid))
    return contact_sheet(shown)


def _spread(items: list[Item], count: int) -> list[Item]:
    """Up to `count` of them, from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[at] for at in places.round().astype(int)]


def _printable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _lines(report: dict[str, Any]) -> list[str]:
    counts = report["counts"]
    rows: list[tuple[Any, ...]] = [("class", *SPLITS)]
    rows += [(name, *(counts[split][name] for split in SPLITS)) for name in report["classes"]]
    rows += [("in all", *(sum(counts[split].values()) for split in SPLITS))]
    width = max(len(row[0]) for row in rows)
    mirror = f"mirrored along {report['mirror']}" if report["mirror"] else "not mirrored"
    lines = [f"{report['root']}: {report['source']}, split: {report['split']}, {mirror}", ""]
    lines += [name.ljust(width) + "".join(f"{n:>8}" for n in sizes) for name, *sizes in rows]
    lines += ["", *report["small_classes"]]
    sections = {
        "Copies across the split": list(map(findings.copy_line, report["copies_across_splits"])),
        "Copies on one side": list(map(findings.copy_line, report["copies_within_splits"])),
        "Bad files": report["bad"],
        "Unused files": [f"{name}: {why}" for name, why in report["unused"].items()],
    }
    for title, entries in sections.items():
        lines += [f"{title}: {len(entries) or 'none'}", *(f"  {e}" for e in entries[:MOST_LINES])]
        lines += ["  ... --json lists all"] * (len(entries) > MOST_LINES)
    return [*lines, f"Contact sheet: {report['contact_sheet'] or 'none'}"]
