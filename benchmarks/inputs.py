"""The peers' file layouts, made from the meshes."""

from pathlib import Path

import numpy as np
from PIL import Image

from shapelight.geometry import read_mesh, render, voxelize, write_binvox

from .measure import Setting


def view_files(meshes: Path) -> Path:
    """Twelve grey PNGs of 224 pixels for each mesh."""
    root = meshes.with_name(f"{meshes.name}-views")
    for path in meshes.glob("*/train/*.off"):
        folder = root / path.parent.relative_to(meshes)
        folder.mkdir(parents=True, exist_ok=True)
        for number, view in enumerate(render(read_mesh(path, "z")), 1):
            Image.fromarray(view).save(folder / f"{path.stem}_{number:03}.png")
    return root


def rendering_files(setting: Setting, count: int) -> Path:
    """3D-R2N2's layout: 24 RGBA PNGs of 137 pixels and a binvox file for each shape."""
    root, paths = setting.scratch / f"r2n2-{count}", setting.some(count)
    for number in range(0 if root.exists() else count):
        mesh, place = read_mesh(paths[number % len(paths)], "z"), f"03001627/{number:05}"
        write_binvox(voxelize(mesh), root / "ShapeNetVox32" / place / "model.binvox")
        folder = root / "ShapeNetRendering" / place / "rendering"
        folder.mkdir(parents=True)
        for view, grey in enumerate(render(mesh, "random24", 137, seed=number)):
            rgba = np.dstack([grey, grey // 2, grey // 3, np.uint8(255) * (grey > 0)])
            Image.fromarray(rgba).save(folder / f"{view:02}.png")
    return root
