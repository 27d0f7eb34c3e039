"""`lightning export`"""

from pathlib import Path

from .. import inference
from ..support.progress import notice


def export(*, ckpt_path: Path, out: Path) -> None:
    """Writes a model as ONNX, for any batch size and any number of views.

    Args:
        ckpt_path: A trained 3DMGNet or MVCNN.
        out: The file to write, ending in .onnx.
    """
    inference.export_onnx(ckpt_path, out)
    notice(f"Model written to {out}")
