"""What the readers share that hand a file to a library."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from ...support.errors import InputError

FORMATS_EXTRA = "pip install 'shapelight[formats]' (in a clone: pip install '.[formats]')"
OPEN3D_LIBRARIES = (
    "sudo apt-get install libusb-1.0-0 libgl1 libegl1 libgomp1 (or have your distribution's "
    "libusb, libGL, libEGL and libgomp installed)"
)


class MissingLibrary(InputError):
    """The file may be sound, and the message has the remedy."""


def library(name: str, purpose: str) -> Any:
    """Imports a library that an install may lack, or that may lack its system libraries."""
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        remedy = OPEN3D_LIBRARIES if name == "open3d" else FORMATS_EXTRA
        raise MissingLibrary(f"{purpose} needs {name} ({error}). Run: {remedy}") from error


@contextmanager
def on_disk(data: bytes, suffix: str) -> Iterator[str]:
    """A file with a plain name, away from the textures that a library would go on to load."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"mesh{suffix}")
        path.write_bytes(data)
        yield str(path)
