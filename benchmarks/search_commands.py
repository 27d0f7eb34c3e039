"""How long `index`, `search`, `score` and `classify` take from start to exit.

python -m benchmarks.search_commands INDEX CHECKPOINT [--labels CLA]: beside Python's imports.
python -m benchmarks.search_commands FOLDER CHECKPOINT --released CODE: each mesh, beside the
first release. CODE holds that as the package `shapelight`, and the checkpoint is one of its own.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from . import measure


def beside_imports(index: Path, checkpoint: Path, labels: Path | None, scratch: Path) -> None:
    from shapelight.geometry import Mesh, write_mesh
    from shapelight.inference import ShapeIndex

    shapes = ShapeIndex(index)
    known, new = shapes.root / shapes.names[0], scratch / "new.stl"
    mesh = shapes.read(known)
    write_mesh(Mesh(mesh.vertices * (1, 1.1, 1), mesh.faces), new)
    score = ["score", "--index", index, *(["--labels", labels] if labels else [])]
    commands = {
        "torch": {
            "`index`, nothing changed": ["index", shapes.root, "--out", index],
            "`search`, an indexed file": ["search", known, "--index", index],
            "`score --index`": score,
        },
        "timm": {
            "`search`, a new mesh": ["search", new, "--index", index],
            "`classify`, one mesh": ["classify", new, "--ckpt_path", checkpoint],
        },
    }

    def seconds(*arguments: object) -> float:
        return min(measure.command(*arguments)[0] for _ in range(measure.sized(2, 1)))

    for module, rows in commands.items():
        base = seconds(sys.executable, "-c", f"import {measure.sized(module, 'sys')}")
        for name, arguments in rows.items():
            ours = seconds(measure.LIGHTNING, *arguments)
            print(f"| {name} | {ours:.2f} s | {ours / base:.2f} of `import {module}` |", flush=True)


def each_mesh(folder: Path, checkpoint: Path, scratch: Path, share: int) -> None:
    """Prints the time that each mesh adds, which is what a run on many takes beyond one on few."""
    from shapelight.commands.main import run

    meshes = sorted(folder.glob("*/test/*.off"))
    commands = {
        "`classify`": (1, "classify {} --ckpt_path {ckpt}"),
        "`index`, the same model": (1, "index {} --out {}-trained --ckpt_path {ckpt}"),
        "`index`, the default": (share, "index {} --out {}-default"),
    }
    for name, (step, line) in commands.items():
        times, many = [], meshes[::step]
        for number, chosen in enumerate([many[:1], many[:1], many]):  # The first warms up.
            (links := scratch / f"{len(name)}-{number}").mkdir()
            for mesh in chosen:
                (links / mesh.name).symlink_to(mesh.resolve())
            start = time.perf_counter()
            with contextlib.redirect_stdout(None):
                run([word.format(links, ckpt=checkpoint) for word in line.split()])
            times.append(time.perf_counter() - start)
        each = (times[2] - times[1]) / (len(many) - 1)
        print(f"| {name}, {len(many)} meshes | {1e3 * each:.1f} ms a mesh |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--released", type=Path)
    parser.add_argument("--share", type=int, default=5, help="the default model takes 1 mesh in N")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        if (options.shapes / "index.sqlite").exists():
            return beside_imports(options.shapes, options.checkpoint, options.labels, Path(folder))
        each_mesh(options.shapes, options.checkpoint, Path(folder), options.share)
    if options.released:
        print("The first release:", flush=True)
        again = sys.executable, "-m", __spec__.name, options.shapes, options.checkpoint
        environment = os.environ | {"PYTHONPATH": str(options.released)}
        subprocess.run([*again, f"--share={options.share}"], env=environment, check=True)


if __name__ == "__main__":
    main()
