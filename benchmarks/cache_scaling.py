"""How preparing scales with the number of meshes, and how soon a warm start has a batch.

    python -m benchmarks.cache_scaling ModelNet10 [--copies 10] [--size 224]

The larger set is `copies` links to each mesh below the folder. The cache goes by path, so each link
is read and rendered. Every figure comes from a new process, and is timed from after its imports.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from shapelight.geometry import MESH_SUFFIXES
from shapelight.support.files import find_files


def first_batch(root: Path, cache: Path, size: int) -> tuple[float, float]:
    """The seconds until the first training batch, and the process's peak memory in MB."""
    from shapelight.datamodules import ModelNet

    start = time.perf_counter()
    next(iter(ModelNet(root=root, cache_dir=cache, image_size=size).train_dataloader()))
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def in_new_process(root: Path, cache: Path, size: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(first_batch, root, cache, size).result()


def link(meshes: list[Path], source: Path, target: Path, copies: int) -> Path:
    for mesh in meshes:
        folder = target / mesh.parent.relative_to(source)
        folder.mkdir(parents=True, exist_ok=True)
        for copy in range(copies):
            (folder / f"{copy}-{mesh.name}").symlink_to(mesh)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path, help="meshes as CLASS/{train,test}/NAME")
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--size", type=int, default=224)
    options = parser.parse_args()
    source = options.root.expanduser().resolve()
    meshes = find_files(source, MESH_SUFFIXES)

    print("| meshes | cold start, s | peak memory, MB | warm start, s | cache, MB |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        # Compiles the renderer, which would otherwise count against the smaller set.
        few = link(meshes[:4], source, Path(scratch, "few"), 1)
        in_new_process(few, Path(scratch, "cache-few"), options.size)
        for copies in (1, options.copies):
            root = link(meshes, source, Path(scratch, f"data-{copies}"), copies)
            cache = Path(scratch, f"cache-{copies}")
            cold, memory = in_new_process(root, cache, options.size)
            warm, _ = in_new_process(root, cache, options.size)
            stored = sum(path.stat().st_size for path in cache.rglob("*.arrow")) / 1e6
            figures = f"{cold:.1f} | {memory:.0f} | {warm:.2f} | {stored:.0f}"
            print(f"| {copies * len(meshes):,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
