"""The Princeton Shape Benchmark: db/N/mID/mID.off, with classes in .cla files."""

from dataclasses import replace
from pathlib import Path

from ...geometry import MESH_SUFFIXES
from ...support.cla import read_cla
from ...support.errors import InputError
from ...support.files import survey
from ..classes import Wanted, choose_classes
from ..records import Collection, Shape, Split
from .folders import collection, stem
from .roots import Root, existing_root

ADVICE = (
    "Expected db/N/mID/mID.off and classification/v1/base/{train,test}.cla, as "
    "https://shape.cs.princeton.edu/benchmark/ has them."
)
LISTS = "classification/v1/base"
PARTS: tuple[Split, ...] = ("train", "test")
# Copies of the benchmark often lack a few models. More than this share means a broken one.
MOST_MISSING = 0.01


def find_psb(root: Root, wanted: Wanted, labels: Root) -> Collection:
    given = existing_root(root, ADVICE)
    near = [given, given.parent, *(found.parent for found in sorted(given.glob("*/db")))]
    top = next((folder for folder in near if (folder / "db").is_dir()), given)
    lists: dict[Split, Path] = {part: top / LISTS / f"{part}.cla" for part in PARTS}
    lists = {part: path for part, path in lists.items() if path.exists()}
    if labels:
        lists = {"train": Path(labels).expanduser()}
    files = survey(top, MESH_SUFFIXES).files
    if not (lists and files):
        raise InputError(f"{top}: holds no {'.cla file' if files else 'meshes'}. {ADVICE}")

    listed: dict[str, tuple[str, Split]] = {}
    for part, path in lists.items():
        cla = read_cla(path)
        for model, label in zip(cla.ids, cla.labels, strict=True):
            if f"m{model}" in listed:
                raise InputError(f"{path}: model {model} is in train.cla too. Keep one of the two.")
            listed[f"m{model}"] = cla.class_names[label], part
    classes = choose_classes(sorted({name for name, _ in listed.values()}), wanted)
    own_split = "test" in lists
    meshes = {stem(path): str(path) for path in files}
    shapes = [
        Shape(
            f"{name}/{model}",
            classes.index(name),
            part if own_split else None,
            meshes.get(model, _usual(top, model)),
        )
        for model, (name, part) in listed.items()
        if name in classes
    ]
    used = {meshes.get(model) for model in listed}
    unused = {str(path): "not in a .cla file" for path in files if str(path) not in used}
    found = collection(top, "PSB meshes", "official", classes, shapes, unused)
    missing = {f"{name}/{model}" for model, (name, _) in listed.items() if model not in meshes}
    known_bad = frozenset(missing if len(missing) <= MOST_MISSING * len(listed) else ())
    found = replace(found, benchmark=own_split, known_bad=known_bad)
    # Someone's own parts may come with a .cla file too.
    return replace(found, mirror="x") if (top / LISTS).is_dir() else found


def _usual(top: Path, model: str) -> str:
    """Where the benchmark keeps a model, to name it if it is missing."""
    return str(top / "db" / str(int(model[1:]) // 100) / model / f"{model}.off")
