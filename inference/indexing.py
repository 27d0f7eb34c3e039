"""Builds an index of a folder of meshes, and keeps it up to date."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from .. import inference
from ..geometry import MESH_SUFFIXES, UpAxis
from ..support.errors import InputError
from ..support.files import is_clutter, remove_partial_files
from ..support.outputs import expand_inputs
from ..support.progress import progress
from .index_files import Unreachable, mesh_digest, mesh_stamp, read_as_indexed
from .index_store import IndexStore, is_index, open_store
from .space import Space

if TYPE_CHECKING:
    from .describer import Describer

LOCK = ".lock"
# The names and stamps of the files that share each new content.
Waiting = dict[bytes, dict[str, str]]


@dataclass
class IndexUpdate:
    """What `update_index` did.

    Attributes:
        described: How many meshes went through the network.
        kept: How many had a content that the index already knew.
        removed: How many had left the folder.
        problems: A message for each mesh that could not be used. A bad one is not in the index,
            and one that could not be opened stays as it was.
    """

    described: int = 0
    kept: int = 0
    removed: int = 0
    problems: list[str] = field(default_factory=list)


def update_index(
    folder: str | Path,
    out: str | Path,
    describer: "Describer | None" = None,
    up: UpAxis | None = None,
    photos: bool = True,
) -> IndexUpdate:
    """Makes the index `out` hold the meshes below `folder`, describing only new and changed ones.

    Args:
        folder: Meshes at any depth.
        out: An index, or a new or empty folder for one.
        describer: The model. The default is the index's own, or for a new one a pretrained one.
        up: The up axis of all the files. The default is the index's own rule.
        photos: Whether a new index can be searched by pictures.
    """
    root, out = Path(folder).resolve(), Path(out)
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the meshes.")
    files = expand_inputs([root], MESH_SUFFIXES)
    names = [path.relative_to(root).as_posix() for path in files]
    if not is_index(out):
        _check_free(out)
        describer = describer or inference.Describer.pretrained()
        out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / LOCK, timeout=0):
            if describer and not is_index(out):
                remove_partial_files(out)
                about = {"root": str(root), "up": up, "photos": photos, "unfinished": True}
                describer.create_index(out, about)
            with open_store(out) as store:
                describer = describer and _own_model(store, describer)
                _check_same(store, root, up, photos)
                store.note(root=str(root), mounts=_mounts(store, root, names))
                return _update(store, describer, root, names)
    except Timeout as error:
        raise InputError(f"{out} is being written by another process. Wait for it.") from error


def _check_free(out: Path) -> None:
    if out.exists() and not (out.is_dir() and all(is_clutter(p.name) for p in out.iterdir())):
        raise InputError(f"{out} exists and is not an index. Give --out a new or empty folder.")


def _refusal(store: IndexStore, cause: str) -> InputError:
    return InputError(f"{store.folder} {cause}. Give another --out, or delete this index first.")


def _own_model(store: IndexStore, given: "Describer") -> "Describer":
    if given.fingerprint == store.about["fingerprint"]:
        return given
    # The same checkpoint or backbone is used in another way since version 1.
    if store.version == 1 and (own := given.from_store(store)).shares_model(given):
        return own
    raise _refusal(
        store,
        f"holds descriptors of another model ({store.about['model'].get('backbone')}), which do "
        "not compare with this one's. To update it with its own model, name none",
    )


def _check_same(store: IndexStore, root: Path, up: str | None, photos: bool) -> None:
    about = store.about
    if not photos and about.get("photos", True):
        raise _refusal(store, "was made without --no-photos")
    if up not in (None, about["up"]):
        made = f"with --up {about['up']}, not {up}" if about["up"] else "without --up"
        raise _refusal(store, f"was made {made}")
    # Where the former folder is gone, it has moved.
    if root != Path(about["root"]) and Path(about["root"]).exists():
        raise _refusal(store, f"is the index of {about['root']}, not {root}")


def _mounts(store: IndexStore, root: Path, names: list[str]) -> list[str]:
    """The folders that lie on other disks, or behind links. Such a one must not turn up empty."""
    for name in store.about.get("mounts", []):
        if (root / name).is_dir() and not os.listdir(root / name):  # noqa: PTH208
            raise InputError(
                f"{root / name} held indexed shapes on another disk or behind a link, and is empty "
                "now. Mount that disk, or remove the folder or link to have them dropped."
            )
    deepest = {name.rpartition("/")[0] for name in names}
    folders = {folder for each in deepest for folder in (Path(each), *Path(each).parents)}
    return sorted(
        folder.as_posix()
        for folder in folders - {Path()}
        if (root / folder).is_symlink() or (root / folder).is_mount()
    )


def _update(
    store: IndexStore, describer: "Describer | None", root: Path, names: list[str]
) -> IndexUpdate:
    update, stamps = IndexUpdate(), store.stamps()
    changed = {}
    for name in names:
        known = stamps.pop(name, None)
        try:
            if (stamp := mesh_stamp(root / name)) == known:
                update.kept += 1
            else:
                changed[name] = stamp
        except Unreachable as error:
            update.problems.append(str(error))
    if waiting := _reuse_known(store, root, changed, update):
        _describe(store, describer or inference.Describer.from_store(store), root, waiting, update)
    # Last, so that a renamed file has found its descriptor under its former name.
    if stamps:
        store.note(unfinished=True)
        store.remove(stamps)
        update.removed = len(stamps)
    if store.about.get("unfinished"):
        blocks, descriptors = store.about.get("blocks"), store.arrays("descriptor")
        store.finish(Space.fit(descriptors, blocks).matrix if blocks and len(descriptors) else None)
    return update


def _reuse_known(
    store: IndexStore, root: Path, changed: dict[str, str], update: IndexUpdate
) -> Waiting:
    waiting: Waiting = {}
    for name, stamp in progress(changed.items(), "Comparing") if changed else ():
        try:
            digest = mesh_digest(root / name)
        except Unreachable as error:
            update.problems.append(str(error))
            continue
        if description := next(map(store.get, store.names_of(digest)), None):
            store.note(unfinished=True)
            store.put(name, stamp, digest, description)
            update.kept += 1
        else:
            waiting.setdefault(digest, {})[name] = stamp
    return waiting


def _describe(
    store: IndexStore, describer: "Describer", root: Path, waiting: Waiting, update: IndexUpdate
) -> None:
    store.note(unfinished=True)
    about, paths = store.about, [root / next(iter(copies)) for copies in waiting.values()]
    outcomes = describer.describe_all(
        paths, lambda path: read_as_indexed(path, about, about["up"]), about.get("photos", True)
    )
    for digest, outcome in zip(waiting, progress(outcomes, "Indexing", len(paths)), strict=True):
        first, *others = copies = waiting[digest]
        if isinstance(outcome, InputError):
            store.remove(copies)
            update.problems.append(str(outcome))
            update.problems += [f"{root / name}: it is a copy of {first}." for name in others]
            continue
        for name, stamp in copies.items():
            store.put(name, stamp, digest, outcome)
        update.described += 1
        update.kept += len(others)
