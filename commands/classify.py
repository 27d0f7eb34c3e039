"""`lightning classify`"""

from json import dumps
from pathlib import Path

from .. import inference
from ..geometry import MESH_SUFFIXES, UpAxis
from ..inference.labelling import UNKNOWN, Label
from ..support.errors import InputError
from ..support.memory import keep_freed_memory
from ..support.outputs import expand_inputs, keep_outcomes, raise_for_bad_files
from ..support.progress import notice
from ..support.spreadsheets import write_csv
from .tables import check_output, print_table


def classify(
    *meshes: Path,
    ckpt_path: Path | None = None,
    index: Path | None = None,
    labels: Path | None = None,
    threshold: float | None = None,
    top: int = 3,
    up: UpAxis | None = None,
    json: bool = False,
    csv: Path | None = None,
    force: bool = False,
) -> None:
    """Prints the likeliest classes of meshes, and "unknown" for one that is like none of them.

    Args:
        meshes: Mesh files, or folders of them.
        ckpt_path: A trained MVCNN.
        index: In place of that, an index of a few examples of each class.
        labels: The examples' classes: a CSV file with the columns mesh and class, or a .cla file.
            The default is the names of the indexed folders.
        threshold: The confidence below which a mesh is unknown; -1 for never. The default is one
            that 95% of the validation shapes or examples reach.
        top: How many classes to print for each mesh.
        up: The axis that points up in the files. The default is the format's own (glTF, FBX,
            3MF), or else that of the model's training data or of the index.
        json: Print the results as JSON.
        csv: Also write them to this file, with a row for each mesh.
        force: Replace that file if it has other content.
    """
    if top < 1:
        raise InputError(f"top is {top}; use 1 or more.")
    check_output(csv, "--csv", ".csv")
    keep_freed_memory()
    files = expand_inputs(meshes, MESH_SUFFIXES)
    classifier: inference.Classifier | inference.IndexClassifier
    if index and not ckpt_path:
        classifier = inference.IndexClassifier(index, labels, threshold)
    elif ckpt_path and not (index or labels):
        classifier = inference.Classifier(ckpt_path, threshold)
        if classifier.threshold is None:
            notice(f"{ckpt_path} has no threshold from validation, so no mesh is called unknown.")
    else:
        raise InputError("Give either --ckpt_path, or --index and perhaps its --labels.")
    results: dict[Path, Label] = {}
    outcomes = classifier.label_all(files, up)
    problems = keep_outcomes(files, outcomes, results.__setitem__, "Classifying")
    (_print_json if json else _print_table)(results, top)
    if csv and results:
        _write_csv(csv, results, top, force)
    raise_for_bad_files(problems, len(files))


def _likeliest(label: Label, top: int) -> list[tuple[str, float]]:
    return list(label.classes.items())[:top]


def _print_json(results: dict[Path, Label], top: int) -> None:
    entries = [
        {
            "file": str(path),
            "class": label.name,
            "confidence": label.confidence,
            "classes": [{"class": name, "probability": p} for name, p in _likeliest(label, top)],
        }
        for path, label in results.items()
    ]
    print(dumps(entries, indent=1))


def _print_table(results: dict[Path, Label], top: int) -> None:
    rows: list[tuple[object, ...]] = []
    for path, label in results.items():
        lines = [(name, f"{probability:.3f}") for name, probability in _likeliest(label, top)]
        if label.name != lines[0][0]:
            lines.insert(0, (UNKNOWN, ""))
        rows += [("" if place else path, *line) for place, line in enumerate(lines)]
    if rows:
        print_table(["mesh", "class", "probability"], rows)


def _write_csv(path: Path, results: dict[Path, Label], top: int, force: bool) -> None:
    rows = [
        [str(file), label.name, label.confidence, *sum(_likeliest(label, top), ())]
        for file, label in results.items()
    ]
    ranks = range(1, (len(rows[0]) - 1) // 2)
    ranked = [f"{name}_{rank}" for rank in ranks for name in ("class", "probability")]
    write_csv(path, ["mesh", "class", "confidence", *ranked], rows, force)
