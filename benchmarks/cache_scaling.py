"""How preparing scales with the number of meshes, and how soon a warm start has a batch.

    python -m benchmarks.cache_scaling ModelNet10 [--copies 10] [--size 224]

The larger set is `copies` copies of each mesh below the folder, and each is read and rendered.
Every figure comes from a new process, and is timed from after its imports.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from shapelight.geometry import MESH_SUFFIXES
from shapelight.support.files import find_files

from .measure import in_new_process, peak_memory


def first_batch(root: Path, cache: Path, size: int) -> tuple[float, str]:
    """The seconds until the first training batch, and the process's peak memory."""
    from shapelight.datamodules import ModelNet

    start = time.perf_counter()
    data = ModelNet(root=root, cache_dir=cache, image_size=size, allow_copies=True)
    next(iter(data.train_dataloader()))
    return time.perf_counter() - start, peak_memory()


def copied(meshes: list[Path], source: Path, target: Path, copies: int) -> Path:
    for mesh in meshes:
        folder = target / mesh.parent.relative_to(source)
        folder.mkdir(parents=True, exist_ok=True)
        for copy in range(copies):
            shutil.copyfile(mesh, folder / f"{copy}-{mesh.name}")
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path, help="meshes as CLASS/{train,test}/NAME")
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--size", type=int, default=224)
    options = parser.parse_args()
    source = options.root.expanduser().resolve()
    meshes = find_files(source, MESH_SUFFIXES)

    print("| meshes | cold start, s | memory | warm start, s | cache, MB |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        # Compiles the renderer, which would otherwise count against the smaller set.
        few = copied(
            [m for m in meshes if m.parent.name == "train"][:4], source, Path(scratch, "few"), 1
        )
        in_new_process(first_batch, few, Path(scratch, "cache-few"), options.size)
        for copies in (1, options.copies):
            root = copied(meshes, source, Path(scratch, f"data-{copies}"), copies)
            cache = Path(scratch, f"cache-{copies}")
            cold, memory = in_new_process(first_batch, root, cache, options.size)
            warm, _ = in_new_process(first_batch, root, cache, options.size)
            stored = sum(path.stat().st_size for path in cache.rglob("*.arrow")) / 1e6
            figures = f"{cold:.1f} | {memory} | {warm:.2f} | {stored:.0f}"
            print(f"| {copies * len(meshes):,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
