"""Groups of duplicates as one HTML page, each turned into one pose."""

import os
from collections.abc import Callable
from html import escape
from pathlib import Path

import numpy as np

from ..geometry import Mesh
from ..geometry.duplicates import Group
from .pages import figure, write_html
from .thumbnails import CAMERA, mesh_thumbnail

HEADINGS = {
    "exact": "Exact copies",
    "remeshed": "Copies in other tessellations",
    "mirror": "Mirror images",
    "revision": "Near revisions",
}


def write_duplicates_page(
    path: Path,
    groups: list[Group],
    files: list[Path],
    read: Callable[[int], Mesh],
    overwrite: bool,
) -> None:
    root = Path(os.path.commonpath([file.absolute().parent for file in files]))
    parts = [f"<h1>{len(groups):,} groups among {len(files):,} files in {escape(str(root))}</h1>"]
    for position, group in enumerate(groups, start=1):
        parts.append(f"<h2>{position}. {HEADINGS[group.kind]}</h2>\n<section>")
        for shape, copies in enumerate(group.shapes, start=1):
            for number in copies:
                picture = mesh_thumbnail(_posed(read(number), group.turns[number]))
                heading = f"Shape {shape}" if len(group.shapes) > 1 else ""
                name = str(files[number].absolute().relative_to(root))
                parts.append(figure("match", picture, heading, name))
        parts.append("</section>")
    write_html(path, "Duplicates", parts, overwrite)


def _posed(mesh: Mesh, turn: np.ndarray) -> Mesh:
    """A mirror image stays one: it is shown with left and right swapped."""
    if np.linalg.det(turn) < 0:
        right = CAMERA.axes()[0]
        turn = turn @ (np.eye(3) - 2 * np.outer(right, right))
    return Mesh(mesh.vertices @ turn, mesh.faces)
