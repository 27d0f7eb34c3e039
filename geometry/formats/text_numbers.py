"""Reads the numbers of text mesh files, in compiled code that releases the GIL."""

import re
from typing import NamedTuple

import numpy as np

from ...support.errors import InputError
from ..compiled import compiled, inlined

LINE_FEED, RETURN, TAB, SPACE, HASH, PLUS, MINUS, POINT, COMMA, ZERO, NINE = b"\n\r\t #+-.,09"
SMALL_E, CAPITAL_E = b"eE"
NAN, INF = tuple(b"nan"), tuple(b"inf")
SMALL_LETTER = 0x20
POWERS_OF_TEN = 10.0 ** np.arange(309)
LONGEST_QUOTE = 60
CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# What ends a string in C, and a text file in DOS.
TERMINATORS = b"\0\x1a"


class Rows(NamedTuple):
    """The lines that hold numbers: row i is `values[starts[i] : starts[i + 1]]`.

    Attributes:
        fault: Names the word that is no number and ended the rows, if any. It is to be raised
            where rows are missing. After the last face, that word starts a tool's notes.
    """

    values: np.ndarray
    starts: np.ndarray
    fault: InputError | None


def read_rows(data: bytes, start: int) -> Rows:
    """The numbers from `start` on, without blank lines and # comments."""
    data = data.rstrip(TERMINATORS)
    values, starts, stop = _scan_rows(np.frombuffer(data, np.uint8), start)
    complaint = "holds something that is not a number"
    return Rows(values, starts, bad_line(data, stop, complaint) if stop < len(data) else None)


def starts_with_face(values: np.ndarray, vertex_count: int) -> bool:
    """Whether numbers after the last face are one that the header forgot, and not a note."""
    if not len(values) or not 3 <= values[0] < len(values) or values[0] % 1:
        return False
    corners = values[1 : 1 + int(values[0])]
    return bool(((corners >= 0) & (corners < vertex_count) & (corners % 1 == 0)).all())


def is_note(rest: bytes) -> bool:
    """Whether what follows a binary file's last face is text or padding, and not more faces."""
    return not CONTROL_BYTE.search(rest.strip(b"\0 \r\n"))


def bad_line(data: bytes, position: int, complaint: str) -> InputError:
    start = max(data.rfind(b"\n", 0, position), data.rfind(b"\r", 0, position)) + 1
    number = (data.count(b"\n", 0, start) or data.count(b"\r", 0, start)) + 1
    quote = (data[start : start + LONGEST_QUOTE] + b"\n").splitlines()[0]
    return InputError(f"line {number} ({quote.decode(errors='replace')!r}) {complaint}")


@compiled
def gather(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The runs `values[start : start + length]`, end to end."""
    gathered = np.empty(lengths.sum(), values.dtype)
    count = 0
    for run in range(len(starts)):
        for i in range(lengths[run]):
            gathered[count] = values[starts[run] + i]
            count += 1
    return gathered


@compiled
def _scan_rows(text: np.ndarray, at: int) -> tuple[np.ndarray, np.ndarray, int]:
    words, lines = count_words_and_lines(text)
    values, starts = np.empty(words), np.zeros(min(words, lines) + 1, np.int64)
    count = rows = 0
    while at < len(text):
        byte = byte_at(text, at)
        if is_blank(byte):
            at += 1
        elif ends_line(byte):
            at = line_end(text, at) + 1
            rows += count > starts[rows]
            starts[rows] = count
        else:
            value, end = read_number(text, at)
            if end == at or not ends_word(byte_at(text, end)):
                break
            values[count] = value
            count += 1
            at = end
    rows += count > starts[rows]
    starts[rows] = count
    return values[:count], starts[: rows + 1], at


@compiled
def count_words_and_lines(text: np.ndarray) -> tuple[int, int]:
    """Upper bounds on both, so that memory follows a file's content and never its claims."""
    words = lines = 1
    for i in range(len(text) - 1):
        words += (text[i] <= SPACE) & (text[i + 1] > SPACE)
        lines += ((text[i] == LINE_FEED) | (text[i] == RETURN)) & (text[i + 1] != LINE_FEED)
    return words, lines


@inlined
def byte_at(text: np.ndarray, at: int) -> np.uint8:
    """Past its end, a text reads as line feeds."""
    return text[np.uint64(at)] if at < len(text) else np.uint8(LINE_FEED)


@inlined
def is_blank(byte: np.uint8) -> bool:
    return (byte == SPACE) | (byte == TAB)


@inlined
def ends_line(byte: np.uint8) -> bool:
    return (byte == LINE_FEED) | (byte == RETURN) | (byte == HASH)


@inlined
def ends_word(byte: np.uint8) -> bool:
    return is_blank(byte) | ends_line(byte)


@inlined
def line_end(text: np.ndarray, at: int) -> int:
    while byte_at(text, at) != LINE_FEED and byte_at(text, at) != RETURN:
        at += 1
    return at


@inlined
def read_number(text: np.ndarray, start: int) -> tuple[float, int]:
    """The number at `start` and the position after it, or `start` where there is none.

    Its decimal mark is a point or, from exporters that follow the user's locale, a comma.
    """
    sign, first = _read_sign(text, start)
    digits, exponent, at = _read_digits(text, first, 0)
    length = at - first
    if byte_at(text, at) == POINT or byte_at(text, at) == COMMA:
        digits, dropped, end = _read_digits(text, at + 1, digits)
        exponent -= end - at - 1 - dropped
        length += end - at - 1
        at = end
    if length == 0:
        return np.nan, first + 3 if _is_nan_or_inf(text, first) else start
    if byte_at(text, at) == SMALL_E or byte_at(text, at) == CAPITAL_E:
        power_sign, first = _read_sign(text, at + 1)
        power, _, at = _read_digits(text, first, 0)
        if at == first:
            return 0.0, start
        exponent += power_sign * power
    scale = POWERS_OF_TEN[min(abs(exponent), len(POWERS_OF_TEN) - 1)]
    return sign * (digits / scale if exponent < 0 else digits * scale), at


@inlined
def _is_nan_or_inf(text: np.ndarray, at: int) -> bool:
    """Exporters write these as the normals of degenerate faces, where they do no harm."""
    a, b, c = byte_at(text, at), byte_at(text, at + 1), byte_at(text, at + 2)
    word = (a | SMALL_LETTER, b | SMALL_LETTER, c | SMALL_LETTER)
    return (word == NAN) | (word == INF)


@inlined
def _read_sign(text: np.ndarray, at: int) -> tuple[int, int]:
    byte = byte_at(text, at)
    return 1 - 2 * (byte == MINUS), at + ((byte == MINUS) | (byte == PLUS))


@inlined
def _read_digits(text: np.ndarray, at: int, number: int) -> tuple[int, int, int]:
    """Appends digits to `number`. Also gives how many did not fit, and the position after them."""
    dropped = 0
    while ZERO <= byte_at(text, at) <= NINE:
        if number < 10**17:
            number = 10 * number + int(byte_at(text, at) - ZERO)
        else:
            dropped += 1
        at += 1
    return number, dropped, at
