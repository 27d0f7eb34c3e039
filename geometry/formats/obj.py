"""The vertices and faces of the OBJ format. Materials, normals and groups are passed over."""

import re
from pathlib import Path

import numpy as np

from ...support.errors import InputError
from ..compiled import compiled
from ..polygons import Polygons
from .text_numbers import (
    TERMINATORS,
    bad_line,
    byte_at,
    count_words_and_lines,
    ends_line,
    ends_word,
    is_blank,
    line_end,
    read_number,
)

VERTEX, FACE, SLASH = b"vf/"
CONTINUATION = re.compile(rb"\\(?:\r\n?|\n)(?=[ \t]*[-+.\d])")


def parse(data: bytes, path: Path) -> Polygons:
    if data[-1] in TERMINATORS:  # More than one would be a download that stopped short.
        data = data[:-1]
    if b"\0" in data:
        raise InputError("it is not ASCII or UTF-8 text")
    if b"\\" in data:
        data = CONTINUATION.sub(b" ", data)
    vertices, corners, sizes, stop = _scan(np.frombuffer(data, np.uint8))
    if stop < len(data):
        raise bad_line(data, stop, "is cut short, or holds a bad number or index")
    return Polygons(vertices, corners, sizes)


@compiled
def _scan(text: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The polygons, and the start of the first bad line or else the end of the text."""
    words, lines = count_words_and_lines(text)
    vertices, corners, sizes = np.empty((lines, 3)), np.empty(words), np.empty(lines, np.int64)
    vertex_count = corner_count = face_count = at = 0
    while at < len(text):
        line, kind = at, byte_at(text, at)
        if is_blank(kind):
            at += 1
            continue
        if kind in (VERTEX, FACE) and ends_word(byte_at(text, at + 1)):
            at, found = at + 1, 0
            while not ends_line(byte_at(text, at)):
                if is_blank(byte_at(text, at)):
                    at += 1
                    continue
                value, end = read_number(text, at)
                if end > at and kind == FACE and byte_at(text, end) == SLASH:
                    while not ends_word(byte_at(text, end)):
                        end += 1
                if end == at or not ends_word(byte_at(text, end)) or (kind == FACE and value == 0):
                    return vertices, corners, sizes, line
                if kind == FACE:
                    corners[corner_count] = value - 1 if value > 0 else vertex_count + value
                    corner_count += 1
                elif found < 3:
                    vertices[vertex_count, found] = value
                at, found = end, found + 1
            if found < 3 and (kind == VERTEX or at == len(text)):
                return vertices, corners, sizes, line
            if kind == VERTEX:
                vertex_count += 1
            else:
                sizes[face_count] = found
                face_count += 1
        at = line_end(text, at) + 1
    return vertices[:vertex_count], corners[:corner_count], sizes[:face_count], at
