"""Named descriptors as files that other programs read."""

from pathlib import Path

import numpy as np

from ..support.files import replacing
from ..support.spreadsheets import write_csv


def write_descriptors(path: Path, names: list[str], descriptors: np.ndarray, force: bool) -> None:
    """Writes float32 [N, D] in the format of the path's suffix."""
    WRITERS[path.suffix.lower()](path, names, descriptors, force)


def _npz(path: Path, names: list[str], descriptors: np.ndarray, force: bool) -> None:
    with replacing(path, force) as partial, partial.open("wb") as file:
        np.savez(file, names=np.array(names), descriptors=descriptors)


def _csv(path: Path, names: list[str], descriptors: np.ndarray, force: bool) -> None:
    headings = ["name", *(f"d{place}" for place in range(descriptors.shape[1]))]
    rows = zip(names, descriptors, strict=True)
    write_csv(
        path, headings, ([name, *row.astype(float).round(8).tolist()] for name, row in rows), force
    )


def _parquet(path: Path, names: list[str], descriptors: np.ndarray, force: bool) -> None:
    import pyarrow
    from pyarrow import parquet

    # Parquet's text is UTF-8, which a file name need not be.
    texts = [name.encode(errors="backslashreplace").decode() for name in names]
    lists = pyarrow.FixedSizeListArray.from_arrays(descriptors.ravel(), descriptors.shape[1])
    with replacing(path, force) as partial, partial.open("wb") as file:
        parquet.write_table(pyarrow.table({"name": texts, "descriptor": lists}), file)


WRITERS = {".npz": _npz, ".csv": _csv, ".parquet": _parquet}
