"""`lightning reconstruct`"""

from pathlib import Path

from .. import inference
from ..geometry import UpAxis
from ..inference.reconstruction import Reconstruction, ShapeFormat, Surface
from ..inference.viewer import show_mesh
from ..pictures.masks import pair_masks
from ..pictures.reading import PICTURE_SUFFIXES
from ..support.errors import InputError
from ..support.files import replacing
from ..support.outputs import expand_inputs, for_each_file, output_stems
from ..support.progress import notice

PREVIEW = ".preview.png"


def reconstruct(
    *images: Path,
    ckpt_path: Path,
    out: Path,
    fuse: bool = False,
    format: ShapeFormat = "glb",
    surface: Surface = "cubes",
    threshold: float = 0.3,
    mask: Path | None = None,
    reframe: bool = True,
    up: UpAxis = "y",
    show: bool = False,
    force: bool = False,
) -> None:
    """Turns each picture into a 3D shape, written as STEM.glb beside STEM.preview.png.

    Args:
        images: Pictures of one object each, or folders of them.
        ckpt_path: A trained 3DMGNet.
        out: The folder for the shapes.
        fuse: Take all the pictures as views of one object, and write one shape, named after the
            first as STEM-fused.
        format: A mesh format, or binvox or npy for the voxel grid.
        surface: Whether a mesh shows the voxels or a surface through their probabilities.
        threshold: The probability above which a voxel is solid.
        mask: For a background that is neither transparent nor plain: a picture that is white on
            the object, or a folder that holds STEM.png or STEM_mask.png for each image.
        reframe: Crop around the object. Without it, a picture is read as a data set's would be.
        up: The axis that points up in the written shapes.
        show: Open each shape in Open3D's viewer.
        force: Replace files of other content that have the outputs' names.
    """
    found = expand_inputs(images, PICTURE_SUFFIXES)
    # An earlier run may have left its previews among the pictures.
    masks = pair_masks([path for path in found if not path.name.endswith(PREVIEW)] or found, mask)
    reconstructor = inference.Reconstructor(ckpt_path, threshold)
    photos = list(masks)
    written: list[Path] = []
    shown: dict[Path, Reconstruction] = {}

    def write(shape: Reconstruction, stem: str) -> None:
        target = out / f"{stem}.{format}"
        shape.write(target, surface, up, force)
        with replacing(out / f"{stem}{PREVIEW}", force) as partial:
            shape.preview().save(partial)
        written.append(target)
        if show:
            shown[target] = shape

    try:
        if fuse:
            write(
                reconstructor.fuse(photos, list(masks.values()), reframe), f"{photos[0].stem}-fused"
            )
        else:
            stems = output_stems(photos)
            for_each_file(
                photos,
                lambda path: write(reconstructor(path, masks[path], reframe), stems[path]),
                "Reconstructing",
            )
    finally:
        if written:
            notice(
                f"Shapes and previews written to {out}: {len(written)}, such as {written[0].name}"
            )
    try:
        for target, shape in shown.items():
            show_mesh(shape.mesh(surface), target.name)
    except InputError as error:
        notice(str(error))
