"""The classes that a CSV or .cla file gives to mesh files. It needs no torch."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath

from ..support.cla import read_cla
from ..support.errors import InputError
from .classes import class_spellings, folded
from .tables import read_table


def read_labels(path: Path) -> dict[str, str]:
    """Each listed mesh's class, by the path as a CSV spells it, or by a .cla's "m" and number."""
    if path.suffix.lower() == ".cla":
        listed = read_cla(path)
        pairs = zip(listed.ids, listed.labels, strict=True)
        return {f"m{model}": listed.class_names[label] for model, label in pairs}
    rows = read_table(path)
    if not {"mesh", "class"} <= rows[0].cells.keys():
        raise InputError(f"{path}: labels need the columns mesh and class. Add them to its header.")
    rows = [row for row in rows if row.cells["class"]]
    spellings = class_spellings(row.cells["class"] for row in rows)
    labels: dict[str, str] = {}
    for row in rows:
        mesh, name = row.cells["mesh"].replace("\\", "/"), spellings[row.cells["class"]]
        if not mesh:
            raise row.error("it names no mesh. Fill that in, or remove the line.")
        if labels.setdefault(mesh, name) != name:
            raise row.error(f"{mesh} has the class {labels[mesh]} above. Keep one of the two.")
    return labels


def label_files(path: Path, files: Sequence[Path]) -> list[str | None]:
    """The class of each of `files` that `path` lists.

    A listed name is a path from the list's folder. Failing that, it is the end of a file's path,
    with or without its suffix.
    """
    labels = read_labels(path)
    if path.suffix.lower() == ".cla":
        labels |= {name.removeprefix("m"): label for name, label in labels.items()}
    places = [os.path.abspath(file) for file in files]  # noqa: PTH100 (files may be links)
    listed = {os.path.abspath(path.parent / name): name for name in labels}  # noqa: PTH100
    exact = {listed[place] for place in places if place in listed}
    loose = {folded(PurePath(name).as_posix()): name for name in labels if name not in exact}
    names = [listed.get(place) or _by_ending(place, loose) for place in places]

    folders = {(name, PurePath(place).parent) for name, place in zip(names, places, strict=True)}
    for name, count in Counter(name for name, _ in folders if name).most_common(1):
        if count > 1:
            raise InputError(f"{path}: {name} fits files in {count} folders. Give its folder too.")
    if not any(names):
        raise InputError(f"{path}: it names none of these shapes. Check its mesh column or ids.")
    return [labels[name] if name else None for name in names]


def _by_ending(place: str, names: dict[str, str]) -> str | None:
    parts = PurePath(folded(place)).parts
    endings = ("/".join(parts[start:]) for start in range(1, len(parts)))
    forms = (form for end in endings for form in (end, end.removesuffix(".gz").rpartition(".")[0]))
    return next((names[form] for form in forms if form in names), None)
