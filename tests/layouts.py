"""Writers of tiny data sets in the real layouts, seeded by the shapes' names, and one reader."""

import gzip
import json
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from shapelight.datamodules import Needs, ShapeData
from shapelight.datamodules.sources.toy_designs import DESIGNS
from shapelight.datamodules.sources.toy_parts import assemble
from shapelight.geometry import Mesh, render, voxelize, write_binvox, write_mesh

SYNSETS = {"plane": "02691156", "chair": "03001627"}
R2N2_SIZE = 137


def mesh_of(name: str) -> Mesh:
    """The mesh called CLASS_NUMBER. Classes without a design of their own are tables."""
    design = DESIGNS.get(name.rpartition("_")[0], DESIGNS["table"])
    return assemble(design(np.random.default_rng(zlib.crc32(name.encode()))))


def write_shape(path: Path, name: str | None = None) -> Path:
    """Writes the mesh `name`, by default the file's own, in the format of the path's suffix."""
    plain = path.with_suffix("") if path.suffix == ".gz" else path
    write_mesh(mesh_of(name or plain.stem), plain)
    if plain != path:
        path.write_bytes(gzip.compress(plain.read_bytes(), mtime=0))
        plain.unlink()
    return path


def write_folders(
    root: Path,
    pattern: str = "{cls}/{split}/{name}.off",
    classes: tuple[str, ...] = ("chair", "table"),
    **counts: int,
) -> Path:
    """Meshes at `pattern`; ModelNet's layout by default. `counts` are per split and class."""
    for cls in classes:
        for split, name in _names(cls, counts):
            write_shape(root / pattern.format(cls=cls, split=split, name=name), name)
    return root


def write_views(
    root: Path,
    pattern: str = "{cls}/{split}/{name}_{view:03}.png",
    classes: tuple[str, ...] = ("chair", "table"),
    views: int = 12,
    size: int = 32,
    **counts: int,
) -> Path:
    """Pre-rendered ModelNet views, on black."""
    for cls in classes:
        for split, name in _names(cls, counts):
            for view, picture in enumerate(render(mesh_of(name), f"ring{views}", size), start=1):
                path = root / pattern.format(cls=cls, split=split, name=name, view=view)
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(picture).convert("RGB").save(path)
    return root


def write_mcgill(
    root: Path, classes: tuple[str, ...] = ("ants", "teddy", "cups"), count: int = 8
) -> Path:
    """McGill as distributed, with names that repeat across classes."""
    for cls in classes:
        for number in range(count):
            write_shape(root / cls / f"{cls}Ply" / f"b{number}.ply.gz", f"{cls}_{number}")
        (root / cls / f"{cls}Im").mkdir()
        (root / cls / f"{cls}Im" / "b0.im.gz").write_bytes(gzip.compress(b"voxels"))
    return root


def write_r2n2(root: Path, count: int = 10, views: int = 3) -> Path:
    """3D-R2N2's grids and, unless `views` is 0, renderings. Both classes use the same ids."""
    for cls, synset in SYNSETS.items():
        for number in range(count):
            mesh, place = mesh_of(f"{cls}_{number}"), f"{synset}/id{number:02}"
            write_binvox(voxelize(mesh, 32), root / "ShapeNetVox32" / place / "model.binvox")
            if views:
                _write_renderings(mesh, root / "ShapeNetRendering" / place / "rendering", views)
    return root


def write_core(root: Path, file: str = "model.obj", count: int = 5) -> Path:
    """ShapeNetCore v1, or v2 with `file="models/model_normalized.obj"`."""
    for cls, synset in SYNSETS.items():
        for number in range(count):
            mesh = mesh_of(f"{cls}_{number}")
            if file != "model.obj":  # Its front goes from +x to -z.
                mesh = Mesh(mesh.vertices[:, ::-1] * [1, 1, -1], mesh.faces)
            write_mesh(mesh, root / synset / f"id{number:02}" / file)
    return root


def write_split_file(path: Path, **numbers: list[int]) -> Path:
    """Pix2Vox's ShapeNet.json, with the same id numbers in each class's train, val and test."""
    sides = {split: [f"id{number:02}" for number in part] for split, part in numbers.items()}
    path.write_text(json.dumps([{"taxonomy_id": synset, **sides} for synset in SYNSETS.values()]))
    return path


def _names(cls: str, counts: dict[str, int]) -> list[tuple[str, str]]:
    splits = [split for split, n in (counts or {"train": 6, "test": 3}).items() for _ in range(n)]
    return [(split, f"{cls}_{number:04}") for number, split in enumerate(splits, start=1)]


def _write_renderings(mesh: Mesh, folder: Path, views: int) -> None:
    folder.mkdir(parents=True)
    for view, grey in enumerate(render(mesh, f"random{views}", R2N2_SIZE)):
        rgba = np.dstack([grey, grey // 2, grey // 3, np.uint8(255) * (grey > 0)])
        Image.fromarray(rgba).save(folder / f"{view:02}.png")
    (folder / "rendering_metadata.txt").write_text("0 25 0 0.8 25\n" * views)


def contents(data: ShapeData, needs: Needs | None = None) -> dict[str, tuple]:
    """All that `data` serves: each shape's split, label and arrays, by its id."""
    needs = needs or Needs()
    data.prepare(needs)
    served = {}
    for split in ("train", "val", "test"):
        for index, shape in enumerate(data.shapes(split)):
            batch = data.fetch(split, [index], needs)
            arrays = [batch[key].numpy().tobytes() for key in ("views", "voxels") if key in batch]
            served[shape.id] = (split, batch["label"].item(), *map(zlib.crc32, arrays))
    return served
