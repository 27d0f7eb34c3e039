"""`lightning embed`"""

from pathlib import Path

import numpy as np

from .. import inference
from ..geometry import MESH_SUFFIXES, UpAxis
from ..inference.descriptor_files import WRITERS, write_descriptors
from ..inference.index_files import read_as_indexed
from ..inference.index_store import Description, is_index
from ..inference.space import unit_blocks
from ..support.errors import InputError
from ..support.outputs import expand_inputs, keep_outcomes, raise_for_bad_files
from ..support.progress import notice
from .index import chosen_describer
from .tables import check_output


def embed(
    *inputs: Path,
    out: Path,
    index: Path | None = None,
    ckpt_path: Path | None = None,
    backbone: str | None = None,
    weights: Path | None = None,
    up: UpAxis | None = None,
    force: bool = False,
) -> None:
    """Writes the descriptors of meshes, or those of an index, with their names.

    Args:
        inputs: Mesh files and folders of them, or one index.
        out: A .npz, .csv or .parquet file.
        index: Describe the meshes as this index does, so that they compare with its descriptors.
        ckpt_path: Or describe them with a trained MVCNN. The default is a pretrained backbone.
        backbone: The pretrained backbone, as for `index`.
        weights: A file with that backbone's weights, in place of a download.
        up: The axis that points up in the files, as for `index`.
        force: Replace the file if it has other content.
    """
    check_output(out, "--out", *WRITERS)
    whole = any(map(is_index, inputs))
    if (whole or index) and (ckpt_path or backbone or weights):
        raise InputError("An index has its own model. Leave out the options that name another.")
    if whole and (len(inputs) > 1 or index or up):
        raise InputError("Give either one index and no --index or --up, or meshes.")
    rows: dict[str, np.ndarray] = {}
    problems: list[str] = []
    files = [] if whole else expand_inputs(inputs, MESH_SUFFIXES)
    if whole:
        shapes = inference.ShapeIndex(inputs[0])
        rows = dict(zip(shapes.names, shapes.descriptors, strict=True))
    elif index:
        queries = inference.ShapeIndex(index).queries(files, up)
        problems = keep_outcomes(
            files, queries, lambda path, query: rows.update({str(path): query.point}), "Reading"
        )
    else:
        describer = chosen_describer(ckpt_path, backbone, weights)
        problems = _describe(files, describer or inference.Describer.pretrained(), up, rows)
    if rows:
        write_descriptors(out, list(rows), np.array(list(rows.values())), force)
        notice(f"Descriptors written to {out}: {len(rows)}")
    raise_for_bad_files(problems, len(files))


def _describe(
    files: list[Path],
    describer: "inference.Describer",
    up: UpAxis | None,
    rows: dict[str, np.ndarray],
) -> list[str]:
    def keep(path: Path, description: Description) -> None:
        rows[str(path)] = unit_blocks(description.descriptor[None], describer.blocks)[0]

    about = {"up": up, "default_up": describer.spec.up}
    outcomes = describer.describe_all(files, lambda path: read_as_indexed(path, about, up))
    return keep_outcomes(files, outcomes, keep, "Describing")
