"""A reconstructed shape as a grid, a mesh, a file or a picture."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from PIL import Image

from ..geometry import Camera, Mesh, UpAxis, grid_to_mesh, write_binvox, write_mesh
from ..geometry.closed_surface import cube_surface, smooth_surface
from ..geometry.scene import Scene
from ..support.errors import unknown_choice
from ..support.files import replacing

ShapeFormat = Literal["glb", "obj", "ply", "stl", "off", "binvox", "npy"]
Surface = Literal["cubes", "smooth"]

PREVIEW_TILE = 256
PREVIEW_CAMERAS = tuple(Camera(azimuth, 25) for azimuth in (50, 140, 290))
# From black through light blue, at the grey of a well-lit face, to white.
PREVIEW_PALETTE = bytes(
    round(np.interp(grey, (0, 210, 255), (0, level, 255)))
    for grey in range(256)
    for level in (170, 190, 215)
)


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """What a model made of one picture, or of several of one object.

    Attributes:
        image: [1 or 3, S, S] float32 in [0, 1], the picture as the model saw it. Several
            are tiled.
        probabilities: [X, Y, Z] float32, with y up.
        threshold: The probability above which a voxel is solid.
        taken: [T, T, 3] uint8, the whole picture with the object outlined. Several are tiled.
    """

    image: np.ndarray
    probabilities: np.ndarray
    threshold: float
    taken: np.ndarray | None = None

    def grid(self, up: UpAxis = "y") -> np.ndarray:
        """bool [X, Y, Z]."""
        return self._turned(up) > self.threshold

    def mesh(self, surface: Surface = "cubes", up: UpAxis = "y") -> Mesh:
        """A closed surface that faces outwards. The grid is the unit cube around the origin."""
        if surface not in get_args(Surface):
            raise unknown_choice("surface", surface, get_args(Surface))
        if surface == "smooth":
            return smooth_surface(self._turned(up), self.threshold)
        return cube_surface(self.grid(up))

    def write(
        self, path: str | Path, surface: Surface = "cubes", up: UpAxis = "y", overwrite: bool = True
    ) -> None:
        """Writes the mesh or, as .binvox or .npy, the grid. `overwrite` is as in `replacing`."""
        path = Path(path)
        kind = path.suffix.lower().removeprefix(".")
        if kind not in get_args(ShapeFormat):
            raise unknown_choice("format", kind, get_args(ShapeFormat))
        if kind == "binvox":
            write_binvox(self.grid(up), path, overwrite=overwrite)
        elif kind == "npy":
            with replacing(path, overwrite) as partial, partial.open("wb") as file:
                np.save(file, np.ascontiguousarray(self.grid(up)))
        else:
            write_mesh(self.mesh(surface, up), path, overwrite=overwrite)

    def preview(self) -> Image.Image:
        """What was taken from the picture, the model's input, and the voxels from three sides."""
        seen = np.rint(255 * self.image).astype(np.uint8).transpose(1, 2, 0).squeeze()
        inputs = [seen] if self.taken is None else [self.taken, seen]
        tiles = [Image.fromarray(each).resize((PREVIEW_TILE,) * 2) for each in inputs]
        scene = Scene.of_cube(grid_to_mesh(self.grid()), 1)
        for greys in scene.views(PREVIEW_CAMERAS, 2 * PREVIEW_TILE):
            # Less one, the background's 0 is white, and edges blend into it.
            tiles.append(Image.fromarray(greys - np.uint8(1)).reduce(2))
            tiles[-1].putpalette(PREVIEW_PALETTE)
        sheet = Image.new("RGB", (len(tiles) * PREVIEW_TILE, PREVIEW_TILE))
        for place, tile in enumerate(tiles):
            sheet.paste(tile.convert("RGB"), (place * PREVIEW_TILE, 0))
        return sheet

    def _turned(self, up: UpAxis) -> np.ndarray:
        if up not in get_args(UpAxis):
            raise unknown_choice("up axis", up, get_args(UpAxis))
        if up == "y":
            return self.probabilities
        return np.rot90(self.probabilities, axes=(1, "xyz".index(up)))
