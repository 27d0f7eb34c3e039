"""How training images vary."""

from dataclasses import dataclass
from typing import Literal

from ..support.errors import InputError


@dataclass
class Augmentation:
    """The strength of each random change to a training image. 0 turns one off.

    Args:
        crop: How far the frame's size and place move, as a share of its side.
        background: How far the background's colour moves, as a share of the range.
        colour: How far brightness, contrast and saturation move, as a share of their value.
        roll: How far the image turns in its plane, either way, in degrees.
        reframe: The share of images that are framed around the object, as a photo would be, where
            `data.crop` is set.
        mirror: Mirrors half of the shapes: their images, and their grids along this axis.
            It runs from the shapes' left to their right: z in ShapeNet, x in ModelNet.
            auto mirrors only the data sets that are known to allow it, and never your own.
    """

    crop: float = 0.1
    background: float = 0.1
    colour: float = 0.2
    roll: float = 0.0
    reframe: float = 0.0
    mirror: Literal["x", "z", "auto"] | None = None

    def __post_init__(self) -> None:
        limits = {"crop": 0.5, "background": 1, "colour": 1, "roll": 180, "reframe": 1}
        for name, most in limits.items():
            if not 0 <= getattr(self, name) <= most:
                raise InputError(f"augment.{name} is {getattr(self, name)}; use 0 to {most}.")
