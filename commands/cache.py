"""`lightning cache`: where the cache is and how much it holds."""

import json as json_format
from pathlib import Path

from ..datamodules.locations import cache_root


def cache(*, cache_dir: Path | None = None, json: bool = False) -> None:
    """Shows the place and size of the cache. Any part may be deleted; it is rebuilt on demand.

    Args:
        cache_dir: The cache's folder. The default is $SHAPELIGHT_CACHE or the user's cache folder.
        json: Print JSON, with sizes in bytes.
    """
    root = cache_root(cache_dir)
    parts = {
        folder.relative_to(root).as_posix(): sum(file.stat().st_size for file in folder.iterdir())
        for folder in sorted(root.glob("*/*"))
        if folder.is_dir()
    }
    total = sum(parts.values())
    if json:
        print(json_format.dumps({"path": str(root), "bytes": total, "parts": parts}, indent=1))
        return
    for name, size in [*parts.items(), (f"in all, in {root}", total)]:
        print(f"{size / 1e6:10,.1f} MB  {name}")
