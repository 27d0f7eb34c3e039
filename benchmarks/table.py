"""Times shapelight beside its baselines, as a Markdown table. Run nothing else meanwhile."""

import argparse
import os
import sys
import tempfile
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

from .measure import Setting, in_new_process, sized

MODULES = {
    "data_rows": ["views", "prepare", "loading"],
    "tensor_rows": ["contours", "retrieval", "iou"],
    "training_rows": ["mvcnn", "paper_mvcnn", "paper_mgnet", "multi_task"],
    "command_rows": ["startup", "commands", "overheads", "svm"],
}
GROUPS = {group: module for module, groups in MODULES.items() for group in groups}


def measure(group: str, setting: Setting) -> list[str]:
    with redirect_stdout(sys.stderr):
        rows = getattr(import_module(f"benchmarks.{GROUPS[group]}"), group)
        return [str(row) for row in rows(setting)]


def built_in_meshes(folder: Path) -> Path:
    from shapelight.datamodules import ToyShapes
    from shapelight.geometry import Mesh, read_mesh, write_mesh

    data = ToyShapes(shapes_per_class=sized(240, 5), val_fraction=0)
    for split in ("train", "test"):
        for shape in data.shapes(split):
            mesh, name = read_mesh(Path(shape.mesh)), Path(shape.id)
            z_up = Mesh(mesh.vertices[:, [2, 0, 1]], mesh.faces)
            write_mesh(z_up, folder / name.parent / split / f"{name.name}.off")
    return folder


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"the default is all: {' '.join(GROUPS)}")
    parser.add_argument(
        "--meshes", type=Path, help="ModelNet10; the default is the built-in shapes"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compiled", action="store_true", help="also train compiled on a CPU")
    options = parser.parse_args(arguments)
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"unknown groups: {' '.join(unknown)}")

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(
            SHAPELIGHT_CACHE=str(scratch / "cache"),
            WANDB_MODE="disabled",
            PYTHONPATH=os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
        )
        meshes = options.meshes or built_in_meshes(scratch / "built-in")
        setting = Setting(meshes.expanduser().absolute(), scratch, options.device, options.compiled)
        print("| work | ours | baseline | ratio | target | notes |\n" + "| --- " * 6 + "|")
        for group in options.groups or GROUPS:
            print(*in_new_process(measure, group, setting), sep="\n", flush=True)


if __name__ == "__main__":
    main()
