"""The cache's container: Arrow files that are written once and then only read."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa

from ..support.files import replacing

SCHEMA = pa.schema(
    {"source": pa.binary(), "stamp": pa.binary(), "parts": pa.list_(pa.large_binary())}
)
CODEC = pa.Codec("lz4_raw")
CHECKSUM_BYTES = 4
# Mapped pages count as a process's memory once touched, so larger files are read instead.
MOST_MAPPED_BYTES = 1 << 20


class DamagedSegment(Exception):
    """The file is not as it was written."""


class Row(NamedTuple):
    """What was made of one shape.

    Attributes:
        source: The path of the first file that it was made from, a NUL, and the product's variant.
        stamp: A hash of the state of all those files.
        parts: Its arrays, each compressed alone so that one view can be read without the others.
    """

    source: bytes
    stamp: bytes
    parts: list[bytes]


def compress(part: np.ndarray) -> bytes:
    packed = CODEC.compress(part.astype(np.uint8, copy=False).tobytes(), asbytes=True)
    return zlib.crc32(packed).to_bytes(CHECKSUM_BYTES) + packed


class Segment:
    """An open file of rows. It stays readable when the file is deleted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with pa.memory_map(str(path)) as mapped:
            whole = mapped.read_buffer()
            try:
                self._rows = pa.ipc.open_file(whole).get_batch(0)
                self._rows.validate(full=True)
            except (pa.ArrowException, OSError, ValueError) as error:
                raise DamagedSegment(path) from error
        if self._rows.schema != SCHEMA or any(column.null_count for column in self._rows.columns):
            raise DamagedSegment(path)
        parts = self._rows["parts"]
        _, offsets, self._bytes = parts.values.buffers()
        self._parts_per_row = len(parts.values) // max(len(parts), 1)
        self._offsets = np.frombuffer(offsets, np.int64, len(parts.values) + 1)
        self._start = self._bytes.address - whole.address

    def __reduce__(self) -> tuple[type["Segment"], tuple[Path]]:
        return Segment, (self.path,)

    @classmethod
    def write(cls, folder: Path, rows: Sequence[Row]) -> "Segment":
        path = folder / f"{uuid4().hex}.arrow"
        batch = pa.record_batch(list(zip(*rows, strict=True)), schema=SCHEMA)
        with replacing(path) as partial, pa.ipc.new_file(str(partial), SCHEMA) as writer:
            writer.write_batch(batch)
        return cls(path)

    def labels(self) -> list[tuple[bytes, bytes]]:
        """Each row's source and stamp."""
        columns = self._rows["source"].to_pylist(), self._rows["stamp"].to_pylist()
        return list(zip(*columns, strict=True))

    def row(self, number: int) -> Row:
        parts = [self._part(number, part) for part in range(self._parts_per_row)]
        return Row(self._rows["source"][number].as_py(), self._rows["stamp"][number].as_py(), parts)

    def read(self, number: int, part: int, size: int) -> np.ndarray:
        """One part of one row, as `size` uint8 values."""
        stored = self._part(number, part)
        packed = stored[CHECKSUM_BYTES:]
        if not packed or zlib.crc32(packed) != int.from_bytes(stored[:CHECKSUM_BYTES]):
            raise DamagedSegment(self.path)
        return np.frombuffer(CODEC.decompress(packed, size), np.uint8)

    def _part(self, number: int, part: int) -> bytes:
        position = number * self._parts_per_row + part
        start, end = self._offsets[position : position + 2].tolist()
        if self._bytes.size > MOST_MAPPED_BYTES:
            with suppress(FileNotFoundError), self.path.open("rb", buffering=0) as file:
                file.seek(self._start + start)
                return file.read(end - start)
        return self._bytes[start:end].to_pybytes()
