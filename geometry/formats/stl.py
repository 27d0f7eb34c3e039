"""The STL format, as text or binary."""

import re
from pathlib import Path

import numpy as np

from ...support.errors import InputError
from ..compiled import compiled, inlined
from ..polygons import Polygons
from .text_numbers import (
    SMALL_LETTER,
    SPACE,
    bad_line,
    byte_at,
    count_words_and_lines,
    is_note,
    read_number,
)

HEADER_BYTES = 84
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
FIRST_VERTEX = re.compile(rb"loop\s+vertex\s", re.IGNORECASE)
ENDING = re.compile(rb"\s*end\s*loop\s+end\s*facet\s+end\s*solid", re.IGNORECASE)
FACET_START = re.compile(rb"facet\s+normal", re.IGNORECASE)
LOOP, VERTEX = tuple(b"loop"), tuple(b"vertex")


def parse(data: bytes, path: Path) -> Polygons:
    claimed = int.from_bytes(data[HEADER_BYTES - 4 : HEADER_BYTES], "little")
    held, spare = divmod(len(data) - HEADER_BYTES, FACET.itemsize)
    if claimed == 0 and spare == 0:  # Writers to a stream cannot go back to fill in the count.
        claimed = held
    if held != claimed and (first := FIRST_VERTEX.search(data)):
        return _parse_text(data, first.start())
    if held < claimed and b"\0" not in data:
        raise InputError("it is cut short or not STL: it has no facet")
    end = HEADER_BYTES + FACET.itemsize * claimed
    if held < claimed or (held > claimed and not is_note(data[end:])):
        problem = "cut short" if held < claimed else "too long"
        raise InputError(f"it is {problem} for the {claimed:,} faces that its header claims")
    vertices = np.frombuffer(data, FACET, claimed, HEADER_BYTES)["corners"].reshape(-1, 3)
    return Polygons.of_triangles(vertices, np.arange(len(vertices)))


def _parse_text(data: bytes, start: int) -> Polygons:
    vertices, sizes, end, bad = _scan(np.frombuffer(data, np.uint8))
    if bad >= 0:
        raise bad_line(data, bad, "is cut short, or holds a bad number or too few vertices")
    if not ENDING.match(data, end) or FACET_START.search(data, end):
        raise InputError("it is cut short: its last facet is not followed by 'endsolid'")
    if data.find(b"\0", start, end) >= 0:
        raise InputError("it has zero bytes among its facets")
    return Polygons(vertices, np.arange(len(vertices)), sizes)


@compiled
def _scan(text: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """The runs of vertices that follow 'loop', where the last ends, and the first fault or -1."""
    words, _ = count_words_and_lines(text)
    vertices, sizes = np.empty((words // 4 + 1, 3)), np.empty(words // 12 + 1, np.int64)
    count = faces = end = at = 0
    while at < len(text):
        word, at = at, _next_word(text, at)
        if _is_word(text, word, VERTEX) and _starts_two_numbers(text, at):
            return vertices, sizes, end, word
        if not _is_word(text, word, LOOP):
            continue
        first = count
        while _is_word(text, at, VERTEX):
            for axis in range(3):
                at = _next_word(text, at)
                vertices[count, axis], end = read_number(text, at)
                if end == at or byte_at(text, end) > SPACE:
                    return vertices, sizes, end, min(at, len(text) - 1)
            count, at = count + 1, _next_word(text, end)
        if 0 < count - first < 3:
            return vertices, sizes, end, end
        if count > first:
            sizes[faces] = count - first
            faces += 1
    return vertices[:count], sizes[:faces], end, -1


@inlined
def _next_word(text: np.ndarray, at: int) -> int:
    while byte_at(text, at) > SPACE:
        at += 1
    while at < len(text) and byte_at(text, at) <= SPACE:
        at += 1
    return at


@inlined
def _starts_two_numbers(text: np.ndarray, at: int) -> bool:
    """After 'vertex', these are coordinates astray and no part of the solid's name."""
    second = _next_word(text, at)
    return read_number(text, at)[1] > at and read_number(text, second)[1] > second


@inlined
def _is_word(text: np.ndarray, at: int, letters: tuple) -> bool:
    for letter in letters:
        if byte_at(text, at) | SMALL_LETTER != letter:
            return False
        at += 1
    return bool(byte_at(text, at) <= SPACE)
