"""The OFF format, with the glued header (`OFF3514 3546 0`) of many ModelNet40 files."""

import re
from pathlib import Path

import numpy as np

from ...support.errors import InputError
from ..mesh import Mesh
from ..polygons import Polygons
from .text_numbers import gather, read_rows, starts_with_face

KEYWORD = re.compile(rb"(?:\s++|#[^\r\n]*+)*+(?:ST)?C?N?OFF", re.IGNORECASE)


def parse(data: bytes, path: Path) -> Polygons:
    keyword = KEYWORD.match(data)
    if not keyword:
        raise InputError("it does not start with 'OFF' in ASCII or UTF-8 text")
    values, starts, fault = read_rows(data, keyword.end())
    counts = values[: starts[1]] if len(starts) > 1 else values
    if len(counts) not in (2, 3) or not all(n >= 0 and n.is_integer() for n in counts):
        raise fault or InputError(
            "'OFF' is not followed by the counts of vertices, faces and edges"
        )

    vertex_count, face_count, *edge_count = map(int, counts)
    starts = starts[1:]
    spare_lines = len(starts) - 1 - vertex_count - face_count
    if spare_lines < 0 and fault:
        raise fault
    if spare_lines < 0 or (
        spare_lines not in edge_count
        and starts_with_face(values[starts[vertex_count + face_count] :], vertex_count)
    ):
        raise InputError(
            f"it is {'cut short' if spare_lines < 0 else 'too long'}: its header claims "
            f"{vertex_count:,} vertices and {face_count:,} faces, "
            f"but {len(starts) - 1:,} lines follow"
        )

    lengths = np.diff(starts)
    if (short := lengths[:vertex_count] < 3).any():
        raise InputError(f"vertex {short.argmax()} has fewer than three coordinates")
    faces = slice(vertex_count, vertex_count + face_count)
    sizes = values[starts[faces]]
    if (bad := (sizes < 0) | (sizes >= lengths[faces]) | (sizes != np.floor(sizes))).any():
        if fault and bad.argmax() == len(lengths) - vertex_count - 1:
            raise fault
        raise InputError(f"face {bad.argmax()} is cut short, or has a wrong count of corners")
    sizes = sizes.astype(np.int64)
    vertices = gather(values, starts[:vertex_count], np.full(vertex_count, 3))
    return Polygons(vertices.reshape(-1, 3), gather(values, starts[faces] + 1, sizes), sizes)


def encode(mesh: Mesh) -> bytes:
    header = f"OFF\n{len(mesh.vertices)} {len(mesh.faces)} 0\n"
    vertices = "%r %r %r\n" * len(mesh.vertices) % tuple(mesh.vertices.ravel().tolist())
    faces = "3 %d %d %d\n" * len(mesh.faces) % tuple(mesh.faces.ravel().tolist())
    return (header + vertices + faces).encode()
