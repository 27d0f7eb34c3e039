"""ShapeNet: 3D-R2N2's renderings and grids, or ShapeNetCore's meshes, each by SYNSET/ID."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from ...support.errors import InputError
from ..classes import SYNSETS, Wanted, choose_classes
from ..downloads import Download, download
from ..records import Collection, Shape, Split
from ..splits import split_names
from .roots import Root, existing_root, given_root, subfolders
from .views import usual_views, view_fault

SplitRule = Literal["pix2vox", "r2n2", "seeded"]

ADVICE = (
    "Expected ShapeNetRendering/SYNSET/ID/rendering/00.png and ShapeNetVox32/SYNSET/ID/model.binvox"
    ", which data.download: true fetches. For ShapeNetCore, register at https://shapenet.org, "
    "download it there and unpack it as SYNSET/ID/model.obj (v1) or "
    "SYNSET/ID/models/model_normalized.obj (v2)."
)
RENDERINGS = Download("ShapeNetRendering", "http://cvgl.stanford.edu/data2/ShapeNetRendering.tgz")
GRIDS = Download("ShapeNetVox32", "http://cvgl.stanford.edu/data2/ShapeNetVox32.tgz")
SPLIT_FILE = Download(
    "ShapeNet.json",
    "https://raw.githubusercontent.com/hzxie/Pix2Vox/"
    "0596d5e98bcbbbd6dcc4e4b8b7303b9337b72103/datasets/ShapeNet.json",
)
R2N2_TRAIN_SHARE = 0.8
# Pix2Vox's split lists it, but the renderings lack it.
KNOWN_BAD = frozenset({"car/f9c1d7748c15499c6f2bd1c4e9adb41"})
SECOND_VERSION = "models/model_normalized.obj"
SYNSET = re.compile(r"\d{8}")
VIEW = re.compile(r"(\d+)\.png", re.IGNORECASE)


def find_shapenet(
    root: Root,
    wanted: Wanted,
    rule: SplitRule | None,
    split_file: Root,
    views_from_grids: bool,
    fetch: bool,
    rules: int,
) -> Collection:
    given = given_root(root, ADVICE)
    if fetch:
        _download(given, not views_from_grids, rule in (None, "pix2vox") and not split_file)
    top = _locate(existing_root(given, ADVICE))
    if top is None:
        raise InputError(f"{given}: holds no ShapeNet data. {ADVICE}")
    listed = _read_split_file(rule, split_file, [top, given, top.parent])
    rule = rule or ("pix2vox" if listed else "seeded")

    subfolders(top, check_links=True)
    renderings, grids = _part(top, RENDERINGS), _part(top, GRIDS)
    if grids and not renderings and not views_from_grids:
        raise InputError(
            f"{top}: holds grids but no {RENDERINGS.name}. Add it (data.download: true fetches "
            "it), or set data.views_from_grids to true to train on views of the grids' surface."
        )
    if views_from_grids:
        if not grids:
            raise InputError(f"{top}: holds no {GRIDS.name}. Add it, or unset views_from_grids.")
        renderings = None
    folders = [folder for folder in (renderings, grids) if folder] or [top]
    synsets = sorted({synset for folder in folders for synset in _synsets(folder, True)})
    if listed and wanted is None:
        synsets = [synset for synset in synsets if synset in listed]
    names = {SYNSETS.get(synset, synset): synset for synset in synsets}
    classes = choose_classes(names, wanted)

    shapes = []
    unused: dict[str, str] = {}
    for label, name in enumerate(classes):
        synset = names[name]
        ids = sorted({one for folder in folders for one in subfolders(folder / synset, True)})
        sides = _sides(ids, rule, listed.get(synset, {}))
        unused |= {f"{name}/{one}": "not in the split file" for one in ids if one not in sides}
        for one, side in sorted(sides.items()):
            shape = Shape(f"{name}/{one}", label, side)
            shapes.append(_with_files(shape, f"{synset}/{one}", top, renderings, grids, rules))
    if not shapes:
        raise InputError(
            f"{top}: holds no shapes of the chosen classes and split. Check data.classes, or set "
            "data.split to seeded if the split file does not list them."
        )
    if renderings:
        shapes = _with_pictures(shapes, renderings, [names[name] for name in classes])
    source = (
        "3D-R2N2 renderings" if renderings else "views of grids" if grids else "ShapeNetCore meshes"
    )
    found = Collection(top, source, rule, classes, shapes, bool(renderings), unused)
    return replace(found, mirror="z", benchmark=True, known_bad=KNOWN_BAD)


def _download(given: Path, renderings: bool, split_file: bool) -> None:
    top = _locate(given) or given
    # ShapeNetCore's meshes stand in for both archives.
    archives = [] if _synsets(top) else [GRIDS, RENDERINGS] if renderings else [GRIDS]
    for item in [SPLIT_FILE, *archives] if split_file else archives:
        download(item, top)


def _locate(root: Path) -> Path | None:
    """The folder that holds 3D-R2N2's two parts or the synsets, at or near `root`."""
    if SYNSET.fullmatch(root.name):
        root = root.parent
    while root.name in (RENDERINGS.name, GRIDS.name):
        root = root.parent
    if _is_top(root):
        return root
    children = [root / name for name in subfolders(root)]
    inner = [child for child in children if os.access(child, os.R_OK) and _is_top(child)]
    if len(inner) > 1:
        names = ", ".join(folder.name for folder in inner)
        raise InputError(f"{root}: holds {names}. Set data.root to one of them.")
    return inner[0] if inner else None


def _is_top(folder: Path) -> bool:
    return bool(_part(folder, RENDERINGS) or _part(folder, GRIDS) or _synsets(folder))


def _part(top: Path, part: Download) -> Path | None:
    """Some archivers unpack into one more folder of the archive's name."""
    places = (top / part.name, top / part.name / part.name)
    return next((place for place in places if _synsets(place)), None)


def _synsets(folder: Path, check_links: bool = False) -> list[str]:
    return [name for name in subfolders(folder, check_links) if SYNSET.fullmatch(name)]


def _read_split_file(
    rule: SplitRule | None, given: Root, folders: Sequence[Path]
) -> dict[str, dict[str, Split]]:
    """Each listed shape's split, by synset and id: some ids occur in two classes."""
    if rule not in (None, "pix2vox"):
        return {}
    beside = (folder / SPLIT_FILE.name for folder in folders)
    path = Path(given).expanduser() if given else next(filter(Path.exists, beside), None)
    if path is None and rule is None:
        return {}
    remedy = f"Fetch {SPLIT_FILE.url}, or set data.split to r2n2 or seeded."
    if path is None:
        raise InputError(f"{folders[0]}: holds no {SPLIT_FILE.name}. {remedy}")
    try:
        rows = [
            (str(entry["taxonomy_id"]).zfill(8), str(one), side)
            for entry in json.loads(path.read_bytes())
            for title, side in split_names(entry).items()
            for one in entry[title]
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a Pix2Vox split file ({error}). {remedy}") from error
    listed: dict[str, dict[str, Split]] = {}
    for synset, one, side in rows:
        if (first := listed.setdefault(synset, {}).setdefault(one, side)) != side:
            raise InputError(f"{path}: {synset}/{one} is in both {first} and {side}. Keep one.")
    if not listed:
        raise InputError(f"{path}: not a Pix2Vox split file (it lists no shapes). {remedy}")
    return listed


def _sides(ids: list[str], rule: SplitRule, listed: dict[str, Split]) -> dict[str, Split | None]:
    if rule == "pix2vox":
        return dict(listed)
    if rule == "r2n2":
        train_count = int(R2N2_TRAIN_SHARE * len(ids))
        return {one: "train" if at < train_count else "test" for at, one in enumerate(ids)}
    return dict.fromkeys(ids)


def _with_files(
    shape: Shape, place: str, top: Path, renderings: Path | None, grids: Path | None, rules: int
) -> Shape:
    """Names the grid or mesh that the shape should have. If it is missing, the cache says so."""
    if grids:
        return replace(shape, grid=f"{grids}/{place}/model.binvox")
    if renderings:
        return shape
    if Path(top, place, SECOND_VERSION).parent.exists():
        return replace(shape, mesh=f"{top}/{place}/{SECOND_VERSION}", faces_minus_z=rules > 1)
    return replace(shape, mesh=f"{top}/{place}/model.obj")


def _with_pictures(shapes: list[Shape], renderings: Path, synsets: list[str]) -> list[Shape]:
    folders = [
        f"{renderings}/{synsets[shape.label]}/{shape.id.partition('/')[2]}/rendering"
        for shape in shapes
    ]
    views = [_views(folder) for folder in folders]
    usual = usual_views(views)
    if not usual:
        raise InputError(f"{renderings}: holds no renderings of these shapes. {ADVICE}")
    return [
        replace(
            shape,
            pictures=tuple(map(folder.__add__, names.values())),
            fault=view_fault(folder, names, usual),
        )
        for shape, folder, names in zip(shapes, folders, views, strict=True)
    ]


def _views(folder: str) -> dict[int, str]:
    try:
        return _numbered(frozenset(os.listdir(folder)))  # noqa: PTH208 (Path objects are slow)
    except FileNotFoundError:
        return {}


@lru_cache(16)
def _numbered(names: frozenset[str]) -> dict[int, str]:
    """The pictures' names after a slash, by their numbers. Most folders hold the same names."""
    matches = filter(None, map(VIEW.fullmatch, names))
    return dict(sorted((int(match[1]), f"/{match[0]}") for match in matches))
