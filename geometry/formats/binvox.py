"""The binvox format: a text header, then (value, run length) byte pairs in [x][z][y] order."""

import math
import re
from pathlib import Path

import numpy as np

from ...support.errors import InputError
from ...support.files import replacing
from ..grid_surface import MAX_RESOLUTION, checked_grid

HEADER = re.compile(rb"#binvox 1\r?\n(.{0,1000}?\n)data\r?\n", re.DOTALL)
DIMENSIONS = re.compile(rb"^dim +(\d+) +\1 +\1 *\r?$", re.MULTILINE)
SCALE = re.compile(rb"^scale +(\d*\.?\d+(?:[eE][-+]?\d+)?) *\r?$", re.MULTILINE)
HAS_SCALE = re.compile(rb"^scale", re.MULTILINE)
LONGEST_RUN = 255


def read_binvox(path: Path | str) -> np.ndarray:
    """The bool [x, y, z] grid of a binvox file."""
    return read_binvox_with_scale(path)[0]


def read_binvox_with_scale(path: Path | str) -> tuple[np.ndarray, float]:
    """The bool [x, y, z] grid of a binvox file, and the side of its cube."""
    try:
        return _parse(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}. Make or download the grid again.") from error


def write_binvox(grid: np.ndarray, path: Path | str, overwrite: bool = True) -> None:
    """Writes a bool [x, y, z] grid as the unit cube around the origin."""
    voxels = checked_grid(grid).transpose(0, 2, 1).ravel()
    changes = np.flatnonzero(voxels[1:] != voxels[:-1]) + 1
    starts = np.union1d(changes, np.arange(0, len(voxels), LONGEST_RUN))
    pairs = np.stack([voxels[starts], np.diff(starts, append=len(voxels))], axis=1)
    side = len(grid)
    header = f"#binvox 1\ndim {side} {side} {side}\ntranslate -0.5 -0.5 -0.5\nscale 1\ndata\n"
    with replacing(Path(path), overwrite) as partial:
        partial.write_bytes(header.encode() + pairs.astype(np.uint8).tobytes())


def _parse(data: bytes) -> tuple[np.ndarray, float]:
    header = HEADER.match(data)
    if not header:
        raise InputError("it has no whole binvox header" if data else "it is empty")
    dimensions, scale = DIMENSIONS.search(header[1]), SCALE.search(header[1])
    if not dimensions or not 0 < (side := int(dimensions[1])) <= MAX_RESOLUTION:
        raise InputError(f"its 'dim' is not a cube of 1 to {MAX_RESOLUTION} voxels a side")
    # A grid without a scale is the unit cube, as `write_binvox` writes it.
    cube_side = float(scale[1]) if scale else math.nan if HAS_SCALE.search(header[1]) else 1.0
    if not 0 < cube_side < math.inf:
        raise InputError("its 'scale' is not a positive number")

    body = np.frombuffer(data, np.uint8, offset=header.end())
    values, runs = body[:-1:2], body[1::2]
    if (total := int(runs.sum())) != side**3:
        problem = "cut short" if total < side**3 else "too long"
        raise InputError(f"it is {problem}: it holds {total:,} voxels, not {side}^3")
    if values.max() > 1:
        raise InputError(f"it holds the voxel value {values.max()}, where only 0 and 1 belong")
    grid = np.repeat(values.astype(bool), runs).reshape(side, side, side).transpose(0, 2, 1)
    return np.ascontiguousarray(grid), cube_side
