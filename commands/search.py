"""`lightning search`"""

from json import dumps
from pathlib import Path

from .. import inference
from ..geometry import MESH_SUFFIXES, UpAxis, read_mesh
from ..inference.search_page import Answer, write_page
from ..inference.thumbnails import mesh_thumbnail, picture_thumbnail
from ..pictures.masks import pair_masks
from ..pictures.reading import PICTURE_SUFFIXES
from ..support.errors import InputError
from ..support.outputs import expand_inputs, for_each_file
from ..support.progress import notice
from .tables import print_table


def search(
    *queries: Path,
    index: Path,
    top: int = 10,
    up: UpAxis | None = None,
    mask: Path | None = None,
    separate: bool = False,
    json: bool = False,
    html: Path | None = None,
) -> None:
    """Finds the shapes in an index that are nearest to a mesh, or to pictures of one object.

    Args:
        queries: Meshes, pictures or folders of them. Each mesh is a query, and all pictures
            together are one.
        index: The folder that `lightning index` wrote.
        top: How many shapes to find for each query.
        up: The axis that points up in the query meshes. The default is that of the indexed files.
        mask: For a background that is neither transparent nor plain: a picture that is white on
            the object, or a folder that holds STEM.png or STEM_mask.png for each picture.
        separate: Make each picture a query of its own.
        json: Print the results as JSON.
        html: Also write them, with thumbnails, as this self-contained page.
    """
    if top < 1:
        raise InputError(f"top is {top}; use 1 or more.")
    if html and (html.suffix.lower() not in (".html", ".htm") or html.is_dir()):
        raise InputError(f"{html} is not a name for a web page. Give --html FILE.html.")
    files = expand_inputs(queries, MESH_SUFFIXES + PICTURE_SUFFIXES)
    pictures = [path for path in files if path.name.lower().endswith(PICTURE_SUFFIXES)]
    meshes = [path for path in files if not path.name.lower().endswith(PICTURE_SUFFIXES)]
    masks = pair_masks(pictures, mask) if pictures else {}
    shapes = inference.ShapeIndex(index)
    answers: list[Answer] = []
    pooled: dict[Path, bytes] = {}

    def search_pictures(thumbnails: dict[Path, bytes]) -> None:
        paths = list(thumbnails)
        matches = shapes.search_pictures(paths, top, [masks[path] for path in paths])
        answers.append(Answer(paths, list(thumbnails.values()), matches))

    def take(path: Path) -> None:
        if path not in masks:
            mesh = read_mesh(path, up or shapes.up)
            answers.append(Answer([path], [mesh_thumbnail(mesh)], shapes.search_mesh(mesh, top)))
        elif separate:
            search_pictures({path: picture_thumbnail(path, masks[path])})
        else:
            pooled[path] = picture_thumbnail(path, masks[path])

    try:
        for_each_file([*meshes, *masks], take, "Searching")
    finally:
        if pooled:
            search_pictures(pooled)
        (_print_json if json else _print_tables)(answers)
        if html and answers:
            write_page(html, shapes, answers)
            notice(f"Page written to {html}")


def _print_json(answers: list[Answer]) -> None:
    entries = [
        {"query": answer.files, "matches": [vars(match) for match in answer.matches]}
        for answer in answers
    ]
    print(dumps(entries, indent=1, default=str))


def _print_tables(answers: list[Answer]) -> None:
    rows = []
    for answer in answers:
        first, *others = answer.files
        query = f"{first} and {len(others)} more" if others else first
        for rank, match in enumerate(answer.matches, start=1):
            rows.append((query if rank == 1 else "", rank, f"{match.distance:.4f}", match.name))
    if rows:
        print_table(["query", "rank", "distance", "shape"], rows)
