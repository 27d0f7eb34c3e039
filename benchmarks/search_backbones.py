"""Retrieval quality and speed of pretrained backbones, which chose the default of `index`.

python -m benchmarks.search_backbones MODELNET10
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

from shapelight.geometry import cameras, read_mesh, render
from shapelight.metrics import ShapeRetrieval
from shapelight.models import Backbone
from shapelight.models.batch import DataSpec
from shapelight.models.preprocess import to_images

SHAPES_PER_CLASS = 15
RESNET, DINO = "resnet18.a1_in1k", "vit_small_patch14_dinov2.lvd142m"
# Backbone, image size, views.
CANDIDATES = [(RESNET, 96, 12), (DINO, 84, 6), (DINO, 112, 6), (RESNET, 128, 6), (DINO, 56, 12)]
VIEW_SIZE = 168


@torch.inference_mode()
def main(root: Path) -> None:
    folders = sorted(root.glob("*/train"))
    meshes = [read_mesh(f, "z") for d in folders for f in sorted(d.iterdir())[:SHAPES_PER_CLASS]]
    labels = torch.arange(len(folders)).repeat_interleave(SHAPES_PER_CLASS)
    print("backbone size views pooling mAP NN picture_precision@10 cpu_ms")
    for name, size, count in CANDIDATES:
        backbone = Backbone(name, 1, size)
        backbone.load_pretrained()
        backbone.eval()
        spec = DataSpec([], f"ring{count}", "z", VIEW_SIZE, False, size, None, 32)
        features, pictures, seconds = [], [], 0.0
        for seed, mesh in enumerate(meshes):
            # The last view, from a random side, stands for a picture query.
            views = render(mesh, cameras(spec.rig) + cameras("random1", seed), VIEW_SIZE, threads=1)
            images = to_images(torch.from_numpy(views)[None, :, None], spec)[0]
            start = time.process_time()
            features.append(backbone(images[:-1]))
            seconds += time.process_time() - start
            pictures.append(images[-1])
        queries = normalize(torch.cat([backbone(part) for part in torch.stack(pictures).split(16)]))
        stacked = torch.stack(features)
        for pooling, pooled in ("max", stacked.amax(1)), ("mean", stacked.mean(1)):
            metric = ShapeRetrieval()
            metric.update(normalize(pooled), labels)
            figures = metric.compute()
            distances = torch.cdist(queries, normalize(pooled)).fill_diagonal_(np.inf)
            found = labels[distances.topk(10, largest=False).indices]
            precision = (found == labels[:, None]).float().mean()
            row = f"{figures['map']:.3f} {figures['nn']:.3f} {precision:.3f}"
            print(name, size, count, pooling, row, round(1000 * seconds / len(meshes)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
