"""The grey of each face, lit on whichever side the camera sees."""

import math

import numpy as np

from .compiled import compiled
from .mesh import area_vector

AMBIENT = 118.0
# Grey levels along the camera's axes. The light is up and to the left, where it tells a box's
# three visible sides apart in every named rig.
LIGHT = (-45.0, 55.0, 80.0)
# Planes further out are brighter, which sets a recess off from the parallel surface around it.
OUTWARD_GAIN = 25.0


@compiled
def face_planes(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """[4, M]: each face's unit normal, and its plane's offset along that from the origin."""
    planes = np.empty((4, len(faces)), np.float32)
    for face in range(len(faces)):
        a = faces[face, 0]
        x, y, z = area_vector(vertices, a, faces[face, 1], faces[face, 2])
        scale = 1 / max(math.sqrt(x * x + y * y + z * z), 1e-300)
        planes[0, face], planes[1, face], planes[2, face] = x * scale, y * scale, z * scale
        planes[3, face] = (x * vertices[a, 0] + y * vertices[a, 1] + z * vertices[a, 2]) * scale
    return planes


@compiled
def face_greys(planes: np.ndarray, axes: np.ndarray, distance: float, closed: bool) -> np.ndarray:
    """[M] greys from 1 to 255; 0 for the faces that point away on a `closed` surface.

    A grey depends only on the face's plane, so faces that overlap in one plane cannot speckle.
    """
    light = np.empty(3, np.float32)
    eye = np.empty(3, np.float32)
    for k in range(3):
        light[k] = LIGHT[0] * axes[0, k] + LIGHT[1] * axes[1, k] + LIGHT[2] * axes[2, k]
        eye[k] = distance * axes[2, k]
    (light_x, light_y, light_z), (eye_x, eye_y, eye_z) = light, eye
    greys = np.empty(planes.shape[1], np.uint8)
    for face in range(len(greys)):
        x, y, z, offset = planes[0, face], planes[1, face], planes[2, face], planes[3, face]
        front = x * eye_x + y * eye_y + z * eye_z > offset
        lit = x * light_x + y * light_y + z * light_z + np.float32(OUTWARD_GAIN) * offset
        grey = int(np.float32(AMBIENT + 0.5) + (lit if front else -lit))
        greys[face] = min(max(grey, 1), 255) if front | (not closed) else 0
    return greys
