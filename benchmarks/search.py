"""Whether turned copies find their originals among 100,000 shapes, how quickly, and in what memory.

python -m benchmarks.search INDEX
"""

import argparse
import shutil
import sqlite3
import time
from contextlib import closing
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from shapelight.geometry import Mesh, render, write_mesh
from shapelight.inference import ShapeIndex
from shapelight.inference.index_store import DATABASE, IndexStore

from . import measure
from .measure import peak_memory, sized


def write_copies(index: ShapeIndex, count: int, folder: Path) -> dict[Path, str]:
    """Turned, moved and scaled copies in other formats, and the name of each one's original."""
    random, copies = np.random.default_rng(0), {}
    names = random.permutation(index.names)[:count].tolist()
    for name, suffix in zip(names, cycle(["obj", "ply", "stl", "glb"])):
        mesh, path = index.read(index.root / name), folder / f"{len(copies)}.{suffix}"
        turn = Rotation.from_quat(random.normal(size=4)).as_matrix() * 10 ** random.uniform(-2, 2)
        shift = random.uniform(-3, 3, 3) * np.ptp(mesh.vertices)
        write_mesh(Mesh((mesh.vertices + shift) @ turn, mesh.faces), path)
        copies[path] = name
    (view,) = render(mesh, "random1", 400)
    Image.fromarray(np.dstack([view, 255 * view.clip(0, 1)])).save(folder / "picture.png")
    return copies


def write_padded(index: ShapeIndex, shapes: int, folder: Path) -> None:
    """A copy of the index, filled up with noisy repeats of its own shapes."""
    shutil.copytree(index.folder, folder)
    random = np.random.default_rng(0)
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
        store = IndexStore(folder, database)
        real = [store.get(name) for name in index.names]
        spread = store.arrays("descriptor").std(0)
        noises = 0.5 * spread * random.standard_normal((997, len(spread)), np.float32)
        for number, own, noise in zip(range(len(real), shapes), cycle(real), cycle(noises)):
            other = own._replace(descriptor=own.descriptor + noise, moments=own.moments + 1)
            store.put(f"padding/{number}", "", number.to_bytes(4), other)


def queries(folder: Path, copies: dict[Path, str]) -> list[str]:
    def timed(search, *queries):
        start = time.perf_counter()
        return search(*queries), 1e3 * (time.perf_counter() - start)

    index, opening = timed(ShapeIndex, folder / "padded")
    index.search_mesh(next(iter(copies)))
    answers, times = zip(*(timed(index.search_mesh, path) for path in copies), strict=True)
    found = sum(
        any(match.name == original and match.distance == 0 for match in matches)
        for matches, original in zip(answers, copies.values(), strict=True)
    )
    lines = [
        f"{len(index.names):,} shapes open in {opening:.0f} ms",
        f"{found} of {len(copies)} copies found their original at distance 0",
        f"a mesh: median {np.median(times):.0f} ms, most {max(times):.0f} ms; {peak_memory()}",
    ]
    if index.about["photos"]:
        first, *times = (
            timed(index.search_pictures, [folder / "picture.png"])[1] for _ in range(4)
        )
        lines += [f"a picture: {np.median(times):.0f} ms, the first {first:.0f}; {peak_memory()}"]
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--queries", type=int, default=40)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        index, folder = ShapeIndex(options.index), Path(name)
        copies = write_copies(index, sized(options.queries, 2), folder)
        write_padded(index, sized(100_000, 50), folder / "padded")
        print(*measure.in_new_process(queries, folder, copies), sep="\n")


if __name__ == "__main__":
    main()
