"""Cameras, and the named sets of them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..support.errors import InputError, unknown_choice

FIELD_OF_VIEW = 30.0
# From here the bounding sphere spans 98% of the view.
DISTANCE = math.hypot(1, 1 / (0.98 * math.tan(math.radians(FIELD_OF_VIEW / 2))))
RING_ELEVATION = 30.0
R2N2_FIELD_OF_VIEW = 49.1
R2N2_FULL_DISTANCE = 1.75
MAX_VIEWS = 1000


@dataclass(frozen=True)
class Camera:
    """Looks at the origin from distance * (cos el cos az, sin el, cos el sin az), with y up.

    Attributes:
        azimuth: Degrees from +x towards +z.
        elevation: Degrees above the horizon.
        distance: In `unit`s.
        field_of_view: Degrees across the square image.
        unit: The radius of the shape's bounding sphere, or the diagonal of its bounding box,
            which is 1 in ShapeNetCore.
    """

    azimuth: float
    elevation: float
    distance: float = DISTANCE
    field_of_view: float = FIELD_OF_VIEW
    unit: Literal["radius", "diagonal"] = "radius"

    def __post_init__(self) -> None:
        aimed = math.isfinite(self.azimuth + self.elevation)
        if not (aimed and 0 < self.distance < 1e6 and 1e-4 < self.field_of_view < 180):
            raise InputError(
                f"{self} needs finite angles, a positive distance and a field of view below 180."
            )

    def axes(self) -> np.ndarray:
        """[3, 3] unit rows: right in the image, up in the image, and towards the camera."""
        azimuth, elevation = math.radians(self.azimuth), math.radians(self.elevation)
        x, z = math.cos(azimuth), math.sin(azimuth)
        level, rise = math.cos(elevation), math.sin(elevation)
        return np.array([[z, 0, -x], [-rise * x, level, -rise * z], [level * x, rise, level * z]])


Rig = str | Camera | Sequence[Camera]


def cameras(rig: Rig, seed: int = 0) -> tuple[Camera, ...]:
    """The cameras of ringN, isocubeM (M = 6 N^2), dodeca20 or randomN, which alone uses `seed`."""
    if not isinstance(rig, str):
        return (rig,) if isinstance(rig, Camera) else tuple(rig)
    if rig == "dodeca20":
        return _dodecahedron()
    named = re.fullmatch(r"(ring|isocube|random)([1-9][0-9]{0,8})", rig)
    if not named:
        raise unknown_choice("rig", rig, ["ring12", "isocube24", "dodeca20", "random24"])
    kind, count = named[1], int(named[2])
    if count > MAX_VIEWS:
        raise InputError(f"The rig '{rig}' has too many views. The limit is {MAX_VIEWS}.")
    if kind == "ring":
        return tuple(Camera(360 * i / count, RING_ELEVATION) for i in range(count))
    if kind == "random":
        low, high = (0, 25, 0, 0.65), (360, 30, 0, 0.95)
        return r2n2_cameras(np.random.default_rng(seed).uniform(low, high, (count, 4)))
    cells = round(math.sqrt(count / 6))
    if count != 6 * cells**2:
        raise InputError(
            f"Unknown rig '{rig}': an Isocube has 6 N^2 views (6, 24, 54, 96, ...). "
            f"Did you mean 'isocube{6 * max(cells, 1) ** 2}'?"
        )
    return _isocube(cells)


def r2n2_cameras(rows: Iterable[Sequence[float]]) -> tuple[Camera, ...]:
    """The cameras of the rows of a rendering_metadata.txt: azimuth, elevation, 0, distance, ..."""
    return tuple(
        Camera(row[0], row[1], R2N2_FULL_DISTANCE * row[3], R2N2_FIELD_OF_VIEW, "diagonal")
        for row in rows
    )


def isocube_band(u: float, v: float) -> tuple[float, float]:
    """(azimuth, elevation) of a point in [-1, 1]^2 of a cube's side. The map keeps areas."""
    return 45 * (u + 1), math.degrees(math.asin(2 * v / 3))


def isocube_cap(u: float, v: float) -> tuple[float, float]:
    """As `isocube_band`, for the cube's top. Concentric squares become circles of latitude."""
    radius = max(abs(u), abs(v))
    if radius == 0:
        return 0.0, 90.0
    azimuth = 45 * v / u + 180 * (u < 0) if abs(u) > abs(v) else 90 - 45 * u / v + 180 * (v < 0)
    return azimuth % 360, math.degrees(math.asin(1 - radius**2 / 3))


def _isocube(cells: int) -> tuple[Camera, ...]:
    """A camera at the centre of each of the cells x cells parts of a cube's six faces."""
    centres = [(2 * i + 1 - cells) / cells for i in range(cells)]
    side = [isocube_band(u, v) for u in centres for v in centres]
    top = [isocube_cap(u, v) for u in centres for v in centres]
    band = [(azimuth + 90 * turn, elevation) for azimuth, elevation in side for turn in range(4)]
    return _from_top_down(band + top + [(azimuth, -elevation) for azimuth, elevation in top])


def _dodecahedron() -> tuple[Camera, ...]:
    golden = (1 + math.sqrt(5)) / 2
    signs = (-1, 1)
    corners: list[Sequence[float]] = [(x, y, z) for x in signs for y in signs for z in signs]
    for a, b in [(a / golden, b * golden) for a in signs for b in signs]:
        corners += [(0, a, b), (a, b, 0), (b, 0, a)]
    return _from_top_down(
        (math.degrees(math.atan2(z, x)) % 360, math.degrees(math.asin(y / math.sqrt(3))))
        for x, y, z in corners
    )


def _from_top_down(angles: Iterable[tuple[float, float]]) -> tuple[Camera, ...]:
    return tuple(Camera(*pair) for pair in sorted(angles, key=lambda pair: (-pair[1], pair[0])))
