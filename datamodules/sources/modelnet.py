"""ModelNet: CLASS/{train,test}/NAME.off, or pre-rendered views in the same folders."""

import re
from dataclasses import replace
from pathlib import Path

from ...geometry import MESH_SUFFIXES
from ...pictures.reading import PICTURE_SUFFIXES
from ...support.errors import InputError
from ..classes import Wanted
from ..downloads import Download, download
from ..records import Collection
from ..splits import PLAIN_NAMES
from .folders import PICTURE, Filed, Listing, find_filed, mesh_collection, mesh_suffixes, walk
from .roots import Root, existing_root, given_root, subfolders
from .views import view_collection

ADVICE = (
    "Expected CLASS/{train,test}/NAME.off, or views as CLASS/{train,test}/NAME_001.png. "
    "Set data.download to true to fetch the meshes."
)
ARCHIVES = {
    10: Download(
        "ModelNet10", "http://vision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip"
    ),
    40: Download(
        "ModelNet40",
        "http://modelnet.cs.princeton.edu/ModelNet40.zip",
        "md5:79bcee68fdf02f581938ba15f4cdca51",
    ),
}
SHARED_CLASSES = {
    "bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa", "table",
    "toilet",
}  # fmt: skip
CLASSES = SHARED_CLASSES | {
    "airplane", "bench", "bookshelf", "bottle", "bowl", "car", "cone", "cup", "curtain", "door",
    "flower_pot", "glass_box", "guitar", "keyboard", "lamp", "laptop", "mantel", "person", "piano",
    "plant", "radio", "range_hood", "sink", "stairs", "stool", "tent", "tv_stand", "vase",
    "wardrobe", "xbox",
}  # fmt: skip
USUAL_ID = re.compile(r"(?P<class>\w+)/(?P=class)_\d+")
LOOSE_VIEW = re.compile(r"(?P<class>[a-z_]+)_\d+[_.].*\d\.\w+")


def find_modelnet(
    root: Root, wanted: Wanted, version: int | None, fetch: bool, rules: int
) -> Collection:
    path = given_root(root, ADVICE)
    if fetch and not _holds_classes(_pick(path, version)):
        archive = ARCHIVES[version or (10 if path.name == "ModelNet10" else 40)]
        download(archive, path)
    path = _pick(existing_root(path, ADVICE), version)

    listing = _loose_views(path) or find_filed(path, mesh_suffixes(rules) + PICTURE_SUFFIXES, rules)
    if not listing.files:
        raise InputError(f"{path}: holds no meshes or views. {ADVICE}")
    if any(file.path.name.lower().endswith(MESH_SUFFIXES) for file in listing.files):
        found = mesh_collection(_only_meshes(listing), wanted, "ModelNet meshes", "official")
    else:
        found = view_collection(listing, wanted, "pre-rendered ModelNet views")
    # A config for ModelNet may be given the root of someone's own parts.
    usual = [m for s in found.shapes if (m := USUAL_ID.match(s.id)) and m["class"] in CLASSES]
    genuine = 2 * len(usual) > len(found.shapes)
    return replace(found, mirror="x", benchmark=True) if genuine else found


def _only_meshes(listing: Listing) -> Listing:
    root, files, unused = listing
    pictures = {str(f.path) for f in files if not f.path.name.lower().endswith(MESH_SUFFIXES)}
    meshes = [file for file in files if str(file.path) not in pictures]
    return Listing(root, meshes, unused | dict.fromkeys(sorted(pictures), PICTURE))


def _pick(root: Path, version: int | None) -> Path:
    """The data set's own folder, where `root` is one that holds it among others."""
    names = [name for name in subfolders(root) if name.lower().startswith("modelnet")]
    if not names:
        return root
    fitting = [name for name in names if str(version or 40) in name] or ([] if version else names)
    exact = [name for name in fitting if name == f"ModelNet{version or 40}"]
    if len(exact or fitting) > 1:
        raise InputError(f"{root}: holds {', '.join(fitting)}. Set data.root to one of them.")
    return root / (exact or fitting or [f"ModelNet{version}"])[0]


def _holds_classes(root: Path) -> bool:
    """Whether ModelNet is here already, and not merely some other data set."""
    near = [root, *(root / name for name in subfolders(root))]
    return any(folder.name in SHARED_CLASSES and subfolders(folder) for folder in near)


def _loose_views(root: Path) -> Listing | None:
    """Views in one flat folder, whose names begin with their class, as RotationNet's do."""
    if subfolders(root) or root.name.lower() in PLAIN_NAMES:
        return None
    paths, unused = walk([root], PICTURE_SUFFIXES)
    named = [(LOOSE_VIEW.fullmatch(path.name), path) for path in paths]
    classes = {match["class"] for match, _ in named if match}
    if classes <= {root.name}:
        return None
    files = [Filed((match["class"],) if match else (), None, path) for match, path in named]
    return Listing(root, files, unused)
