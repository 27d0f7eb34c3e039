"""Joins the placed parts of a scene into one mesh."""

import numpy as np

from ...support.errors import InputError
from ..axes import UpAxis
from ..mesh import check_face_count, check_indices
from ..polygons import Polygons


class Assembly:
    def __init__(self) -> None:
        self._vertices = [np.empty((0, 3))]
        self._faces = [np.empty((0, 3), np.int64)]
        self._vertex_count = self._face_count = 0

    def add(self, points: np.ndarray, faces: np.ndarray, placements: np.ndarray) -> None:
        """Adds [N, 3] points and [M, 3] faces once for each of the [K, 4, 4] placements."""
        if points.shape[1:] != (3,):
            raise InputError("it has a part that is not in three dimensions")
        check_indices(faces, len(points))
        self._face_count += len(faces) * len(placements)
        check_face_count(self._face_count)
        if len(points) > faces.size:  # Many small parts may share one long list of points.
            points, faces = points[faces.ravel()], np.arange(faces.size).reshape(-1, 3)
        placed = points @ placements[:, :3, :3].mT + placements[:, None, :3, 3]
        firsts = self._vertex_count + len(points) * np.arange(len(placements))
        self._vertices.append(placed.reshape(-1, 3))
        self._faces.append((faces + firsts[:, None, None]).reshape(-1, 3))
        self._vertex_count += len(points) * len(placements)

    def polygons(self, up: UpAxis) -> Polygons:
        return Polygons.of_triangles(np.vstack(self._vertices), np.vstack(self._faces), up)
