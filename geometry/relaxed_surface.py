"""A grid's surface without its steps: a guess at the shape from which the grid was made."""

import math

import numpy as np

from .compiled import compiled
from .grid_surface import grid_to_mesh
from .mesh import Mesh, area_vector, centred, scaling
from .scene import Scene

ROUNDS = 5
# In voxels. Below a half, so that a bar of one voxel keeps some thickness.
FARTHEST_MOVE = 0.42


def relaxed_scene(grid: np.ndarray, inset: float) -> Scene:
    """As `Scene.of_grid`, with the surface smoothed and moved inwards by `inset` voxels.

    A grid holds every voxel that its shape touches, so it is thicker than the shape.
    """
    cubes, voxel = grid_to_mesh(grid), 1 / len(grid)
    smooth = _relaxed(cubes.vertices, cubes.faces, inset * voxel, FARTHEST_MOVE * voxel)
    vertices, faces, sides, placement = centred(Mesh(smooth, cubes.faces))
    return Scene(vertices, faces, math.hypot(*sides), True, placement @ scaling(0.5))


@compiled
def _relaxed(start: np.ndarray, faces: np.ndarray, inset: float, reach: float) -> np.ndarray:
    """Each round moves a vertex to the mean of its squares, within `reach` of where it started."""
    squares, outward = np.zeros(len(start)), np.zeros_like(start)
    for face in range(0, len(faces), 2):
        a, b, c, d = faces[face, 0], faces[face, 1], faces[face, 2], faces[face + 1, 2]
        normal = area_vector(start, a, b, c)
        for corner in (a, b, c, d):
            squares[corner] += 1
            for k in range(3):
                outward[corner, k] += np.sign(normal[k])
    vertices = start.copy()
    for done in range(1, ROUNDS + 1):
        sums = np.zeros_like(start)
        for face in range(0, len(faces), 2):
            a, b, c, d = faces[face, 0], faces[face, 1], faces[face, 2], faces[face + 1, 2]
            for k in range(3):
                centre = (vertices[a, k] + vertices[b, k] + vertices[c, k] + vertices[d, k]) / 4
                for corner in (a, b, c, d):
                    sums[corner, k] += centre
        for i in range(len(start)):
            for k in range(3):
                move = (sums[i, k] - inset * outward[i, k] * (done == ROUNDS)) / squares[i]
                vertices[i, k] = min(max(move, start[i, k] - reach), start[i, k] + reach)
    return vertices
