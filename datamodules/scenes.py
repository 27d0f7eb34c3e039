"""Shapes before the cameras: in their own pose, in a fixed random one, or in a fresh one."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from ..geometry import Camera, cameras, r2n2_cameras, read_binvox_with_scale
from ..geometry.scene import Scene
from ..models.batch import DataSpec
from ..support.errors import InputError
from .records import Shape
from .solids import mesh_of, own_grid

Shot = tuple[Scene, tuple[Camera, ...]]


def rendered_shot(shape: Shape, spec: DataSpec, seed: int, random_pose: bool) -> Shot:
    """The shape and the rig. `seed` chooses random cameras and the pose."""
    if shape.grid:
        scene = Scene.of_grid(own_grid(shape.grid))
    else:
        scene = Scene.of_mesh(mesh_of(shape, spec.up))
    if random_pose:
        scene = scene.turned(np.random.default_rng([seed, 1]))
    return scene, cameras(spec.rig, seed)


def views_in_new_pose(
    spec: DataSpec, shape: Shape, seed: int, chosen: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    scene, rig = rendered_shot(shape, spec, seed, True)
    rig = tuple(rig[view] for view in chosen)
    return scene.views(rig, spec.view_size)[:, None], scene.projections(rig)


def r2n2_camera_file(shape: Shape) -> Path:
    return Path(shape.pictures[0]).with_name("rendering_metadata.txt")


def r2n2_shot(shape: Shape) -> Shot:
    """The shape's grid, as the cameras of its 3D-R2N2 renderings saw it."""
    path = r2n2_camera_file(shape)
    remedy = "Unpack ShapeNetRendering again, or use a config without model.lift."
    try:
        rows = filter(None, map(str.split, path.read_text("utf-8-sig").splitlines()))
        rig = r2n2_cameras([float(word) for word in row] for row in rows)
        # The pictures are named after their rows.
        rig = tuple(rig[int(Path(picture).stem)] for picture in shape.pictures)
    except (ValueError, IndexError, InputError) as error:
        raise InputError(f"{path}: it lacks a camera for some rendering. {remedy}") from error
    return Scene.of_grid(*read_binvox_with_scale(cast(str, shape.grid))), rig
