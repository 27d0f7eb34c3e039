"""`lightning index`"""

from pathlib import Path

from .. import inference
from ..geometry import UpAxis
from ..support.errors import InputError
from ..support.progress import notice


def index(
    folder: Path,
    *,
    out: Path,
    ckpt_path: Path | None = None,
    backbone: str | None = None,
    weights: Path | None = None,
    up: UpAxis | None = None,
) -> None:
    """Makes a folder of meshes searchable. Run again, it handles only what has changed.

    Args:
        folder: Meshes at any depth. They need no labels.
        out: The index: a folder that is new, empty or an index already.
        ckpt_path: A trained MVCNN. Without one, a new index uses a pretrained backbone, and an
            existing index its own model.
        backbone: The pretrained backbone, as timm names it. The default is DINOv2's small ViT.
        weights: A file with that backbone's weights, in place of a download.
        up: The axis that points up in the files: z in ModelNet, y in ShapeNet and most glTF.
            The default is that of the model's training data, or z for a pretrained backbone.
    """
    if ckpt_path and (backbone or weights):
        raise InputError("A checkpoint has its own backbone. Leave out --backbone and --weights.")
    describer = None
    if ckpt_path:
        describer = inference.Describer.from_checkpoint(ckpt_path)
    elif backbone or weights:
        describer = inference.Describer.pretrained(backbone, weights)

    update = inference.update_index(folder, out, describer, up)
    count = update.described + update.kept
    notice(
        f"Shapes in {out}: {count} ({update.described} new or changed, {update.kept} known, "
        f"{update.removed} removed)"
    )
    if bad := len(update.problems):
        summary = f"{bad} of {count + bad} files could not be used:"
        raise InputError("\n".join([summary, *update.problems]))
