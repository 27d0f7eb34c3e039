"""`lightning search`"""

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from ..geometry import MESH_SUFFIXES, UpAxis
from ..inference.search_page import Answer, write_page
from ..inference.shape_index import Query, ShapeIndex
from ..pictures.files import PICTURE_SUFFIXES
from ..support.errors import InputError, or_raise
from ..support.outputs import expand_inputs, raise_for_bad_files, try_each_file
from ..support.progress import notice
from ..support.spreadsheets import write_csv
from .tables import check_output, print_table

if TYPE_CHECKING:
    from ..pictures.finding import FoundObject


def search(
    *queries: Path,
    index: Path,
    top: int = 10,
    up: UpAxis | None = None,
    mask: Path | None = None,
    box: str | None = None,
    point: str | None = None,
    separate: bool = False,
    json: bool = False,
    csv: Path | None = None,
    html: Path | None = None,
    force: bool = False,
) -> None:
    """Finds the shapes in an index that are nearest to a mesh, or to pictures of one object.

    Args:
        queries: Meshes, pictures or folders of them. Each mesh is a query, and all pictures
            together are one.
        index: The folder that `lightning index` wrote.
        top: How many shapes to find for each query.
        up: The axis that points up in the query meshes, which matters to a trained model only.
            The default is the format's own (glTF, FBX, 3MF), or else that of the indexed files.
        mask: A picture that is white on the object, or a folder that holds STEM.png or
            STEM_mask.png for each picture. Without it, the object is found.
        box: LEFT,TOP,RIGHT,BOTTOM of the object in pixels, to pick one among several.
        point: X,Y of a pixel on the object, likewise.
        separate: Make each picture a query of its own.
        json: Print the results as JSON.
        csv: Also write them to this file, with a row for each match.
        html: Also write them, with thumbnails, as this self-contained page.
        force: Replace those files if they have other content.
    """
    if top < 1:
        raise InputError(f"top is {top}; use 1 or more.")
    check_output(csv, "--csv", ".csv")
    check_output(html, "--html", ".html", ".htm")
    files = expand_inputs(queries, MESH_SUFFIXES + PICTURE_SUFFIXES)
    pictures = [path for path in files if path.name.lower().endswith(PICTURE_SUFFIXES)]
    meshes = [path for path in files if not path.name.lower().endswith(PICTURE_SUFFIXES)]
    if (mask or box or point) and not pictures:
        raise InputError("--mask, --box and --point are for pictures, and no query is one.")
    masks = {}
    if pictures:
        from ..pictures.masks import pair_masks

        masks = pair_masks(pictures, mask)
    if (box or point) and len(masks) > 1:
        raise InputError("A --box or --point belongs to one picture. Search by one at a time.")
    shapes = ShapeIndex(index)
    described = shapes.queries(meshes, up)
    answers: list[Answer] = []
    pooled: dict[Path, FoundObject] = {}

    def search_mesh(path: Path, query: Query) -> None:
        matches = shapes.search_query(query, top)
        answers.append(Answer([path], [query.description.thumbnail], matches))

    def search_objects(objects: "dict[Path, FoundObject]") -> None:
        from ..inference.thumbnails import object_thumbnail

        thumbnails = [object_thumbnail(found) if html else b"" for found in objects.values()]
        answers.append(
            Answer([*objects], thumbnails, shapes.search_objects([*objects.values()], top))
        )

    def take(path: Path) -> None:
        if path not in masks:
            return search_mesh(path, or_raise(next(described)))
        from ..inference.photos import find_object
        from ..pictures.finding import pixels

        found = {path: find_object(path, masks[path], pixels(box), pixels(point))}
        return search_objects(found) if separate else pooled.update(found)

    if masks:
        shapes.check_takes_pictures()
        # A model that cannot be loaded is no fault of a picture.
        shapes.describer.get_ready(0, photos=True)
    problems = try_each_file([*meshes, *masks], take, "Searching")
    if pooled:
        search_objects(pooled)
    (_print_json if json else _print_table)(answers)
    if csv and answers:
        _write_csv(csv, answers, force)
    if html and answers:
        write_page(html, shapes, answers, force)
        notice(f"Page written to {html}")
    raise_for_bad_files(problems, len(meshes) + len(masks))


def _print_json(answers: list[Answer]) -> None:
    entries = [
        {"query": answer.files, "matches": [vars(match) for match in answer.matches]}
        for answer in answers
    ]
    print(dumps(entries, indent=1, default=str))


def _print_table(answers: list[Answer]) -> None:
    rows = []
    for answer in answers:
        first, *others = answer.files
        query = f"{first} and {len(others)} more" if others else first
        for rank, match in enumerate(answer.matches, start=1):
            rows.append((query if rank == 1 else "", rank, f"{match.distance:.4f}", match.name))
        if not answer.matches:
            notice(f"{query} is the only shape in the index.")
    if rows:
        print_table(["query", "rank", "distance", "shape"], rows)


def _write_csv(path: Path, answers: list[Answer], force: bool) -> None:
    rows = [
        ("; ".join(map(str, answer.files)), rank, match.distance, match.name, str(match.path))
        for answer in answers
        for rank, match in enumerate(answer.matches, start=1)
    ]
    write_csv(path, ["query", "rank", "distance", "name", "path"], rows, force)
