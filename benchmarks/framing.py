"""What `reconstruct` makes of test shapes' views as picture files: framed or not, fused or not."""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from shapelight.commands.cli import ShapeCLI
from shapelight.datamodules import Needs
from shapelight.inference import Reconstructor

from .photos import iou


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a model that reconstructs from grey views")
    parser.add_argument("--every", type=int, default=5, help="takes each nth test shape")
    parser.add_argument("--views", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--threshold", type=float, default=0.3)
    options = parser.parse_args()
    data = ShapeCLI("test", ["--ckpt_path", options.checkpoint]).datamodule
    reconstructor, scores = Reconstructor(options.checkpoint, options.threshold), defaultdict(list)

    indices = range(0, len(data.shapes("test")), options.every)
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{view}.png") for view in range(max(options.views))]
        for index in indices:
            batch = data.fetch("test", [index], Needs(len(files), voxels=True))
            for file, (grey,) in zip(files, batch["views"][0].numpy(), strict=True):
                Image.fromarray(grey).save(file)
            for reframe in (False, True):
                for count in options.views:
                    grid = reconstructor.fuse(files[:count], reframe=reframe).grid()
                    scores[reframe, count].append(iou(grid, batch["voxels"][0].bool().numpy()))
    for (reframe, count), values in scores.items():
        print(
            f"reframe {reframe}, {count} views: IoU {np.mean(values):.3f} of {len(values)} shapes"
        )


if __name__ == "__main__":
    main()
