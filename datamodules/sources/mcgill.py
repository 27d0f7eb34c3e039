"""McGill: CLASS/CLASSPly/NAME.ply.gz as distributed, or a folder of meshes for each class."""

import re
from dataclasses import replace

from ...support.errors import InputError
from ...support.progress import notice
from ..classes import Wanted
from ..records import Collection
from .folders import Filed, Listing, mesh_collection, mesh_suffixes, walk
from .roots import Root, existing_root, subfolders

ADVICE = (
    "McGill is fetched by hand: write to its authors as https://www.cim.mcgill.ca/~shape/benchMark/"
    " asks, download each class's meshes there, and unpack them as CLASS/CLASSPly/NAME.ply.gz."
)
NOT_MCGILL = "in none of McGill's classes; your own meshes need --data ShapeFolder"
# The folders are spelt loosely, so each class has a pattern, to which a plural may be added.
ARTICULATED = {
    "ant": "ants",
    "crab": "crabs",
    "hand": "hands",
    "human": "humans",
    "octop(us|i)": "octopuses",
    "plier": "pliers",
    "snake": "snakes",
    "spect(acle)?": "spectacles",
    "spider": "spiders",
    "tedd(y|ie)(.?bear)?": "teddies",
}
RIGID = {
    "airplane": "airplanes",
    "bird": "birds",
    "chair": "chairs",
    "cup": "cups",
    "dino(saur)?": "dinosaurs",
    "dolphin": "dolphins",
    "fish": "fishes",
    "four(.?(limb|leg)[a-z]*)?": "four-limbed",
    "table": "tables",
}


def find_mcgill(root: Root, wanted: Wanted, articulated: bool, rules: int) -> Collection:
    top = existing_root(root, ADVICE)
    if inner := [name for name in subfolders(top) if "mcgill" in name.lower()]:
        top /= inner[0]
    elif _known(top.name) and not any(
        _known(n) not in (None, _known(top.name)) for n in subfolders(top)
    ):
        notice(f"{top} is one part of a data set; using all of {top.parent}")
        top = top.parent

    files = []
    paths, unused = walk([top], mesh_suffixes(rules))
    for path in paths:
        folders = path.parts[len(top.parts) : -1]
        known = next(filter(None, map(_known, reversed(folders))), None)
        name = known or path.parent.name.removesuffix("Ply")
        files.append(Filed((name,) if folders else (), None, path))
    present = {file.folders[0] for file in files if file.folders}
    if not present:
        raise InputError(f"{top}: holds no class folders with meshes. {ADVICE}")
    if wanted is None and articulated:
        strangers = (file.path for file in files if file.folders and not _known(file.folders[0]))
        unused |= dict.fromkeys(map(str, strangers), NOT_MCGILL)
    if wanted is not None:
        wanted = [_known(str(name)) or name for name in wanted]
    elif articulated:
        wanted = sorted(present & set(ARTICULATED.values()))
        if not wanted:
            raise InputError(
                f"{top}: holds none of the articulated classes. Check data.root, or set "
                "data.articulated to false to use all classes. Your own need --data ShapeFolder."
            )
    found = mesh_collection(Listing(top, files, unused), wanted, "McGill meshes", "seeded")
    # Among folders of other names, one that is named like a class of McGill's is so by chance.
    return replace(found, mirror="x", benchmark=True) if all(map(_known, present)) else found


def _known(folder: str) -> str | None:
    classes = ARTICULATED | RIGID
    fits = (each for each in classes if re.fullmatch(f"{each}(e?s)?(.?ply)?", folder.lower()))
    return classes.get(next(fits, ""))
