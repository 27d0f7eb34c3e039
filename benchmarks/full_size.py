"""Rehearses the papers' recipes at the size of the full data, on links to a few sample files.

    python -m benchmarks.full_size --renderings R2N2 --split_file ShapeNet.json \\
        --meshes ModelNet40 --names modelnet40_shape_list.txt [--keep FOLDER]

Without those, the samples and --count names are made up. Each file is a hard link, so folders are
listed and files looked up as in the real data, and the cache has its real size: about 11 GB. But
linked files are decoded once, so the cold start says little about the real one.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from shapelight.datamodules.sources.toys import find_toys
from shapelight.geometry import MESH_SUFFIXES
from shapelight.support.files import find_files

from .inputs import rendering_files
from .measure import Setting, in_new_process, sized

MISSING_CAR = "f9c1d7748c15499c6f2bd1c4e9adb41"
SPLITS = ("train", "val", "test")
STEPS = 2
WATCHER = "benchmarks.first_steps.FirstSteps"
TINY = ["--model.backbone=test_resnet", "--data.image_size=32", "--data.batch_size=2"]
NARROW = ["--model.encoder_width=4", "--model.decoder_width=4"]
# Each config's stages, and what is changed in it.
RECIPES = {
    "paper/3dmgnet": (
        ["autoencoder", "image", "joint"],
        ["--data.classes=null", "--model.pretrained=false", *sized([], [*TINY, *NARROW])],
    ),
    "paper/modelnet40_lmpf": (
        ["single_views", "shapes"],
        sized([], [*TINY, "--model.pool_after=null", "--data.rig=ring2"]),
    ),
}


def link_shapenet(samples: Path, split_file: Path, root: Path) -> None:
    """Every shape of the split file, but for the car that the real renderings lack."""
    own = shutil.copytree(samples, root.with_name("samples-r2n2"))
    places = [path.parent.relative_to(own / "ShapeNetVox32") for path in own.glob("*/*/*/*.binvox")]
    files = itertools.cycle(
        [
            [(path.parts[len(own.parts)], path) for path in own.glob(f"*/{at}/**/*.*")]
            for at in sorted(places)
        ]
    )
    for entry in json.loads(split_file.read_bytes()):
        for name in (name for split in SPLITS for name in entry[split] if name != MISSING_CAR):
            place = f"{entry['taxonomy_id']}/{name}"
            folders = {
                "ShapeNetVox32": f"{root}/ShapeNetVox32/{place}",
                "ShapeNetRendering": f"{root}/ShapeNetRendering/{place}/rendering",
            }
            for folder in folders.values():
                Path(folder).mkdir(parents=True)
            for part, path in next(files):
                os.link(path, f"{folders[part]}/{path.name}")
    shutil.copy(split_file, root / "ShapeNet.json")


def link_modelnet(samples: Path, names: list[str], root: Path) -> None:
    own = shutil.copytree(samples, root.with_name("samples-modelnet"))
    for name, mesh in zip(names, itertools.cycle(find_files(own, MESH_SUFFIXES))):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}{mesh.suffix}").hardlink_to(mesh)


def make_up(options: argparse.Namespace, scratch: Path) -> None:
    """Fills in the samples and lists that were not given."""
    folder = scratch / "toys" / "chair" / "train"
    shutil.copytree(find_toys(scratch, ["chair"], 6).root / "chair", folder)
    options.meshes = options.meshes or scratch / "toys"
    setting = Setting(scratch / "toys", scratch, "cpu", False)
    options.renderings = options.renderings or rendering_files(setting, 2)
    numbers = range(options.count)
    if not options.split_file:
        sides = {split: [f"{split}{number}" for number in numbers] for split in SPLITS}
        options.split_file = scratch / "split.json"
        options.split_file.write_text(json.dumps([{"taxonomy_id": "03001627", **sides}]))
    if not options.names:
        places = enumerate(itertools.product(("chair", "table"), ("train", "test"), numbers))
        options.names = scratch / "names.txt"
        options.names.write_text("\n".join(f"{c}/{s}/{c}_{at}" for at, (c, s, _) in places))


def lightning(*arguments: str) -> dict[str, float]:
    """Runs a command, and gives what FirstSteps has measured of it."""
    from shapelight.commands.main import run

    try:
        with contextlib.redirect_stdout(sys.stderr):
            run(list(arguments))
    except BaseException as ending:
        if type(ending).__name__ != "Measured":  # Importing it would import Lightning first.
            raise
        return ending.args[0]
    return {}


def rehearse(config: str, root: Path, scratch: Path, others: list[str]) -> str:
    stages, changes = RECIPES[config]
    arguments = [f"--config={config}", f"--data.root={root}", f"--data.cache_dir={scratch}/cache"]
    arguments += [*changes, *(f"--model.stages.{name}.epochs=1" for name in stages), *others]
    in_new_process(lightning, "prepare", *arguments)
    with tempfile.TemporaryDirectory() as run_dir:
        arguments += [f"--trainer.limit_{part}_batches={STEPS}" for part in ("train", "val")]
        arguments += [f"--run_dir={run_dir}", f"--trainer.callbacks+={WATCHER}"]
        launched = time.time()
        seen = in_new_process(lightning, "fit", *arguments)
    return (
        f"| `{config}` | {seen['shapes']:,} | {seen['first_batch_at'] - launched:.1f} s "
        f"| {seen['data_gb']:.2f} GB | {seen['steps']} | {seen['peak_gb']:.2f} GB |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("renderings", "split_file", "meshes", "names"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--count", type=int, default=4, help="made-up names in each part")
    parser.add_argument("--keep", type=Path, help="keeps the links and the cache here")
    parser.add_argument("--only", choices=list(RECIPES))
    options, others = parser.parse_known_args()  # The others go to `lightning fit`.
    with tempfile.TemporaryDirectory() as temporary:
        make_up(options, Path(temporary))
        scratch = (options.keep or Path(temporary)).absolute()
        roots = dict(zip(RECIPES, [scratch / "ShapeNet", scratch / "ModelNet40"], strict=True))
        if not (scratch / "ShapeNet").exists():
            link_shapenet(options.renderings, options.split_file, scratch / "ShapeNet")
            link_modelnet(options.meshes, options.names.read_text().split(), scratch / "ModelNet40")
        print("| config | shapes | first batch | memory after an epoch's reading | steps | peak |")
        print("| --- | --- | --- | --- | --- | --- |")
        for config in [options.only] if options.only else RECIPES:
            print(rehearse(config, roots[config], scratch, others), flush=True)


if __name__ == "__main__":
    main()
