"""The PLY format, as text or binary of either byte order.

trimesh rejects binary files that mix triangles and quads, and takes a text file that is cut short.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...support.errors import InputError
from ..compiled import compiled
from ..polygons import Polygons, strip_triangles
from .text_numbers import gather, is_note, read_rows, starts_with_face

HEADER = re.compile(rb"\s*ply(\s.*?[\r\n])[ \t]*end_header[ \t]*(?:\r?\n|\r)", re.DOTALL)
BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPES = (
    {"char": "i1", "short": "i2", "int": "i4", "float": "f4", "double": "f8"}
    | {"uchar": "u1", "ushort": "u2", "uint": "u4"}
    | {np.dtype(code).name: code for code in "bBhHiIqQfd"}
)
CORNERS = ("vertex_indices", "vertex_index")
WANTED = {"vertex": ("x", "y", "z"), "face": CORNERS, "tristrips": CORNERS}


class Property(NamedTuple):
    """Widths count bytes, or in a text file numbers. Only a list has a length before its values."""

    name: str
    dtype: np.dtype
    width: int
    length_width: int


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]


def parse(data: bytes, path: Path) -> Polygons:
    header = HEADER.match(data)
    if not header:
        raise InputError("it has no whole PLY header")
    order, elements = _parse_header(header[1].decode(errors="replace"))
    at, fault = 0, None
    if order:
        stream = np.frombuffer(data, np.uint8, offset=header.end())
    else:
        stream, _, fault = read_rows(data, header.end())

    found: dict[str, np.ndarray] = {}
    corners, sizes = [np.empty(0)], [np.empty(0, np.int64)]
    for name, rows, properties in elements:
        if not properties:
            continue
        cut_short = fault or InputError(f"it is cut short: its header claims {rows:,} of '{name}'")
        if rows > len(stream) - at:
            raise cut_short
        layout = np.array([(p.width, p.length_width) for p in properties])
        wanted = [i for i, p in enumerate(properties) if p.name in WANTED.get(name, ())]
        starts, lengths, at = _locate(
            stream, at, rows, layout, np.array(wanted, np.int64), order == ">"
        )
        if at < 0:
            raise cut_short
        for i, start, length in zip(wanted, starts, lengths, strict=True):
            column = properties[i]
            if (name != "vertex") != bool(column.length_width):
                raise InputError(f"its property '{column.name}' is of the wrong kind")
            values = gather(stream, start, length * column.width).view(column.dtype).astype(float)
            if name == "vertex":
                found[column.name] = values
                continue
            if name == "tristrips":
                values = strip_triangles(np.insert(values, length.cumsum(), -1)).ravel()
                length = np.full(len(values) // 3, 3)
            corners.append(values)
            sizes.append(length)

    if not found.keys() >= {"x", "y", "z"}:
        raise InputError("its vertices have no x, y and z")
    vertices, rest = np.stack([found[axis] for axis in "xyz"], axis=1), stream[at:]
    if not is_note(rest.tobytes()) if order else starts_with_face(rest, len(vertices)):
        raise InputError("it holds more than its header claims")
    return Polygons(vertices, np.concatenate(corners), np.concatenate(sizes))


def _parse_header(text: str) -> tuple[str, list[Element]]:
    order = None
    elements: dict[str, Element] = {}
    properties: list[Property] | None = None
    for line in text.splitlines():
        match line.split():
            case ["format", name, _] if name in BYTE_ORDERS and order is None:
                order = BYTE_ORDERS[name]
            case ["element", name, rows] if re.fullmatch("[0-9]{1,18}", rows):
                if name in elements:
                    raise InputError(f"its header has the element '{name}' twice")
                properties = []
                elements[name] = Element(name, int(rows), properties)
            case ["property", kind, name] if kind in TYPES and properties is not None:
                properties.append(_property(name, kind, None, order))
            case ["property", "list", length, kind, name] if (
                TYPES.keys() >= {length, kind} and properties is not None
            ):
                properties.append(_property(name, kind, length, order))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header has the bad line {line[:60]!r}")
    if order is None:
        raise InputError("its header names no format")
    return order, list(elements.values())


def _property(name: str, kind: str, length_kind: str | None, order: str | None) -> Property:
    if not order:
        return Property(name, np.dtype(np.float64), 1, int(length_kind is not None))
    dtype = np.dtype(order + TYPES[kind])
    length_width = np.dtype(TYPES[length_kind]).itemsize if length_kind else 0
    return Property(name, dtype, dtype.itemsize, length_width)


@compiled
def _locate(
    stream: np.ndarray, at: int, rows: int, layout: np.ndarray, wanted: np.ndarray, big_endian: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Where each row's wanted properties start, their lengths, and the end, or -1 if cut short."""
    starts = np.empty((len(wanted), rows), np.int64)
    lengths = np.empty_like(starts)
    for row in range(rows):
        for column in range(len(layout)):
            width, length_width = layout[column, 0], layout[column, 1]
            if at + length_width > len(stream):
                return starts, lengths, -1
            length = 0.0 if length_width else 1.0
            for i in range(length_width):
                length = 256 * length + stream[at + (i if big_endian else length_width - 1 - i)]
            at += length_width
            if not 0 <= length * width <= len(stream) - at:
                return starts, lengths, -1
            for i in range(len(wanted)):
                if wanted[i] == column:
                    starts[i, row], lengths[i, row] = at, int(length)
            at += int(length) * width
    return starts, lengths, at
