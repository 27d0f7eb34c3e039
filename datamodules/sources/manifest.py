"""Shapes or photos that a list names: a user's CSV file, or Pix3D's pix3d.json."""

import json
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from pathlib import Path, PurePath

from ...support.errors import InputError
from ..classes import Wanted, choose_classes, class_spellings, folded
from ..records import Collection, Shape
from ..splits import split_names
from ..tables import FILE_COLUMNS, Row, read_table
from .folders import collection, stem
from .roots import Root, existing_root, given_root

ADVICE = "Expected a CSV file with a header such as mesh,class or image,mask,voxels."
PIX3D_ADVICE = (
    "Expected pix3d.json beside img, mask and model, as http://pix3d.csail.mit.edu/data/pix3d.zip "
    "unpacks."
)
PIX3D_FLAWS = ("truncated", "occluded", "slightly_occluded")
ONLY_CLASS = "shape"


def find_manifest(root: Root, wanted: Wanted) -> Collection:
    path = given_root(root, ADVICE)
    tables = sorted(path.glob("*.[cC][sS][vV]")) if path.is_dir() else [path]
    if len(tables) != 1 or not tables[0].is_file():
        holds = ", ".join(table.name for table in tables) or "no CSV file"
        cause = f"holds {holds}" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {cause}. Set data.root to the table. {ADVICE}")
    rows = read_table(tables[0])
    photos = any(row.cells.get("image") or row.cells.get("mask") for row in rows)
    found = _collection(tables[0], rows, wanted, photos)
    return replace(found, source="photos" if photos else "meshes")


def find_pix3d(root: Root, wanted: Wanted, occluded: bool, masks: bool) -> Collection:
    given = existing_root(root, PIX3D_ADVICE)
    near = [given / "pix3d.json", *sorted(given.glob("*/pix3d.json")), given.parent / "pix3d.json"]
    path = next(filter(Path.exists, near), None)
    if path is None:
        raise InputError(f"{given}: holds no pix3d.json. {PIX3D_ADVICE}")
    keys = {"image": "img", "voxels": "voxel", "class": "category"}
    keys |= {"mask": "mask"} if masks else {}
    try:
        rows = [
            Row(path, at, {name: str(entry[key]) for name, key in keys.items()} | {"split": "test"})
            for at, entry in enumerate(json.loads(path.read_bytes()), 1)
            if occluded or not any(entry[flaw] for flaw in PIX3D_FLAWS)
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not Pix3D's list ({error}). {PIX3D_ADVICE}") from error
    found = _collection(path, rows, wanted or ["chair"], True)
    source = "Pix3D photos" + ", occluded too" * occluded + ", without masks" * (not masks)
    return replace(found, source=source, split="official", mirror="z", benchmark=True)


def _collection(table: Path, rows: list[Row], wanted: Wanted, photos: bool) -> Collection:
    # A column that is empty throughout was not meant; one with gaps has a mistake.
    filled = [name for name in ("class", "split") if any(row.cells.get(name) for row in rows)]
    sides = split_names({row.cells.get("split", "") for row in rows})
    lines: dict[tuple[str | None, ...], int] = {}
    for row in rows:
        for name in filled:
            if not row.cells[name]:
                raise row.error(f"its {name} is empty. Fill it in, or remove the line.")
        if "split" in filled and row.cells["split"] not in sides:
            raise row.error(f"the split '{row.cells['split']}' is not train, val or test.")
        columns = ("image", "mask") if photos else ("mesh", "voxels")
        files = tuple(map(row.file, columns))
        if not any(files):
            raise row.error(f"it has no {' or '.join(columns)}. Give one, or remove the line.")
        if (first := lines.setdefault(files, row.line)) != row.line:
            raise row.error(f"line {first} has the same {' and '.join(columns)}. Keep one of them.")

    spelt = class_spellings(row.cells.get("class") or ONLY_CLASS for row in rows)
    classes = choose_classes(sorted(set(spelt.values())), wanted)
    labels = {name: label for label, name in enumerate(classes)}
    named = [(row, spelt[row.cells.get("class") or ONLY_CLASS]) for row in rows]
    named = [(row, name) for row, name in named if name in labels]
    shapes = []
    for (row, name), shape_id in zip(named, _ids(named, photos), strict=True):
        picture = row.file("image") or row.file("mask")
        shapes.append(
            Shape(
                shape_id,
                labels[name],
                sides.get(row.cells.get("split", "")),
                row.file("mesh"),
                row.file("voxels"),
                (picture,) if picture else (),
                group=_group(row.cells.get("group", "")),
                mask=row.file("mask"),
            )
        )
    return replace(collection(table, "", "listed", classes, shapes, {}), photos=photos)


def _group(cell: str) -> str:
    """Spreadsheets write one number in several ways."""
    try:
        return str(Decimal(cell).normalize())
    except ArithmeticError:
        return folded(cell)


def _ids(named: list[tuple[Row, str]], photos: bool) -> list[str]:
    """CLASS/NAME as in a folder, with as much more of the files' paths as makes it unique."""
    forms = []
    for row, name in named:
        columns = ("image", "mask") if photos else FILE_COLUMNS
        paths = [PurePath(row.cells[c].replace("\\", "/")) for c in columns if row.cells.get(c)]
        # Ids become the paths of predictions, so they must not lead out of a folder.
        steps = [step for path in (PurePath(name), *paths) for step in path.parts]
        steps = [step for step in steps if step.strip("./\\")]
        short = [step for step in PurePath(name).parts if step.strip("./\\")] + [stem(paths[0])]
        forms.append(["/".join(short), "/".join(steps), f"{'/'.join(steps)}-{row.line}"])
    uses = Counter(form for choices in forms for form in choices)
    return [next((form for form in choices if uses[form] == 1), choices[-1]) for choices in forms]
