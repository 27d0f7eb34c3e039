"""`lightning index`"""

from contextlib import suppress
from pathlib import Path

from .. import inference
from ..geometry import UpAxis
from ..inference.index_files import model_source
from ..inference.index_store import is_index, open_store
from ..support.errors import InputError
from ..support.memory import keep_freed_memory
from ..support.progress import notice


def index(
    folder: Path,
    *,
    out: Path,
    ckpt_path: Path | None = None,
    backbone: str | None = None,
    weights: Path | None = None,
    up: UpAxis | None = None,
    photos: bool = True,
) -> None:
    """Makes a folder of meshes searchable. Run again, it handles only what has changed.

    Args:
        folder: Meshes at any depth. They need no labels.
        out: The index: a folder that is new, empty or an index already.
        ckpt_path: A trained MVCNN. Without one, a new index uses a pretrained backbone and
            finds shapes in any pose, and an existing index uses its own model.
        backbone: The pretrained backbone, as timm names it. The default is DINOv2: its small
            ViT for meshes, and its base one for photos.
        weights: A file with that backbone's weights, in place of a download.
        up: The axis that points up in the files. The default is the format's own (glTF, FBX,
            3MF), or else that of the model's training data. A pretrained backbone needs it only
            for photos and thumbnails, and takes y for OBJ and z for the rest.
        photos: Let pictures search a new index. --no-photos is quicker, and makes it smaller.
    """
    keep_freed_memory()
    model = ckpt_path, backbone, weights
    describer = None if any(model) and _was_made_from(out, *model) else chosen_describer(*model)
    update = inference.update_index(folder, out, describer, up, photos)
    count = update.described + update.kept
    notice(
        f"Shapes in {out}: {count} ({update.described} new or changed, {update.kept} known, "
        f"{update.removed} removed)"
    )
    if bad := len(update.problems):
        summary = f"{bad} of {count + bad} files could not be used:"
        raise InputError("\n".join([summary, *update.problems]))


def _was_made_from(
    out: Path, ckpt_path: Path | None, backbone: str | None, weights: Path | None
) -> bool:
    if not is_index(out):
        return False
    with open_store(out) as store, suppress(OSError):  # Loading the file will say what is wrong.
        return store.about.get("source") == model_source(ckpt_path, backbone, weights)
    return False


def chosen_describer(
    ckpt_path: Path | None, backbone: str | None, weights: Path | None
) -> "inference.Describer | None":
    if ckpt_path and (backbone or weights):
        raise InputError("A checkpoint has its own backbone. Leave out --backbone and --weights.")
    if ckpt_path:
        return inference.Describer.from_checkpoint(ckpt_path)
    return inference.Describer.pretrained(backbone, weights) if backbone or weights else None
