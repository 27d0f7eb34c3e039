"""Quarter turns between conventions for the axes."""

import itertools
from functools import cache
from typing import Literal, get_args

import numpy as np

from ..support.errors import unknown_choice

UpAxis = Literal["x", "y", "z"]


def turned_y_up(vertices: np.ndarray, up: UpAxis) -> np.ndarray:
    """Rotates [N, 3] points by the quarter turn that takes the `up` axis to y."""
    if up not in get_args(UpAxis):
        raise unknown_choice("up axis", up, get_args(UpAxis))
    if up == "y":
        return vertices
    x, y, z = vertices.T
    return np.stack((x, z, -y) if up == "z" else (-y, x, z), axis=1)


@cache
def axis_turns() -> np.ndarray:
    """[48, 3, 3]: every way to lay the axes on the axes, mirrorings too. The identity is first."""
    return np.array(
        [
            np.eye(3)[list(order)] * signs
            for order in itertools.permutations(range(3))
            for signs in itertools.product((1, -1), repeat=3)
        ]
    )
