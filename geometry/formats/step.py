"""STEP solids and assemblies, meshed by Open CASCADE through cascadio."""

import re
import threading
from pathlib import Path

from ...support.errors import InputError
from ..polygons import Polygons
from . import gltf
from .libraries import library

START = re.compile(rb"(?m)^\W*ISO-10303-21\s*;")
END = b"END-ISO-10303-21"
# A chord may leave its curve by this share of the curve's size, and turn by this many radians.
DEFLECTION, ANGLE = 0.002, 0.3
# Open CASCADE keeps its settings in global variables.
ONE_AT_A_TIME = threading.Lock()


def parse(data: bytes, path: Path) -> Polygons:
    cascadio = library("cascadio", "reading STEP")
    start, end = START.search(data), data.rfind(END)
    if not start or end < start.end():
        raise InputError("it is cut short or not STEP: it must start and end with 'ISO-10303-21'")
    text = b"ISO-10303-21;" + data[start.end() : end] + END + b";\n"
    with ONE_AT_A_TIME:
        glb = cascadio.load(text, "step", DEFLECTION, ANGLE, tol_relative=True, use_parallel=False)
    if not glb:
        raise InputError("it is not valid STEP, or holds no surface")
    return gltf.parse(glb, path)._replace(up=None)
