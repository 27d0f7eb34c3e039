"""FBX scenes, as text or binary, through Open3D's Assimp."""

import re
from pathlib import Path
from typing import get_args

import numpy as np

from ...support.errors import InputError
from ..axes import UpAxis, turned_y_up
from ..polygons import Polygons
from .isolation import isolated
from .libraries import library, on_disk

# The global setting's value, in a binary file and in a text file.
UP_AXIS = re.compile(
    rb'\x06\0\0\0UpAxisS.{0,40}?\0I([\0-\2])\0\0\0|"UpAxis",[^\r\n]*,\s*([012])', re.DOTALL
)


def parse(data: bytes, path: Path) -> Polygons:
    (points, faces), _ = isolated(_triangles, data)
    # Assimp has turned the scene to y up. Turning it back lets `up` name the file's own axes.
    found = UP_AXIS.search(data)
    up: UpAxis = get_args(UpAxis)[(found[1] or found[2])[0] % ord("0")] if found else "y"
    return Polygons.of_triangles(points @ turned_y_up(np.eye(3), up).T, faces, up)


def _triangles(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    open3d = library("open3d", "reading FBX")
    try:
        with on_disk(data, ".fbx") as name:
            mesh = open3d.t.io.read_triangle_mesh(name)
        return mesh.vertex.positions.numpy(), mesh.triangle.indices.numpy()
    except (IndexError, KeyError) as error:
        raise InputError("it is cut short, has no faces, or is not FBX of 2011 or later") from error
