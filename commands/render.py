"""`lightning render`"""

from pathlib import Path

import numpy as np
from PIL import Image

from .. import geometry
from ..geometry import MESH_SUFFIXES, UpAxis
from ..geometry.scene import check_size
from ..support.files import replacing
from ..support.outputs import expand_inputs, for_each_file, output_stems
from ..support.progress import notice


def render(
    *meshes: Path,
    out: Path,
    rig: str = "ring12",
    size: int = 224,
    up: UpAxis | None = None,
    seed: int = 0,
    force: bool = False,
) -> None:
    """Draws views of meshes as STEM_01.png, STEM_02.png, ..., on a transparent background.

    Args:
        meshes: Mesh files, or folders of them.
        out: The folder for the pictures.
        rig: The cameras: ringN, isocube24 (or 6, 54, 96, ...), dodeca20 or randomN.
        size: The side of a picture in pixels.
        up: The axis that points up in the files. By default it is the format's own in glTF, FBX and
            3MF, and z in other formats. ShapeNet's OBJ files need y.
        seed: Chooses the cameras of a random rig.
        force: Replace files in `out` that have other content.
    """
    cameras = geometry.cameras(rig, seed)
    check_size(size)
    files = expand_inputs(meshes, MESH_SUFFIXES)
    stems = output_stems(files)
    digits = max(2, len(str(len(cameras))))

    def write_views(path: Path) -> None:
        views = geometry.render(geometry.read_mesh(path, up, "z"), cameras, size)
        for number, grey in enumerate(views, start=1):
            alpha = (grey > 0) * np.uint8(255)
            with replacing(out / f"{stems[path]}_{number:0{digits}}.png", force) as partial:
                Image.fromarray(np.dstack([grey, alpha])).save(partial)

    for_each_file(files, write_views, "Rendering")
    notice(f"Pictures written to {out}: {len(files) * len(cameras)}")
