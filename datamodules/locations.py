"""Where the cache lies: CACHE/DATA_SET/PRODUCT/SEGMENT.arrow."""

import os
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path


def cache_root(given: str | Path | None = None) -> Path:
    chosen = given or os.environ.get("SHAPELIGHT_CACHE") or user_cache_path("shapelight")
    return Path(chosen).expanduser()


def data_set_folder(cache: Path, root: Path) -> Path:
    """The part of the cache that holds what was made from the files below `root`."""
    return cache / f"{root.name}-{sha256(os.fsencode(root)).hexdigest()[:10]}"
