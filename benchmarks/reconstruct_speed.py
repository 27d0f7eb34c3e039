"""Times `reconstruct` for each picture: `python -m benchmarks.reconstruct_speed CHECKPOINT`.

Half of the pictures are RGBA, and half are JPEGs on white. Starting the program is left out.
"""

import argparse
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from shapelight.datamodules import ToyShapes
from shapelight.geometry import read_mesh, render
from shapelight.inference import Reconstructor

from . import measure

# It runs the command twice, and keeps the time of the second run.
TIMED = """
import pathlib, sys, time
folder, clock, first, *arguments = sys.argv[1:]
sys.path[:0] = filter(None, [folder])
from shapelight.commands.main import run
import shapelight.commands.main
assert shapelight.commands.main.__file__.startswith(folder), "It needs shapelight/__init__.py."
run(["reconstruct", first, *arguments[1:]])
start = time.perf_counter()
run(["reconstruct", *arguments])
pathlib.Path(clock).write_text(str(time.perf_counter() - start))
"""


def write_pictures(folder: Path, count: int) -> list[Path]:
    data = ToyShapes(root=folder / "toys", classes=["chair"], shapes_per_class=max(count // 8, 1))
    meshes = [read_mesh(shape.mesh) for shape in data.collection.shapes]
    views = [
        view for seed, mesh in enumerate(meshes) for view in render(mesh, "random8", 512, seed=seed)
    ]
    (folder := folder / "pictures").mkdir()
    for number, grey in enumerate(views[:count]):
        if number % 2:
            rgba = np.dstack([grey, grey, grey, np.uint8(255) * (grey > 0)])
            Image.fromarray(rgba).save(folder / f"{number}.png", compress_level=1)
        else:
            white = Image.fromarray(np.where(grey > 0, grey, 255)).convert("RGB")
            white.save(folder / f"{number}.jpg", quality=90)
    return sorted(folder.iterdir())


def seconds_for_each(release: str, pictures: list[Path], *options: object) -> float:
    folder = pictures[0].parent
    clock, out = folder.with_name("clock"), folder.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    # A name of its own, as the second run may not replace the first one's files.
    first = shutil.copy(pictures[0], folder.with_name(f"first{pictures[0].suffix}"))
    measure.command(
        sys.executable, "-c", TIMED, release, clock, first, folder, "--out", out, *options
    )
    return float(clock.read_text()) / len(pictures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--pictures", type=int, default=200)
    parser.add_argument("--threshold", type=float, default=0.3)
    parser.add_argument(
        "--release", type=Path, help="a folder that holds another version, as shapelight/"
    )
    parser.add_argument("--photos", type=Path, nargs="+", help="times these alone, mask included")
    options = parser.parse_args()
    if options.photos:
        reconstructor, times = Reconstructor(options.checkpoint, options.threshold), []
        with TemporaryDirectory() as scratch:
            for photo in options.photos[:1] + options.photos:
                start = time.perf_counter()
                shape = reconstructor(photo)
                shape.write(Path(scratch, "shape.glb"))
                shape.preview().save(Path(scratch, "preview.png"))
                times.append(time.perf_counter() - start)
        print(measure.Row("a photo", np.median(times[1:]), note=f"at most {max(times[1:]):.2f} s"))
        return
    given = "--ckpt_path", options.checkpoint, "--threshold", options.threshold
    with TemporaryDirectory() as scratch:
        pictures = write_pictures(Path(scratch), options.pictures)
        ours = seconds_for_each("", pictures, *given)
        baseline = options.release and seconds_for_each(
            str(options.release.resolve()), pictures, *given
        )
    print(measure.Row(f"each of {len(pictures)} pictures", ours, baseline))


if __name__ == "__main__":
    main()
