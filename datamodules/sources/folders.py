"""A folder for each class: CLASS/NAME, CLASS/SPLIT/NAME or SPLIT/CLASS/NAME."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...geometry import MESH_SUFFIXES
from ...support.errors import InputError
from ...support.files import find_files
from ...support.progress import notice
from ..classes import Wanted, choose_classes
from ..records import Collection, Shape, Split
from .roots import Root, existing_root, subfolders

ADVICE = "Expected CLASS/NAME.off, with or without train, val and test folders above or in CLASS."
SPLIT_FOLDERS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


class Filed(NamedTuple):
    """A file, and what its place says: `folders` lead to it from its class, without the split."""

    folders: tuple[str, ...]
    split: Split | None
    path: Path


def find_meshes(root: Root, wanted: Wanted) -> Collection:
    top, files = find_filed(existing_root(root, ADVICE), MESH_SUFFIXES)
    if not files:
        raise InputError(f"{top}: holds no meshes ({', '.join(MESH_SUFFIXES)}). {ADVICE}")
    return mesh_collection(top, files, wanted, "meshes", "folders")


def find_filed(root: Path, suffixes: tuple[str, ...]) -> tuple[Path, list[Filed]]:
    """The files of the data set at `root`, and its true root if that is above or below."""
    if root.name.lower() in SPLIT_FOLDERS and len(_split_folders(root.parent)) > 1:
        return _from_parent(root, _split_folders(root.parent), suffixes)
    files = _file(root, find_files(root, suffixes))
    if files and not any(file.folders for file in files):
        # One class's folder: its siblings are classes if they are laid out like it.
        siblings = [root.parent / name for name in subfolders(root.parent)]
        split = bool(files[0].split)
        return _from_parent(root, [s for s in siblings if _is_class(s, split, suffixes)], suffixes)
    while inner := _only_wrapper(root, files):
        root, files = inner, _file(inner, [file.path for file in files])
    return root, files


def mesh_collection(
    root: Path, files: Sequence[Filed], wanted: Wanted, source: str, split_name: str
) -> Collection:
    classes = choose_classes(sorted({file.folders[0] for file in files if file.folders}), wanted)
    labels = {name: label for label, name in enumerate(classes)}
    chosen = [file for file in files if file.folders and file.folders[0] in labels]
    names = ["/".join([*file.folders, _stem(file.path)]) for file in chosen]
    uses = Counter(names)
    shapes = [
        Shape(
            name if uses[name] == 1 else f"{file.folders[0]}/{file.path.relative_to(root)}",
            labels[file.folders[0]],
            file.split,
            mesh=str(file.path),
        )
        for name, file in zip(names, chosen, strict=True)
    ]
    unused = [str(file.path) for file in files if not file.folders]
    return collection(root, source, split_name, classes, shapes, unused)


def collection(
    root: Path,
    source: str,
    split_name: str,
    classes: list[str],
    shapes: list[Shape],
    unused: list[str],
) -> Collection:
    """The split is called `split_name` if the folders give a test part."""
    split = split_name if any(shape.split == "test" for shape in shapes) else "seeded"
    ordered = sorted(shapes, key=lambda shape: (shape.label, shape.id))
    return Collection(root, source, split, classes, ordered, unused=unused)


def _file(root: Path, paths: Sequence[Path]) -> list[Filed]:
    depth = len(root.parts)
    places = [path.parts[depth:-1] for path in paths]
    # Without a test or validation folder beside it, "train" is a class of vehicles.
    named = {SPLIT_FOLDERS.get(name.lower()) for place in set(places) for name in place[:1]}
    start = 1 if named == {"train", None} else 0
    files = []
    for path, place in zip(paths, places, strict=True):
        at = next((i for i in range(start, len(place)) if place[i].lower() in SPLIT_FOLDERS), None)
        if at is None:
            files.append(Filed(place, None, path))
        else:
            rest = place[:at] + place[at + 1 :]
            files.append(Filed(rest, SPLIT_FOLDERS[place[at].lower()], path))
    return files


def _only_wrapper(root: Path, files: Sequence[Filed]) -> Path | None:
    """The one folder in `root`, if it holds classes and is not itself a class."""
    tops = {file.path.parts[len(root.parts)] for file in files}
    if len(tops) != 1 or (top := tops.pop()).lower() in SPLIT_FOLDERS:
        return None
    inner = [file.folders[1] for file in files if len(file.folders) > 1]
    one_folder_per_shape = len(set(inner)) == len(inner)
    return None if one_folder_per_shape or 2 * len(inner) < len(files) else root / top


def _from_parent(
    root: Path, folders: Sequence[Path], suffixes: tuple[str, ...]
) -> tuple[Path, list[Filed]]:
    if len(folders) > 1:
        notice(f"{root} is one part of a data set; using all of {root.parent}")
    paths = [path for folder in folders for path in find_files(folder, suffixes)]
    return root.parent, _file(root.parent, paths)


def _split_folders(folder: Path) -> list[Path]:
    return [folder / name for name in subfolders(folder) if name.lower() in SPLIT_FOLDERS]


def _is_class(folder: Path, split: bool, suffixes: tuple[str, ...]) -> bool:
    try:
        holders = _split_folders(folder) if split else [folder]
        return any(p.name.lower().endswith(suffixes) for one in holders for p in one.iterdir())
    except PermissionError:
        return False


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
