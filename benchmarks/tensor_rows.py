"""The contour loss and the metrics. Each checks that both sides agree."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torchmetrics import retrieval as stock

from shapelight.metrics import ShapeRetrieval, VoxelIoU
from shapelight.models import Contours, contour_loss

from .measure import Row, Setting, best_of, sized
from .plain_pytorch import SampledContours

THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)


def side_by_side(work: str, target: str, repeats: int, *sides: Callable[[], float]) -> Row:
    ours, theirs = (side() for side in sides)
    if abs(ours - theirs) > 1e-3 * abs(theirs):
        raise RuntimeError(f"{work}: we get {ours}, the baseline {theirs}")
    return Row(work, *(best_of(repeats, side) for side in sides), target)


def grids(count: int, device: str) -> tuple[Tensor, Tensor]:
    torch.manual_seed(0)
    probabilities = torch.rand(count, 32, 32, 32, device=device) ** 12
    return probabilities, (torch.rand_like(probabilities) < probabilities).float()


def contours(setting: Setting) -> Iterator[Row]:
    fast, plain = Contours().to(setting.device), SampledContours().to(setting.device)

    def step(loss: Callable[[Tensor, Tensor], Tensor], predicted: Tensor, truth: Tensor) -> float:
        (gradient,) = torch.autograd.grad(loss(predicted.requires_grad_(), truth), predicted)
        return gradient[0].norm().item()

    for count in sized((10, 64), [2]):
        losses = lambda predicted, truth: contour_loss(fast(predicted), fast(truth)), plain.loss
        sides = (partial(step, loss, *grids(count, setting.device)) for loss in losses)
        yield side_by_side(f"contour loss and gradient, batch {count}", "10x", 10, *sides)


def iou(setting: Setting) -> Iterator[Row]:
    def ours(probabilities: Tensor, truth: Tensor, batches: int) -> float:
        metric = VoxelIoU(THRESHOLDS)
        for _ in range(batches):
            metric.update(probabilities, truth)
        return sum(metric.compute().values()).item()

    def theirs(probabilities: Tensor, truth: Tensor, batches: int) -> float:
        scores = []
        for _ in range(batches):
            for predicted, solid in zip(probabilities, truth.bool(), strict=True):
                for threshold in THRESHOLDS:
                    above = predicted > threshold
                    scores.append((above & solid).sum() / (above | solid).sum())
        return torch.stack(scores).mean().item() * len(THRESHOLDS)

    for count, batches in sized([(10, 20), (64, 20)], [(2, 2)]):
        probabilities, truth = grids(count, setting.device)
        sides = (partial(side, probabilities, truth.byte(), batches) for side in (ours, theirs))
        yield side_by_side(
            f"IoU at five thresholds, {batches} batches of {count}", "10x", 5, *sides
        )


def retrieval(setting: Setting) -> Iterator[Row]:
    def ours(descriptors: Tensor, labels: Tensor) -> float:
        metric = ShapeRetrieval()
        metric.update(descriptors, labels)
        return metric.compute()["map"].item()

    def theirs(descriptors: Tensor, labels: Tensor) -> float:
        count = len(labels)
        others = ~torch.eye(count, dtype=torch.bool, device=labels.device)
        distances = torch.cdist(descriptors, descriptors)
        queries = torch.arange(count, device=labels.device)[:, None].expand(-1, count)
        given = (distances.max() + 1 - distances), labels[:, None] == labels, queries
        figures = []
        for metric in (
            stock.RetrievalMAP(),
            stock.RetrievalPrecision(top_k=1),
            stock.RetrievalRPrecision(),
            stock.RetrievalRecall(top_k=2 * count // 40),
            stock.RetrievalNormalizedDCG(),
        ):
            metric.update(*(each[others] for each in given))
            figures.append(metric.compute())
        return figures[0].item()

    for count in sized((400, 2468), [80]):
        torch.manual_seed(0)
        labels = torch.arange(count, device=setting.device) % 40
        descriptors = torch.randn(40, 512).to(labels.device)[labels] / 3
        descriptors += torch.randn_like(descriptors)
        sides = (partial(side, descriptors, labels) for side in (ours, theirs))
        target = "25x" if count == 2468 else ""
        yield side_by_side(f"five retrieval metrics, {count:,} shapes", target, 1, *sides)
