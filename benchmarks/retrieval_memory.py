"""Time and peak memory of the retrieval metrics: `python -m benchmarks.retrieval_memory`."""

import argparse
import sys
import time

import torch

from shapelight.metrics import ShapeRetrieval

from .measure import peak_gb

LIMIT_GB = 2
BATCH = 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=50_000)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--classes", type=int, default=40)
    options = parser.parse_args()

    start_gb, start = peak_gb(), time.perf_counter()
    torch.manual_seed(0)
    centres = 0.3 * torch.randn(options.classes, options.width)
    metric = ShapeRetrieval()
    for index in torch.arange(options.shapes).split(BATCH):
        labels = torch.randint(options.classes, index.shape)
        descriptors = (centres[labels] + torch.randn(len(index), options.width)).relu()
        metric.update(descriptors, labels, index)
    figures = metric.compute()

    used_gb = peak_gb() - start_gb
    print(
        f"{options.shapes:,} x {options.width}: mAP {figures['map']:.4f} in "
        f"{time.perf_counter() - start:.1f} s, peak {used_gb:.2f} GB above the start"
    )
    if used_gb >= LIMIT_GB:
        sys.exit(f"That is over the limit of {LIMIT_GB} GB.")


if __name__ == "__main__":
    main()
