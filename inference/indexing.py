"""Builds an index of a folder of meshes, and keeps it up to date."""

from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from ..geometry import MESH_SUFFIXES, UpAxis, read_mesh
from ..support.errors import InputError
from ..support.files import is_clutter, remove_partial_files
from ..support.outputs import expand_inputs
from ..support.progress import progress
from .describer import Describer
from .index_store import (
    DESCRIPTOR_TYPE,
    Described,
    IndexStore,
    create_store,
    is_index,
    open_store,
)
from .inputs import mesh_digest, mesh_parts, unreadable
from .thumbnails import mesh_thumbnail

LOCK = ".lock"


@dataclass
class IndexUpdate:
    """What `update_index` did.

    Attributes:
        described: How many meshes went through the network.
        kept: How many had a content that the index already knew.
        removed: How many had left the folder.
        problems: A message for each mesh that could not be used, and is not in the index.
    """

    described: int = 0
    kept: int = 0
    removed: int = 0
    problems: list[str] = field(default_factory=list)


def update_index(
    folder: str | Path,
    out: str | Path,
    describer: Describer | None = None,
    up: UpAxis | None = None,
) -> IndexUpdate:
    """Makes the index `out` hold the meshes below `folder`, describing only new and changed ones.

    Args:
        folder: Meshes at any depth.
        out: An index, or a new or empty folder for one.
        describer: The model. The default is the index's own, or for a new one a pretrained one.
        up: The files' up axis. The default is the index's own, or for a new one the model's.
    """
    root, out = Path(folder).resolve(), Path(out)
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the meshes.")
    files = expand_inputs([root], MESH_SUFFIXES)
    if not is_index(out):
        _check_free(out)
        describer = describer or Describer.pretrained()
        out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / LOCK, timeout=0):
            if describer and not is_index(out):
                remove_partial_files(out)
                create_store(out, describer, root, up or describer.spec.up)
            with open_store(out) as store:
                _check_same(store, describer, root, up)
                store.move_root(root)
                return _update(store, describer or store.describer(), root, files)
    except Timeout as error:
        raise InputError(f"{out} is being written by another process. Wait for it.") from error


def _check_free(out: Path) -> None:
    if out.exists() and not (out.is_dir() and all(is_clutter(p.name) for p in out.iterdir())):
        raise InputError(f"{out} exists and is not an index. Give --out a new or empty folder.")


def _check_same(store: IndexStore, describer: Describer | None, root: Path, up: str | None) -> None:
    about, remedy = store.about, "Give another --out, or delete this index first."
    if describer and describer.fingerprint != about["fingerprint"]:
        raise InputError(
            f"{store.folder} holds descriptors of another model ({about['model']['backbone']}, "
            f"fingerprint {about['fingerprint'][:12]}), which do not compare with this one's. "
            f"{remedy} To update it with its own model, name none."
        )
    if up not in (None, about["up"]):
        raise InputError(f"{store.folder} was made with --up {about['up']}, not {up}. {remedy}")
    # Where the former folder is gone, it has moved.
    if root != Path(about["root"]) and Path(about["root"]).exists():
        raise InputError(f"{store.folder} is the index of {about['root']}, not {root}. {remedy}")


def _update(store: IndexStore, describer: Describer, root: Path, files: list[Path]) -> IndexUpdate:
    update, stamps = IndexUpdate(), store.stamps()
    for path in progress(files, "Indexing"):
        name = path.relative_to(root).as_posix()
        known = stamps.pop(name, None)
        try:
            if (stamp := _stamp(path)) == known:
                update.kept += 1
                continue
            digest = mesh_digest(path)
            found = store.find(digest)
            store.put(name, stamp, digest, found or _describe(path, describer, store.about["up"]))
            update.kept += found is not None
            update.described += found is None
        except InputError as error:
            store.remove([name])
            update.problems.append(str(error))
    # Last, so that a renamed file has found its descriptor under its former name.
    store.remove(stamps)
    update.removed = len(stamps)
    return update


def _stamp(path: Path) -> str:
    """Changes whenever the content may have, and costs no reading of it."""
    try:
        states = [part.stat() for part in mesh_parts(path)]
    except OSError as error:
        raise unreadable(error) from error
    return " ".join(f"{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}" for state in states)


def _describe(path: Path, describer: Describer, up: UpAxis) -> Described:
    mesh = read_mesh(path, up)
    descriptor = describer.describe_mesh(mesh).numpy().astype(DESCRIPTOR_TYPE)
    return Described(descriptor.tobytes(), mesh_thumbnail(mesh))
