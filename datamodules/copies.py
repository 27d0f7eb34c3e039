"""Which shapes belong on one side of a split: copies in any format, and the rows of a group."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import numpy as np

from ..geometry import find_twins
from ..support.files import write_json
from .cache import FORMAT_VERSION, Store, writing_to
from .findings import Copies
from .records import Shape, Split
from .solids import mesh_of


def twins(
    cache: Path, shapes: Sequence[Shape], digests: Mapping[str, bytes], signatures: Store
) -> list[list[bytes]]:
    """The digests of each set of mesh files that differ, but hold the same shape.

    Making sure means reading them, so the answer is kept in the `cache` folder.
    """
    distinct = {digests[shape.id]: shape for shape in shapes if shape.id in signatures.places}
    order = sorted(distinct)
    kept = cache / f"twins-v{FORMAT_VERSION}" / f"{sha256(b''.join(order)).hexdigest()[:20]}.json"
    with writing_to(kept.parent):
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            known = {digest.hex(): digest for digest in order}
            return [[known[text] for text in group] for group in json.loads(kept.read_bytes())]
        values = [signatures.read(distinct[digest].id).view(np.float32) for digest in order]
        groups = find_twins(values, lambda at: mesh_of(distinct[order[at]], "y"))
        write_json(kept, [[order[at].hex() for at in group] for group in groups])
    return [[order[at] for at in group] for group in groups]


def side_keys(
    shapes: Sequence[Shape], digests: Mapping[str, bytes], same: list[list[bytes]]
) -> dict[str, bytes]:
    """For each id, the least digest among the shapes that `same` and their groups join it to."""
    groups = defaultdict(list)
    for shape in shapes:
        if shape.group:
            groups[shape.group].append(digests[shape.id])
    if not (groups or same):
        return dict(digests)
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(digests.values())
    for first, *others in [*same, *groups.values()]:
        for other in others:
            joined.merge(first, other)
    least = {joined[min(members)]: min(members) for members in joined.subsets()}
    return {shape_id: least[joined[digest]] for shape_id, digest in digests.items()}


def copies(splits: Mapping[Split, list[Shape]], keys: Mapping[str, bytes]) -> Copies:
    """The files that share a key, each with its side."""
    sides: dict[bytes, dict[str, Split]] = defaultdict(dict)
    for split, shapes in splits.items():
        for shape in shapes:
            name = shape.pictures[0] if shape.pictures else shape.mesh or shape.grid
            placed = sides[keys[shape.id]]
            placed[shape.id if name in placed else str(name)] = split
    return [files for files in sides.values() if len(files) > 1]


def copies_across(splits: Mapping[Split, list[Shape]], keys: Mapping[str, bytes]) -> Copies:
    return [files for files in copies(splits, keys) if len(set(files.values())) > 1]
