"""STEP solids and assemblies, meshed by Open CASCADE through cascadio."""

import re
from pathlib import Path

import numpy as np

from ...support.errors import InputError
from ...support.progress import notice_once
from ..polygons import Polygons
from . import gltf
from .isolation import isolated
from .libraries import library

START = re.compile(rb"(?m)^\W*ISO-10303-21\s*;")
END = b"END-ISO-10303-21"
# A chord may leave its curve by this share of the curve's size, and turn by this many radians.
DEFLECTION, ANGLE = 0.002, 0.3
# Less than this is the cracks between faces that were meshed apart.
LEAST_OPENING = 2e-4


def parse(data: bytes, path: Path) -> Polygons:
    start, end = START.search(data), data.rfind(END)
    if not start or end < start.end():
        raise InputError("it is cut short or not STEP: it must start and end with 'ISO-10303-21'")
    glb, printed = isolated(_meshed, b"ISO-10303-21;" + data[start.end() : end] + END + b";\n")
    if not glb:
        raise InputError("it is not valid STEP, or holds no surface")
    polygons = gltf.parse(glb, path)._replace(up=None)
    # Open CASCADE goes on past entities that it cannot read and faces that it cannot mesh.
    has_holes = _opening(polygons) > LEAST_OPENING
    if has_holes and "ERR" in printed:
        raise InputError("it has entities that cannot be read, and so faces are missing")
    if "ERR" in printed:
        notice_once(
            f"{path}: it has entities that cannot be read, but no face seems to be missing."
        )
    elif has_holes and b"OPEN_SHELL" not in data:
        notice_once(f"{path}: some faces could not be meshed, and leave holes in its solids.")
    return polygons


def _meshed(data: bytes) -> bytes:
    cascadio = library("cascadio", "reading STEP")
    return cascadio.load(data, "step", DEFLECTION, ANGLE, tol_relative=True, use_parallel=False)


def _opening(triangles: Polygons) -> float:
    """The share of the area whose normals do not cancel, as those of a closed surface do."""
    a, b, c = triangles.vertices[triangles.corners.reshape(-1, 3).T]
    normals = np.cross(b - a, c - a)
    return float(np.linalg.norm(normals.sum(axis=0)) / np.linalg.norm(normals, axis=1).sum())
