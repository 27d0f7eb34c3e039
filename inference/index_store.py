"""An index on disk: a folder with one SQLite file. docs/search.md has the format."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..support.errors import InputError
from ..support.files import replacing

# Raise it when the tables change, or the renderer or the preprocessing gives other pixels.
FORMAT_VERSION = 2
DATABASE = "index.sqlite"
APPLICATION_ID = int.from_bytes(b"SHPL")
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE about (key TEXT PRIMARY KEY, json TEXT);
CREATE TABLE weights (name TEXT PRIMARY KEY, safetensors BLOB);
CREATE TABLE view_weights (name TEXT PRIMARY KEY, safetensors BLOB);
CREATE TABLE space (matrix BLOB);
CREATE TABLE shapes (
    name BLOB PRIMARY KEY, stamp TEXT, digest BLOB,
    moments BLOB, descriptor BLOB, views BLOB, thumbnail BLOB, details BLOB
);
CREATE INDEX digests ON shapes (digest);
"""
ARRAY_TYPES = {
    "descriptor": "<f4",
    "moments": "<f4",
    "matrix": "<f4",
    "views": "i1",
    "details": "i1",
}
ABOUT_TYPES: dict[str, Any] = {"model": dict, "fingerprint": str, "root": str, "up": str | None}
CHECKSUM_BYTES = 4
REBUILD = "Delete it and run `lightning index` again."


class Description(NamedTuple):
    """What an index keeps of a mesh's content. Version 1 has the first two only.

    Attributes:
        descriptor: float32 [D].
        thumbnail: A WebP picture.
        moments: float32, as `Posed` has them, by which a copy is known.
        views: int8, the summaries that photos are matched against. A trained model gives none.
        details: int8, those views' details.
    """

    descriptor: np.ndarray
    thumbnail: bytes
    moments: np.ndarray = np.empty(0, np.float32)
    views: np.ndarray = np.empty(0, np.int8)
    details: np.ndarray = np.empty(0, np.int8)


def is_index(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


def create_store(
    folder: Path, about: Mapping[str, Any], weights: Mapping[str, Iterable[tuple[str, bytes]]]
) -> None:
    """`weights` has the rows of both tables of weights."""
    with (
        _explained(folder),
        replacing(folder / DATABASE) as partial,
        closing(sqlite3.connect(partial)) as database,
    ):
        database.executescript(SCHEMA)
        rows = [(key, json.dumps(value)) for key, value in about.items()]
        database.executemany("INSERT INTO about VALUES (?, ?)", rows)
        for table, packed in weights.items():
            database.executemany(f"INSERT INTO {table} VALUES (?, ?)", packed)
        database.commit()


@contextmanager
def open_store(folder: Path) -> Iterator["IndexStore"]:
    if not is_index(folder):
        raise InputError(f"{folder} is not an index. Make one: lightning index FOLDER --out INDEX")
    with _explained(folder), closing(sqlite3.connect(folder / DATABASE, timeout=60)) as database:
        yield IndexStore(folder, database)


def damaged(folder: Path, cause: object) -> InputError:
    return InputError(f"{folder} is damaged or not an index ({cause}). {REBUILD}")


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        # SQLite calls a missing table an operational error too.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        if isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR:
            raise InputError(f"{folder}: {error}. Check its permissions and the disk.") from error
        raise damaged(folder, error) from error


class IndexStore:
    """Every change is one transaction, so a killed process leaves a sound index.

    A shape's name is its path below the indexed folder.
    """

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database
        if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise damaged(folder, f"its {DATABASE} is empty or another program's")
        (self.version,) = database.execute("PRAGMA user_version").fetchone()
        if not 1 <= self.version <= FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {self.version}, and this shapelight reads up to "
                f"{FORMAT_VERSION}. Upgrade shapelight."
            )
        self._fields = Description._fields[: 2 if self.version == 1 else None]
        try:
            rows = database.execute("SELECT key, json FROM about")
            self.about: dict[str, Any] = {key: json.loads(value) for key, value in rows}
        except (ValueError, TypeError) as error:
            raise damaged(folder, "its settings cannot be read") from error
        for key, kind in ABOUT_TYPES.items():
            if not isinstance(self.about.get(key, ...), kind):
                raise damaged(folder, f"it does not state its {key}")

    def check_finished(self) -> None:
        if self.about.get("unfinished"):
            raise InputError(
                f"{self.folder} is unfinished: `index` is still running, or was stopped. To finish "
                f"it, run: lightning index {self.about['root']} --out {self.folder}"
            )

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All reads within it see one state, whatever another process writes."""
        with self._database:
            self._database.execute("BEGIN")
            yield

    def names(self) -> list[str]:
        """Sorted, as the rows of `arrays` are."""
        rows = self._database.execute("SELECT name FROM shapes ORDER BY name")
        return [self._name(name) for (name,) in rows]

    def arrays(self, field: str) -> np.ndarray:
        """One field of every shape's `Description`, [N, length]."""
        (count,) = self._database.execute("SELECT count(*) FROM shapes").fetchone()
        matrix, place = np.empty((0, 0)), -1
        rows = self._database.execute(f"SELECT {field} FROM shapes ORDER BY name")
        for place, (blob,) in enumerate(rows):
            values = self._unpacked(field, blob)
            if place == 0:
                matrix = np.empty((count, len(values)), values.dtype)
            if place >= count or len(values) != matrix.shape[1]:
                raise damaged(self.folder, f"a shape's {field} does not fit the others")
            matrix[place] = values
        if place + 1 != count:
            raise damaged(self.folder, "it has lost shapes")
        return matrix

    def weights(self, table: str) -> Iterator[bytes]:
        return (packed for (packed,) in self._database.execute(f"SELECT safetensors FROM {table}"))

    def space(self) -> np.ndarray:
        """The flat matrix that `finish` was given."""
        row = self._database.execute("SELECT matrix FROM space").fetchone()
        return self._unpacked("matrix", row and row[0])

    def stamps(self) -> dict[str, str]:
        rows = self._database.execute("SELECT name, stamp FROM shapes")
        return {self._name(name): stamp for name, stamp in rows}

    def names_of(self, digest: bytes) -> list[str]:
        """The shapes with this content."""
        rows = self._database.execute("SELECT name FROM shapes WHERE digest = ?", [digest])
        return [self._name(name) for (name,) in rows]

    def get(self, name: str) -> Description | None:
        query = f"SELECT {', '.join(self._fields)} FROM shapes WHERE name = ?"
        row = self._database.execute(query, [os.fsencode(name)]).fetchone()
        return row and Description(*map(self._unpacked, self._fields, row))

    def put(self, name: str, stamp: str, digest: bytes, description: Description) -> None:
        row = [os.fsencode(name), stamp, digest, *map(self._packed, self._fields, description)]
        columns, marks = ", ".join(self._fields), ", ".join("?" * len(row))
        with self._database:
            statement = f"REPLACE INTO shapes (name, stamp, digest, {columns}) VALUES ({marks})"
            self._database.execute(statement, row)

    def remove(self, names: Iterable[str]) -> None:
        with self._database:
            rows = ([os.fsencode(name)] for name in names)
            self._database.executemany("DELETE FROM shapes WHERE name = ?", rows)

    def note(self, **facts: Any) -> None:
        """Sets keys of `about`."""
        with self._database:
            for key, value in facts.items():
                if self.about.get(key) != value:
                    row = key, json.dumps(value)
                    self._database.execute("REPLACE INTO about VALUES (?, ?)", row)
        self.about |= facts

    def finish(self, space: np.ndarray | None) -> None:
        if space is not None:
            self._database.execute("DELETE FROM space")
            self._database.execute("INSERT INTO space VALUES (?)", [self._packed("matrix", space)])
        self.note(unfinished=False)

    def _name(self, stored: object) -> str:
        if not isinstance(stored, bytes) or b"\0" in stored:
            raise damaged(self.folder, "a shape has no name")
        return os.fsdecode(stored)

    def _packed(self, field: str, value: Any) -> bytes:
        """SQLite does not notice a changed byte, so an array ends in a checksum."""
        if field not in ARRAY_TYPES:
            return value
        data = value.astype(ARRAY_TYPES[field]).tobytes()
        return data if self.version == 1 else data + zlib.crc32(data).to_bytes(CHECKSUM_BYTES)

    def _unpacked(self, field: str, blob: object) -> Any:
        if isinstance(blob, bytes):
            if field not in ARRAY_TYPES:
                return blob
            if self.version > 1:
                data = memoryview(blob)[:-CHECKSUM_BYTES]
                if zlib.crc32(data).to_bytes(CHECKSUM_BYTES) == blob[-CHECKSUM_BYTES:]:
                    return np.frombuffer(data, ARRAY_TYPES[field])
            # Version 1 has no checksums, but its descriptors have the length 1.
            elif len(blob) % 4 == 0:
                values = np.frombuffer(blob, ARRAY_TYPES[field])
                if np.abs(values).max(initial=0) <= 1.001 and abs(values @ values - 1) < 1e-3:
                    return values
        raise damaged(self.folder, f"a stored {field} has changed")
