"""`lightning app`"""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ..support.errors import InputError


def app(
    *,
    index: Path | None = None,
    ckpt_path: Path | None = None,
    port: int = 7860,
    threshold: float = 0.3,
) -> None:
    """Serves a page on this computer, where you drop a photo or a mesh and see what is made of it.

    Args:
        index: An index in which to find the nearest shapes.
        ckpt_path: A trained model, which turns photos into shapes, classifies meshes, or both.
        port: The port on 127.0.0.1.
        threshold: The probability above which a voxel is solid.
    """
    if not find_spec("gradio"):
        raise InputError("The page needs Gradio. Run: pip install 'shapelight[app]'")
    if not 0 < port < 2**16:
        raise InputError(f"The port is {port}; use 1 to 65535.")
    from ..inference.workbench import Workbench

    workbench = Workbench(index, ckpt_path, threshold)
    # As Ctrl-C does, this removes the uploads on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with TemporaryDirectory(prefix="shapelight-") as folder:
        # Gradio's variables could share the page or open other folders. It serves only this one.
        for name in [name for name in os.environ if name.startswith("GRADIO_")]:
            del os.environ[name]
        os.environ |= {"GRADIO_TEMP_DIR": folder, "GRADIO_ANALYTICS_ENABLED": "False"}
        from .app_page import serve

        serve(workbench, Path(folder), port)
