"""`lightning export`"""

from pathlib import Path

from .. import inference
from ..support.progress import notice


def export(*, ckpt_path: Path, out: Path, force: bool = False) -> None:
    """Writes a model to share.

    Args:
        ckpt_path: A trained model.
        out: FILE.onnx, for any batch size and any number of views; or FILE.ckpt, a checkpoint
            without what only resuming needs.
        force: Replace that file if it holds something else.
    """
    from ..models.checkpoint import export_checkpoint  # It imports torch, and --help need not.

    write = export_checkpoint if out.suffix.lower() == ".ckpt" else inference.export_onnx
    write(ckpt_path, out, force)
    notice(f"Model written to {out}")
