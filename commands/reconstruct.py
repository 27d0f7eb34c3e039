"""`lightning reconstruct`"""

import zlib
from pathlib import Path

from .. import inference
from ..geometry import UpAxis
from ..inference.reconstruction import Reconstruction, ShapeFormat, Surface
from ..inference.viewer import show_mesh
from ..pictures.finding import pixels
from ..pictures.masks import pair_masks
from ..pictures.reading import PICTURE_SUFFIXES
from ..support.errors import InputError
from ..support.files import replacing
from ..support.memory import keep_freed_memory
from ..support.outputs import expand_inputs, keep_outcomes, output_stems, raise_for_bad_files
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
    box: str | None = None,
    point: str | None = None,
    reframe: bool = True,
    up: UpAxis = "y",
    show: bool = False,
    force: bool = False,
) -> None:
    """Turns each picture into a 3D shape, written as STEM.glb beside STEM.preview.png.

    Args:
        images: Photos or other pictures, or folders of them.
        ckpt_path: A trained 3DMGNet.
        out: The folder for the shapes.
        fuse: Take all the pictures as views of one object, and write one shape, named after the
            first as STEM-fused.
        format: A mesh format, or binvox or npy for the voxel grid.
        surface: Whether a mesh shows the voxels or a surface through their probabilities.
        threshold: The probability above which a voxel is solid.
        mask: A picture that marks the object, or a folder that holds STEM.png or STEM_mask.png
            for each image. Without it, the object is found.
        box: Picks the object within these pixels: LEFT,TOP,RIGHT,BOTTOM.
        point: Picks the object at this pixel: X,Y from the top left.
        reframe: Crop around the object. Without it, a picture is read as a data set's would be.
        up: The axis that points up in the written shapes.
        show: Open each shape in Open3D's viewer.
        force: Replace files of other content that have the outputs' names.
    """
    keep_freed_memory()
    found = expand_inputs(images, PICTURE_SUFFIXES)
    # An earlier run may have left its previews among the pictures.
    masks = pair_masks([path for path in found if not path.name.endswith(PREVIEW)] or found, mask)
    prompts = pixels(box), pixels(point)
    if (box or point) and any(masks.values()):
        notice("Where a picture has a mask, that is used and not --box or --point")
    reconstructor = inference.Reconstructor(ckpt_path, threshold)
    photos = list(masks)
    stems = {photos[0]: f"{photos[0].stem}-fused"} if fuse else output_stems(photos)
    written: list[Path] = []
    shown: dict[Path, Reconstruction] = {}

    def write(photo: Path, shape: Reconstruction) -> None:
        target = out / f"{stems[photo]}.{format}"
        shape.write(target, surface, up, force)
        with replacing(out / f"{stems[photo]}{PREVIEW}", force) as partial:
            shape.preview().save(partial, compress_type=zlib.Z_RLE)
        written.append(target)
        if show:
            shown[target] = shape

    try:
        if fuse:
            write(photos[0], reconstructor.fuse(photos, list(masks.values()), reframe, *prompts))
        else:
            outcomes = reconstructor.each(masks, write, reframe, *prompts)
            problems = keep_outcomes(photos, outcomes, lambda *_: None, "Reconstructing")
            raise_for_bad_files(problems, len(photos))
    finally:
        if written:
            notice(
                f"Shapes and previews written to {out}: {len(written)}, such as {min(written).name}"
            )
    try:
        for target, shape in sorted(shown.items()):
            show_mesh(shape.mesh(surface), target.name)
    except InputError as error:
        notice(str(error))
