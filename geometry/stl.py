"""The STL format, as text or binary."""

from codecs import BOM_UTF8
from io import BytesIO

import numpy as np

from ..support.errors import InputError
from .polygons import Polygons

HEADER_BYTES, FACE_BYTES = 84, 50


def parse_stl(data: bytes) -> Polygons:
    import trimesh

    # trimesh reads a file that is cut short as a smaller mesh, or as none.
    claimed = int.from_bytes(data[HEADER_BYTES - 4 : HEADER_BYTES], "little")
    length = HEADER_BYTES + FACE_BYTES * claimed
    if 0 <= len(data) - length < FACE_BYTES:
        data = data[:length]
    elif b"\0" in data:
        problem = "cut short" if len(data) < length else "too long"
        raise InputError(f"it is {problem} for the {claimed:,} faces that its header claims")
    elif b"endsolid" not in data.rstrip().rpartition(b"\n")[2].lower():
        raise InputError("it is cut short or not STL: its last line is not 'endsolid'")
    else:
        data = data.removeprefix(BOM_UTF8).decode(errors="replace").encode()

    try:
        loaded = trimesh.exchange.stl.load_stl(BytesIO(data))
    except ValueError as error:
        raise InputError(f"it holds a bad facet ({error})") from error
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    corners = [solid["vertices"] for solid in solids]
    vertices = np.concatenate([np.empty((0, 3)), *corners])
    return Polygons(vertices, np.arange(len(vertices)), np.full(len(vertices) // 3, 3))
