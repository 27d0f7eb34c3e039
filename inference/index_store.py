"""An index on disk: a folder with one SQLite file. docs/inference.md has the format."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ..support.errors import InputError
from ..support.files import replacing
from .describer import Describer

# Raise it when the tables change, or the renderer or the preprocessing gives other pixels.
FORMAT_VERSION = 1
DATABASE = "index.sqlite"
APPLICATION_ID = int.from_bytes(b"SHPL")
DESCRIPTOR_TYPE = np.dtype("<f4")
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE about (key TEXT PRIMARY KEY, json TEXT);
CREATE TABLE weights (name TEXT PRIMARY KEY, safetensors BLOB);
CREATE TABLE shapes (
    name BLOB PRIMARY KEY, stamp TEXT, digest BLOB, descriptor BLOB, thumbnail BLOB
);
CREATE INDEX digests ON shapes (digest);
"""
REBUILD = "Delete it and run `lightning index` again."


class Described(NamedTuple):
    """What an index keeps of a mesh's content: DESCRIPTOR_TYPE values, and a WebP picture."""

    descriptor: bytes
    thumbnail: bytes


def is_index(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


def create_store(folder: Path, describer: Describer, root: Path, up: str) -> None:
    about = {
        "model": describer.settings,
        "fingerprint": describer.fingerprint,
        "root": str(root),
        "up": up,
    }
    weights = (
        (name, safetensors.torch.save({name: value})) for name, value in describer.weights.items()
    )
    with replacing(folder / DATABASE) as partial, closing(sqlite3.connect(partial)) as database:
        database.executescript(SCHEMA)
        rows = [(key, json.dumps(value)) for key, value in about.items()]
        database.executemany("INSERT INTO about VALUES (?, ?)", rows)
        database.executemany("INSERT INTO weights VALUES (?, ?)", weights)
        database.commit()


@contextmanager
def open_store(folder: Path) -> Iterator["IndexStore"]:
    if not is_index(folder):
        raise InputError(f"{folder} is not an index. Make one: lightning index FOLDER --out INDEX")
    try:
        with closing(sqlite3.connect(folder / DATABASE, timeout=60)) as database:
            yield IndexStore(folder, database)
    except sqlite3.OperationalError as error:
        raise InputError(f"{folder}: {error}. Check its permissions and the disk.") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{folder} is damaged or not an index ({error}). {REBUILD}") from error


class IndexStore:
    """Every change is one transaction, so a killed process leaves a sound index.

    A shape's name is its path below the indexed folder.
    """

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database
        if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise InputError(f"{folder} is not an index: its {DATABASE} is another program's.")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version != FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {version}, and this shapelight reads "
                f"{FORMAT_VERSION}. {REBUILD}"
            )
        rows = database.execute("SELECT key, json FROM about")
        self.about: dict[str, Any] = {key: json.loads(value) for key, value in rows}

    def describer(self) -> Describer:
        weights: dict[str, Tensor] = {}
        try:
            for (packed,) in self._database.execute("SELECT safetensors FROM weights"):
                weights |= safetensors.torch.load(packed)
            describer = Describer.restore(self.about["model"], weights)
        except (SafetensorError, RuntimeError, KeyError, TypeError) as error:
            raise InputError(f"{self.folder}: its model is damaged. {REBUILD}") from error
        if describer.fingerprint != self.about["fingerprint"]:
            raise InputError(f"{self.folder}: its model did not make its descriptors. {REBUILD}")
        return describer

    def descriptors(self) -> tuple[list[str], Tensor]:
        """The names, sorted, and their descriptors [N, D]."""
        names, values = [], bytearray()
        for name, descriptor in self._database.execute(
            "SELECT name, descriptor FROM shapes ORDER BY name"
        ):
            names.append(os.fsdecode(name))
            values += descriptor
        if not names:
            raise InputError(f"{self.folder} holds no shapes yet. Run `lightning index` again.")
        matrix = np.frombuffer(values, DESCRIPTOR_TYPE).reshape(len(names), -1)
        return names, torch.from_numpy(matrix)

    def stamps(self) -> dict[str, str]:
        rows = self._database.execute("SELECT name, stamp FROM shapes")
        return {os.fsdecode(name): stamp for name, stamp in rows}

    def thumbnail(self, name: str) -> bytes:
        """Empty if the shape has been removed meanwhile."""
        query = "SELECT thumbnail FROM shapes WHERE name = ?"
        row = self._database.execute(query, [os.fsencode(name)]).fetchone()
        return row[0] if row else b""

    def find(self, digest: bytes) -> Described | None:
        query = "SELECT descriptor, thumbnail FROM shapes WHERE digest = ?"
        row = self._database.execute(query, [digest]).fetchone()
        return Described(*row) if row else None

    def put(self, name: str, stamp: str, digest: bytes, described: Described) -> None:
        with self._database:
            row = (os.fsencode(name), stamp, digest, *described)
            self._database.execute("REPLACE INTO shapes VALUES (?, ?, ?, ?, ?)", row)

    def remove(self, names: Iterable[str]) -> None:
        with self._database:
            rows = ([os.fsencode(name)] for name in names)
            self._database.executemany("DELETE FROM shapes WHERE name = ?", rows)

    def move_root(self, root: Path) -> None:
        with self._database:
            self._database.execute("REPLACE INTO about VALUES ('root', ?)", [json.dumps(str(root))])
