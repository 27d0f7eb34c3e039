"""The cache's container: Arrow files that are written once and then only mapped into memory."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa

from ..support.errors import InputError
from ..support.files import replacing

SCHEMA = pa.schema(
    {"source": pa.binary(), "stamp": pa.binary(), "parts": pa.list_(pa.large_binary())}
)
CODEC = pa.Codec("lz4_raw")


class Row(NamedTuple):
    """What was made of one shape.

    Attributes:
        source: The path of the first file that it was made from.
        stamp: A hash of the state of all those files.
        parts: Its arrays, each compressed alone so that one view can be read without the others.
    """

    source: bytes
    stamp: bytes
    parts: list[bytes]


def compress(part: np.ndarray) -> bytes:
    return CODEC.compress(part.astype(np.uint8, copy=False).tobytes(), asbytes=True)


class Segment:
    """An open file of rows. It stays readable when the file is deleted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with pa.memory_map(str(path)) as mapped:
            self._rows = pa.ipc.open_file(mapped).get_batch(0)
        parts = self._rows["parts"]
        _, offsets, self._bytes = parts.values.buffers()
        self._first_parts = np.frombuffer(parts.buffers()[1], np.int32)
        self._offsets = np.frombuffer(offsets, np.int64)

    def __reduce__(self) -> tuple[type["Segment"], tuple[Path]]:
        return Segment, (self.path,)

    @classmethod
    def write(cls, folder: Path, rows: Sequence[Row]) -> "Segment":
        path = folder / f"{uuid4().hex}.arrow"
        batch = pa.record_batch(list(zip(*rows, strict=True)), schema=SCHEMA)
        try:
            with replacing(path) as partial, pa.ipc.new_file(str(partial), SCHEMA) as writer:
                writer.write_batch(batch)
        except OSError as error:
            raise InputError(
                f"{folder}: cannot write to the cache ({error}). Make room and run again, "
                "which keeps the finished work, or set cache_dir to another disk."
            ) from error
        return cls(path)

    def labels(self) -> list[tuple[bytes, bytes]]:
        """Each row's source and stamp."""
        columns = self._rows["source"].to_pylist(), self._rows["stamp"].to_pylist()
        return list(zip(*columns, strict=True))

    def row(self, number: int) -> Row:
        return Row(*(column[number].as_py() for column in self._rows.columns))

    def read(self, number: int, part: int, size: int) -> np.ndarray:
        """One part of one row, as `size` uint8 values."""
        position = self._first_parts[number] + part
        start, end = self._offsets[position : position + 2].tolist()
        return np.frombuffer(CODEC.decompress(self._bytes[start:end], size), np.uint8)
