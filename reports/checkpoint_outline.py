"""A checkpoint's plain data and the shapes of its tensors, read without torch."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

from ..support.errors import InputError


class TensorOutline(NamedTuple):
    """Tensors that share their memory are equal."""

    place: tuple[str, int]
    shape: tuple[int, ...]


class _OutlineReader(pickle.Unpickler):
    """Gives a stand-in for each name in the file, so that it imports and runs nothing."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, *_: TensorOutline((storage, offset), shape)
        return lambda *_: None

    def persistent_load(self, storage: Any) -> str:
        return str(storage[2])


def read_outline(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as file:
                outline = _OutlineReader(file).load()
    except OSError:
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        raise InputError(
            f"{path} is no checkpoint, is cut short, or holds more than tensors and plain data. "
            "Give a checkpoint that shapelight wrote, a run folder or an index."
        ) from error
    if not isinstance(outline, dict) or not isinstance(outline.get("shapelight"), dict):
        raise InputError(f"{path} is not a shapelight checkpoint. Use a run's best.ckpt.")
    return outline
