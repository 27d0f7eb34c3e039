"""Whether copies find their originals, and how quickly: `python -m benchmarks.search INDEX`."""

import argparse
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from shapelight.geometry import Mesh, read_mesh, write_mesh
from shapelight.inference import ShapeIndex
from shapelight.inference.index_store import DATABASE

LIMIT_MS = 300
DESCRIPTORS = 100_000


def write_copies(index: ShapeIndex, count: int, folder: Path) -> dict[Path, str]:
    """Moved and scaled copies in other formats, y up, and the name of each one's original."""
    random, copies = np.random.default_rng(0), {}
    names = random.permutation(index.names)[:count].tolist()
    for name, suffix in zip(names, cycle(["obj", "ply", "stl", "glb"])):
        mesh = read_mesh(index.root / name, index.up)
        shift = random.uniform(-3, 3, 3) * np.ptp(mesh.vertices)
        path = folder / f"{len(copies)}.{suffix}"
        write_mesh(Mesh((mesh.vertices + shift) * 10 ** random.uniform(-2, 2), mesh.faces), path)
        copies[path] = name
    return copies


def write_padded(index: ShapeIndex, folder: Path) -> None:
    """A copy of the index, filled up to DESCRIPTORS with noisy repeats of its own."""
    shutil.copytree(index.folder, folder)
    random, real = np.random.default_rng(0), index.descriptors.cpu().numpy()
    extra = real[random.integers(len(real), size=DESCRIPTORS - len(real))]
    extra += 0.01 * random.standard_normal(extra.shape, np.float32)
    rows = ((b"padding/%d" % at, row.tobytes()) for at, row in enumerate(extra))
    with closing(sqlite3.connect(folder / DATABASE)) as database, database:
        database.executemany("INSERT INTO shapes (name, descriptor) VALUES (?, ?)", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--queries", type=int, default=100)
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        index = ShapeIndex(options.index)
        copies = write_copies(index, options.queries, Path(folder))
        write_padded(index, Path(folder, "padded"))
        index = ShapeIndex(Path(folder, "padded"))
        index.search_mesh(next(iter(copies)), up="y")
        found, clock, processor = 0, [], []
        for path, original in copies.items():
            start = time.perf_counter(), time.process_time()
            matches = index.search_mesh(path, up="y")
            clock.append(1000 * (time.perf_counter() - start[0]))
            processor.append(1000 * (time.process_time() - start[1]))
            first = [match.name for match in matches if match.distance == matches[0].distance]
            found += original in first
            if first != [original]:
                print(f"A copy of {original} found first, at one distance: {', '.join(first)}")

    print(f"{found} of {len(copies)} copies found their original first among {len(index.names):,}")
    for name, times in ("clock", clock), ("processor", processor):
        print(f"{name} time of a query: median {np.median(times):.0f} ms, most {max(times):.0f} ms")
    sys.exit(int(found < len(copies) or np.median(clock) > LIMIT_MS))


if __name__ == "__main__":
    main()
