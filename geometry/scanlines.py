"""Cuts projected triangles into rows of pixels.

A large mesh has about three rows to a face, and a loop over so few is mostly mispredicted. So each
step is one flat loop over the faces, rows or spans of a block of faces.
"""

import numpy as np

from .compiled import compiled, inlined
from .spans import LANES, fill_span

# In square pixels. The depth across a thinner face is rounding noise.
LEAST_AREA = 1e-8
STEEPEST = 2.0**30
# So many faces stay in the first-level cache.
BLOCK = 128
# Most faces have no more rows than this, which are found for all faces side by side.
FEW_ROWS = 4
# Where each quantity starts in a block's flat arrays. Fixed offsets let the loops be vectorised.
# Corner A is the highest on the screen, and C the lowest. AB, AC and BC are columns per row.
AX, AY, BX, BY, AB, AC, BC, PER_COLUMN, PER_ROW, AT_ORIGIN, REALS = range(0, 11 * BLOCK, BLOCK)
TOP, HEIGHT, STEP, GREY, INTEGERS = range(0, 5 * BLOCK, BLOCK)


@compiled
def fill_triangles(
    buffer: np.ndarray,
    size: int,
    points: np.ndarray,
    faces: np.ndarray,
    greys: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Draws the `chosen` of [3 M] faces, whose [3 N] points are column, row and nearness."""
    corners, reals, integers = np.empty(9 * BLOCK), np.empty(REALS), np.empty(INTEGERS, np.int32)
    spans = np.empty(BLOCK * max(size, FEW_ROWS), np.int64)
    for first in range(0, len(chosen), BLOCK):
        block = chosen[first : first + BLOCK]
        for i in range(len(block)):
            integers[GREY + i] = greys[block[i]]
            for corner in range(3):
                vertex = np.uint32(faces[3 * block[i] + corner])
                for axis in range(3):
                    corners[(3 * corner + axis) * BLOCK + i] = points[3 * vertex + axis]
        _set_up(corners, len(block), size, reals, integers)
        span_count = _find_spans(reals, integers, len(block), size, spans)
        _fill_spans(reals, integers, spans[:span_count], size, buffer)


@inlined
def next_pixel(position: float, size: int) -> np.int64:
    """The first pixel centre from `position` on, held to 0..size so that writes stay in bounds."""
    position = position if position > 0 else 0.0
    return np.int64(np.ceil(position if position < size else float(size)))


@inlined
def _set_up(
    corners: np.ndarray, count: int, size: int, reals: np.ndarray, integers: np.ndarray
) -> None:
    for i in range(count):
        a = corners[i], corners[BLOCK + i], corners[2 * BLOCK + i]
        b = corners[3 * BLOCK + i], corners[4 * BLOCK + i], corners[5 * BLOCK + i]
        c = corners[6 * BLOCK + i], corners[7 * BLOCK + i], corners[8 * BLOCK + i]
        a, b = _upper_first(a, b)
        b, (cx, cy, cz) = _upper_first(b, c)
        (ax, ay, az), (bx, by, bz) = _upper_first(a, b)
        ux, uy, uz, vx, vy, vz = bx - ax, by - ay, bz - az, cx - ax, cy - ay, cz - az
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        per_column, per_row = -nx / nz, -ny / nz
        # Each edge is followed from its upper end, so that two faces agree exactly on a shared one.
        reals[AX + i], reals[AY + i], reals[BX + i], reals[BY + i] = ax, ay, bx, by
        reals[AB + i], reals[AC + i], reals[BC + i] = ux / uy, vx / vy, (cx - bx) / (cy - by)
        reals[PER_COLUMN + i], reals[PER_ROW + i] = per_column, per_row
        reals[AT_ORIGIN + i] = az - per_column * ax - per_row * ay
        integers[TOP + i] = top = next_pixel(ay, size)
        integers[HEIGHT + i] = 0 if abs(nz) < LEAST_AREA else next_pixel(cy, size) - top
        integers[STEP + i] = np.int32(min(max(per_column, -STEEPEST), STEEPEST))


@inlined
def _upper_first(a: tuple, b: tuple) -> tuple[tuple, tuple]:
    swap = a[1] > b[1]
    return (
        (b[0] if swap else a[0], b[1] if swap else a[1], b[2] if swap else a[2]),
        (a[0] if swap else b[0], a[1] if swap else b[1], a[2] if swap else b[2]),
    )


@inlined
def _find_spans(
    reals: np.ndarray, integers: np.ndarray, count: int, size: int, spans: np.ndarray
) -> np.int64:
    """Lists the rows that cover a pixel, as `_span` packs them, and counts them."""
    for k in range(FEW_ROWS):
        for i in range(count):
            spans[np.uint64(k * count + i)] = _span(reals, integers, i, k, size)
    listed = FEW_ROWS * count
    for i in range(count):
        more = integers[HEIGHT + i] - FEW_ROWS
        if more > 0:
            for k in range(more):
                spans[np.uint64(listed + k)] = _span(reals, integers, i, FEW_ROWS + k, size)
            listed += more
    total = np.uint64(0)
    for k in range(listed):
        spans[total] = span = spans[k]
        total += np.uint64(span & 0xFFFF != 0)
    return np.int64(total)


@inlined
def _span(reals: np.ndarray, integers: np.ndarray, i: int, k: int, size: int) -> np.int64:
    """Row k of face i as 16 bits each of face, row, column and length, or 0 below the face."""
    row = integers[TOP + i] + k
    ax, ay, bx, by = reals[AX + i], reals[AY + i], reals[BX + i], reals[BY + i]
    upper, lower = ax + (row - ay) * reals[AB + i], bx + (row - by) * reals[BC + i]
    one = next_pixel(ax + (row - ay) * reals[AC + i], size)
    other = next_pixel(upper if row < by else lower, size)
    span = i << 48 | row << 32 | min(one, other) << 16 | abs(one - other)
    return span if k < integers[HEIGHT + i] else np.int64(0)


@inlined
def _fill_spans(
    reals: np.ndarray, integers: np.ndarray, spans: np.ndarray, size: int, buffer: np.ndarray
) -> None:
    for span in spans:
        i, row = np.uint16(span >> 48), span >> 32 & 0xFFFF
        column, length = span >> 16 & 0xFFFF, span & 0xFFFF
        at_row = reals[AT_ORIGIN + i] + reals[PER_ROW + i] * row
        nearness = np.int64(at_row + reals[PER_COLUMN + i] * column)
        start, step, grey = row * size + column, integers[STEP + i], integers[GREY + i]
        fill_span(buffer, start, length, nearness, step, grey)
        while length > LANES:
            start, length, nearness = start + LANES, length - LANES, nearness + LANES * step
            fill_span(buffer, start, length, nearness, step, grey)
