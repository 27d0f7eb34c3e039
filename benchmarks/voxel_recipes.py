"""How long the voxel recipes train, beside the first release's.

python -m benchmarks.voxel_recipes CHAIRS [options of fit]

It times some warm steps of each stage, and multiplies by the stage's length.
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

from shapelight.commands.cli import ShapeCLI

from . import measure

FIRST = str(Path(__file__).with_name("first_voxel_recipe.yaml"))
RECIPES = "best/3dmgnet_voxels", "best/3dmgnet_voxels_fast"


def training_seconds(config: str, options: list[str]) -> float:
    whole = ShapeCLI("fit", [f"--config={config}", *options])
    stages, shapes = whole.model.schedule.stages, len(whole.datamodule.shapes("train"))
    with TemporaryDirectory() as folder:
        measure.command(
            *(measure.LIGHTNING, "fit", f"--config={config}", *options, f"--run_dir={folder}"),
            *(f"--model.stages.{name}.epochs=1" for name in stages),
            f"--trainer.limit_train_batches={measure.sized(40, 2)}",
            f"--trainer.log_every_n_steps={measure.sized(10, 1)}",
            *("--trainer.limit_val_batches=0", "--trainer.limit_test_batches=0"),
        )
        with Path(folder, "metrics.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["shapes_per_second"]]
    # A stage's last report is its warmest.
    speeds = {row["stage"]: float(row["shapes_per_second"]) for row in rows}
    pairs = zip(stages.values(), speeds.values(), strict=True)
    return sum(stage.epochs * shapes / speed for stage, speed in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chairs", type=Path)
    known, others = parser.parse_known_args()
    options = [f"--data.root={known.chairs}", *others]
    first = training_seconds(FIRST, options)
    for config in RECIPES:
        print(measure.Row(config, training_seconds(config, options), first), flush=True)


if __name__ == "__main__":
    main()
