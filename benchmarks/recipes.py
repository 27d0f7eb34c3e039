"""A plain PyTorch MVCNN beside one of our configs: their figures, and their time to reach them."""

import argparse
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import timm
import torch
from sklearn.svm import LinearSVC
from torch import Tensor, nn

from shapelight.datamodules import ModelNet, Needs
from shapelight.metrics import ShapeRetrieval

from .measure import LIGHTNING, command, in_new_process, sized
from .plain_pytorch import NORMALISE

EPOCHS, BATCH_SIZE, IMAGE_SIZE = 3, 8, 112


def plain_mvcnn(root: Path, random_poses: bool) -> dict[str, float]:
    """ResNet-18 on 12 views with max pooling, in bf16. Timed with the views in memory."""
    data = ModelNet(root=root, image_size=IMAGE_SIZE, val_fraction=0, random_poses=random_poses)
    train, test = (
        data.fetch(split, range(len(data.shapes(split))), Needs()) for split in ("train", "test")
    )
    torch.manual_seed(0)
    net = timm.create_model(
        *sized(("resnet18.a1_in1k", True), ("test_resnet", False)), num_classes=0
    )
    head = nn.Linear(net.num_features, len(data.spec.classes))
    net.to(memory_format=torch.channels_last)
    start = time.perf_counter()

    def describe(views: Tensor) -> Tensor:
        images = NORMALISE(views.flatten(0, 1).expand(-1, 3, -1, -1) / 255)
        with torch.autocast("cpu", torch.bfloat16):
            features = net(images.contiguous(memory_format=torch.channels_last))
        return features.float().unflatten(0, views.shape[:2]).amax(1)

    orders = [torch.randperm(len(train["label"])) for _ in range(sized(EPOCHS, 1))]
    batches = [batch for order in orders for batch in order.split(BATCH_SIZE)]
    optimizer = torch.optim.AdamW([*net.parameters(), *head.parameters()], fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=len(batches))
    for batch in batches:
        optimizer.zero_grad()
        logits = head(describe(train["views"][batch]))
        nn.functional.cross_entropy(logits, train["label"][batch]).backward()
        optimizer.step()
        rates.step()
    training_seconds = time.perf_counter() - start

    net.eval()
    with torch.no_grad():
        known, unseen = (
            torch.cat([describe(views) for views in part["views"].split(BATCH_SIZE)])
            for part in (train, test)
        )
    retrieval = ShapeRetrieval()
    retrieval.update(unseen, test["label"])
    return {
        "accuracy": float((head(unseen).argmax(1) == test["label"]).float().mean()),
        "svm_accuracy": LinearSVC().fit(known, train["label"]).score(unseen, test["label"]),
        "map": float(retrieval.compute()["map"]),
        "seconds": time.perf_counter() - start,
        "training_seconds": training_seconds,
    }


def ours(config: str, root: Path, scratch: Path) -> dict[str, float]:
    """The whole command, from the mesh files and an empty cache."""
    options = (
        "--data.root",
        root,
        "--data.cache_dir",
        scratch / "empty",
        "--trainer.accelerator=cpu",
    )
    seconds, _ = command(
        LIGHTNING, "fit", "--config", config, "--run_dir", scratch / "run", *options
    )
    results = json.loads((scratch / "run" / "results.json").read_text())
    figures = {name: results[f"test/{name}"] for name in ("accuracy", "svm_accuracy", "map")}
    return figures | {"seconds": seconds}


def show(name: str, figures: dict[str, float]) -> None:
    print(f"{name}:", ", ".join(f"{key} {value:.4g}" for key, value in figures.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modelnet", type=Path)
    parser.add_argument("--config", help="without one, only the baseline runs")
    parser.add_argument(
        "--random-poses", action="store_true", help="turns each of the baseline's shapes, once"
    )
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        os.environ.update(SHAPELIGHT_CACHE=folder, WANDB_MODE="disabled")
        baseline = in_new_process(plain_mvcnn, options.modelnet, options.random_poses)
        show("plain PyTorch", baseline)
        if options.config:
            figures = ours(options.config, options.modelnet, Path(folder))
            show(options.config, figures)
            print(f"{baseline['seconds'] / figures['seconds']:.1f}x as fast")


if __name__ == "__main__":
    main()
