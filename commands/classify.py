"""`lightning classify`"""

from json import dumps
from pathlib import Path

from .. import inference
from ..geometry import MESH_SUFFIXES, UpAxis
from ..support.errors import InputError
from ..support.outputs import expand_inputs, for_each_file
from .tables import print_table


def classify(
    *meshes: Path, ckpt_path: Path, top: int = 3, up: UpAxis | None = None, json: bool = False
) -> None:
    """Prints the likeliest classes of meshes, with their probabilities.

    Args:
        meshes: Mesh files, or folders of them.
        ckpt_path: A trained MVCNN.
        top: How many classes to print for each mesh.
        up: The axis that points up in the files: z in ModelNet, y in ShapeNet and most glTF.
            The default is that of the model's training data.
        json: Print the results as JSON.
    """
    if top < 1:
        raise InputError(f"top is {top}; use 1 or more.")
    files = expand_inputs(meshes, MESH_SUFFIXES)
    classifier = inference.Classifier(ckpt_path)
    results: dict[Path, list[tuple[str, float]]] = {}

    def name_classes(path: Path) -> None:
        results[path] = list(classifier(path, up).items())[:top]

    try:
        for_each_file(files, name_classes, "Classifying")
    finally:
        (_print_json if json else _print_table)(results)


def _print_json(results: dict[Path, list[tuple[str, float]]]) -> None:
    entries = [
        {"file": str(path), "classes": [{"class": name, "probability": p} for name, p in classes]}
        for path, classes in results.items()
    ]
    print(dumps(entries, indent=1))


def _print_table(results: dict[Path, list[tuple[str, float]]]) -> None:
    rows = [
        ("" if rank else path, name, f"{probability:.3f}")
        for path, classes in results.items()
        for rank, (name, probability) in enumerate(classes)
    ]
    if rows:
        print_table(["mesh", "class", "probability"], rows)
