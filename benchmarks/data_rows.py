"""From meshes to batches."""

import sys
from collections.abc import Iterator
from functools import partial

from shapelight.geometry import Mesh, read_mesh, render

from .inputs import rendering_files, view_files
from .measure import LIGHTNING, Row, Setting, best_of, command, sized


def views(setting: Setting) -> Iterator[Row]:
    from .ray_casting import cast

    def ours(meshes: list[Mesh]) -> None:
        for mesh in meshes:
            render(mesh, threads=1)

    def theirs(meshes: list[Mesh]) -> None:
        for mesh in meshes:
            cast(mesh.vertices[:, [0, 2, 1]], mesh.faces)

    meshes = sorted(
        (read_mesh(path, "z") for path in setting.some(sized(200, 2))), key=lambda m: len(m.faces)
    )
    for name, part in {"all": meshes, "smallest": meshes[:20], "largest": meshes[-10:]}.items():
        faces = sum(len(mesh.faces) for mesh in part) // len(part)
        times = (best_of(1, partial(side, part)) / len(part) for side in (ours, theirs))
        yield Row(f"12 views on one core, {name} ({faces:,} faces)", *times, "10x")


def prepare(setting: Setting) -> Iterator[Row]:
    for sizes in sized([(100, 40), (1000, 400), (1000, 400, 3)], [(6, 6)]):
        root = setting.subset(*sizes)
        count, cache = len(list(root.rglob("*.off"))), setting.scratch / f"cache-{root.name}"
        data = "--data", "ModelNet", "--data.root", root, "--data.cache_dir", cache
        data += "--data.allow_copies", "true"  # Renamed, ModelNet's own copies count as a user's.
        ours, memory = command(LIGHTNING, "prepare", "--model", "MVCNN", *data)
        theirs, _ = command(sys.executable, "-m", "benchmarks.ray_casting", root, cache / "png")
        yield Row(f"`prepare`, {count:,} meshes", ours, theirs, "6x", memory)


def loading(setting: Setting) -> Iterator[Row]:
    import torch
    from torch.utils.data import DataLoader

    from shapelight.datamodules import ModelNet, Needs, ShapeNet

    from .plain_pytorch import RenderingFiles, ViewFiles

    def seconds_per_shape(loader: DataLoader, batch_size: int) -> float:
        return best_of(2, lambda: sum(1 for _ in loader)) / (len(loader) * batch_size)

    torch.set_num_threads(1)
    count = sized(192, 6)
    meshes, renderings = setting.subset(count, 10), rendering_files(setting, count)
    twelve = ViewFiles(view_files(meshes))
    for size in sized((8, 64), [2]):
        whole = {"batch_size": size, "val_fraction": 0, "test_fraction": 0, "allow_copies": True}
        for name, data, needs, files in [
            ("12 views", ModelNet(root=meshes, **whole), Needs(), twelve),
            (
                "a view and a grid",
                ShapeNet(root=renderings, **whole),
                Needs(1, True),
                RenderingFiles(renderings),
            ),
        ]:
            data.prepare(needs)
            loader = data.train_dataloader()
            loader.sampler.needs = lambda needs=needs: needs
            times = (
                seconds_per_shape(each, size) for each in (loader, DataLoader(files, size, True))
            )
            yield Row(f"host work a shape, {name}, batch {size}", *times, "10x")
