"""A folder for each class: CLASS/NAME, CLASS/SPLIT/NAME or SPLIT/CLASS/NAME."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path, PurePath
from typing import NamedTuple

from ...geometry import MESH_SUFFIXES
from ...pictures.reading import PICTURE_SUFFIXES
from ...support.errors import InputError
from ...support.files import survey
from ...support.progress import notice
from ..classes import Wanted, choose_classes, class_spellings
from ..records import Collection, Shape, Split
from ..splits import PLAIN_NAMES, split_names
from .roots import Root, existing_root, subfolders

ADVICE = "Expected CLASS/NAME.off, with or without train, val and test folders above or in CLASS."
PICTURE = "a picture; views are made from the meshes, and photos need a Manifest"
FIRST_FORMATS = (".off", ".obj", ".ply", ".stl", ".glb", ".gltf")
CLASSLESS = "in no class's folder"

Place = tuple[str, ...]


class Filed(NamedTuple):
    """A file, and what its place says: `folders` lead to it from its class, without the split.

    `unclear` is the folder that holds it, if that is beside a train folder and names no part.
    """

    folders: Place
    split: Split | None
    path: Path
    unclear: Path | None = None


class Listing(NamedTuple):
    """A data set's true root, its files, and what else lies there with why it is not read."""

    root: Path
    files: list[Filed]
    unused: dict[str, str]


def find_meshes(root: Root, wanted: Wanted, rules: int) -> Collection:
    listing = find_filed(existing_root(root, ADVICE), mesh_suffixes(rules), rules)
    if not listing.files:
        other = "".join(f" {path} is {why}." for path, why in list(listing.unused.items())[:1])
        kinds = ", ".join(suffix for suffix in MESH_SUFFIXES if not suffix.endswith(".gz"))
        raise InputError(f"{listing.root}: holds no meshes ({kinds}).{other} {ADVICE}")
    return mesh_collection(listing, wanted, "meshes", "folders")


def mesh_suffixes(rules: int) -> tuple[str, ...]:
    """Files of a format that has gained a reader would move a stored run's split."""
    return tuple(one for one in MESH_SUFFIXES if rules > 1 or one.startswith(FIRST_FORMATS))


def find_filed(root: Path, suffixes: tuple[str, ...], rules: int) -> Listing:
    """The data set at `root`, or one level above or below it."""
    listing = _locate(root, suffixes, rules)
    if rules > 1 and (unclear := next((f.unclear for f in listing.files if f.unclear), None)):
        raise InputError(
            f"{unclear}: it lies beside a train folder, but which part of the split it is cannot "
            "be told. Name it val or test, or move it. If train is a class here, name that trains."
        )
    return listing


def _locate(root: Path, suffixes: tuple[str, ...], rules: int) -> Listing:
    parts = _split_folders(root.parent, rules)
    if root in parts and len(parts) > 1:
        return _from_parent(root, parts, suffixes, rules)
    paths, unused = walk([root], suffixes)
    files = _file(root, paths, rules)
    if files and not any(file.folders for file in files):
        # One class's folder: its siblings are classes if they are laid out like it.
        siblings = [root.parent / name for name in subfolders(root.parent)]
        classes = [s for s in siblings if _is_class(s, bool(files[0].split), suffixes, rules)]
        return _from_parent(root, classes, suffixes, rules)
    while inner := _only_wrapper(root, files):
        root, files = inner, _file(inner, paths, rules)
    return Listing(root, files, unused)


def walk(folders: Sequence[Path], suffixes: tuple[str, ...]) -> tuple[list[Path], dict[str, str]]:
    """The files that end in `suffixes`, and the other meshes and pictures with why they are not."""
    paths = []
    unused: dict[str, str] = {}
    for folder in folders:
        found, passed_over = survey(folder, suffixes + PICTURE_SUFFIXES)
        unused |= {str(path): reason for path, reason in sorted(passed_over.items())}
        for path in found:
            if path.name.lower().endswith(suffixes):
                paths.append(path)
            else:
                unused[str(path)] = PICTURE
    return paths, unused


def mesh_collection(listing: Listing, wanted: Wanted, source: str, split_name: str) -> Collection:
    root, files, unused = listing
    classes = choose_classes(sorted({file.folders[0] for file in files if file.folders}), wanted)
    labels = {name: label for label, name in enumerate(classes)}
    chosen = [file for file in files if file.folders and file.folders[0] in labels]
    names = ["/".join([*file.folders, stem(file.path)]) for file in chosen]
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
    unused = unused | {str(file.path): CLASSLESS for file in files if not file.folders}
    return collection(root, source, split_name, classes, shapes, unused)


def collection(
    root: Path,
    source: str,
    split_name: str,
    classes: list[str],
    shapes: list[Shape],
    unused: dict[str, str],
) -> Collection:
    """The split is called `split_name` if the data gives a test part."""
    split = split_name if any(shape.split == "test" for shape in shapes) else "seeded"
    ordered = sorted(shapes, key=lambda shape: (shape.label, shape.id))
    return Collection(root, source, split, classes, ordered, unused=unused)


def _file(root: Path, paths: Sequence[Path], rules: int) -> list[Filed]:
    depth = len(root.parts)
    places = [path.parts[depth:-1] for path in paths]
    uses = Counter(places)
    levels = [set(names) - {None} for names in zip_longest(*uses)]
    parts = [_parts(names, rules) for names in levels]
    if parts and set(map(parts[0].get, levels[0])) == {"train", None}:
        # Without a test or validation folder beside it, "train" may be a class of vehicles.
        held = {place: count for place, count in uses.items() if place and place[0] in parts[0]}
        nested = all(len(place) > 1 and place[1] not in parts[1] for place in held)
        if rules == 1 or not nested or max(held.values()) == 1:
            parts[0] = {}

    meanings: dict[Place, tuple[Place, Split | None]] = {}
    beside_train = set()
    for place in uses:
        at = next((level for level, name in enumerate(place) if name in parts[level]), len(place))
        split = parts[at][place[at]] if at < len(place) else None
        meanings[place] = place[:at] + place[at + 1 :], split
        if split == "train":
            beside_train.add(place[:at])
    spelt = class_spellings(folders[0] for folders, _ in meanings.values() if folders)

    def filed(place: Place) -> tuple[Place, Split | None, Path | None]:
        folders, split = meanings[place]
        if folders and rules > 1:
            folders = (spelt[folders[0]], *folders[1:])
        unclear = [place[: at + 1] for at in range(len(place)) if place[:at] in beside_train]
        return folders, split, root.joinpath(*unclear[0]) if unclear and not split else None

    known = {place: filed(place) for place in uses}
    found = zip(map(known.__getitem__, places), paths, strict=True)
    return [Filed(folders, split, path, unclear) for (folders, split, unclear), path in found]


def _parts(names: set[str], rules: int) -> dict[str, Split]:
    """Names such as eval and dev could be classes, so they count only beside a training part."""
    meant = split_names(names)
    if rules > 1 and "train" in meant.values():
        return meant
    return {name: PLAIN_NAMES[name.lower()] for name in names if name.lower() in PLAIN_NAMES}


def _only_wrapper(root: Path, files: Sequence[Filed]) -> Path | None:
    """The one folder in `root`, if it holds classes and is not itself a class."""
    tops = {file.path.parts[len(root.parts)] for file in files}
    if len(tops) != 1 or (top := tops.pop()).lower() in PLAIN_NAMES:
        return None
    inner = [file.folders[1] for file in files if len(file.folders) > 1]
    one_folder_per_shape = len(set(inner)) == len(inner)
    return None if one_folder_per_shape or 2 * len(inner) < len(files) else root / top


def _from_parent(
    root: Path, folders: Sequence[Path], suffixes: tuple[str, ...], rules: int
) -> Listing:
    if len(folders) > 1:
        notice(f"{root} is one part of a data set; using all of {root.parent}")
    paths, unused = walk(folders, suffixes)
    return Listing(root.parent, _file(root.parent, paths, rules), unused)


def _split_folders(folder: Path, rules: int) -> list[Path]:
    names = subfolders(folder) if os.access(folder, os.R_OK) else []
    return [folder / name for name in sorted(_parts(set(names), rules))]


def _is_class(folder: Path, split: bool, suffixes: tuple[str, ...], rules: int) -> bool:
    try:
        holders = _split_folders(folder, rules) if split else [folder]
        return any(p.name.lower().endswith(suffixes) for one in holders for p in one.iterdir())
    except PermissionError:
        return False


def stem(path: PurePath) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
