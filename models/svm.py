"""The linear SVM that MVCNN fits on its descriptors, one class against the rest.

It has liblinear's objective, |w|^2 / 2 + C * the sum of squared hinge losses, with the bias as the
weight of a constant 1. All classes and folds are solved together, by matrix products.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn import functional

from ..support.errors import InputError
from ..support.files import replacing

C_CHOICES = [2.0**power for power in range(-4, 5)]
FOLDS = 5
# The fits that choose C see so many principal components, and score so many classes. So many
# shapes stand for those of all other classes.
SEARCH_COMPONENTS, SEARCH_CLASSES, SEARCH_OTHERS = 128, 40, 2000
CLASSES_AT_ONCE = 64
# A solver stops once no step gains more than this share of its |w|^2.
SEARCH_TOLERANCE, TOLERANCE = 1e-3, 1e-5
MOST_STEPS, NEWTON_STEPS = 500, 2


@dataclass(frozen=True)
class LinearSVM:
    """A class's score is `descriptor @ weight[class] + bias[class]`.

    Attributes:
        weight: [K, D] float32, for descriptors as the network gives them.
        bias: [K] float32. It is minus infinity for a class that had no training shape.
        c: The penalty that cross-validation chose.
    """

    weight: Tensor
    bias: Tensor
    c: float

    def predict(self, descriptors: Tensor) -> Tensor:
        """Labels [N] for descriptors [N, D], on their device. Autocast leaves float64 alone."""
        precise = descriptors.double()
        return torch.addmm(self.bias.to(precise), precise, self.weight.to(precise).T).argmax(1)

    def save(self, path: Path) -> None:
        tensors = {"weight": self.weight, "bias": self.bias, "c": torch.tensor(self.c)}
        with replacing(path) as partial:
            partial.write_bytes(save(tensors))

    @classmethod
    def load(cls, path: Path) -> "LinearSVM":
        try:
            tensors = load_file(path)
            return cls(tensors["weight"], tensors["bias"], tensors["c"].item())
        except (SafetensorError, KeyError) as error:
            message = f"{path} is not a saved SVM ({error}). `lightning test` writes it anew."
            raise InputError(message) from error


@torch.no_grad()
def fit_svm(descriptors: Tensor, labels: Tensor, classes: int) -> LinearSVM:
    """Fits descriptors [N, D] with labels [N] below `classes`. Equal input gives equal output."""
    points, labels = descriptors.to("cpu", torch.float32), labels.cpu()
    if not len(points) or not points.isfinite().all():
        raise InputError(
            "The SVM needs finite descriptors of at least one training shape. "
            "If training diverged, lower the learning rate."
        )
    # One shift and one scale keep the geometry, and let the range of C suit any network.
    centre = points.mean(0)
    points = points - centre
    scale = points.square().sum(1).mean().sqrt().item() or 1.0
    points /= scale
    present, labels = labels.unique(return_inverse=True)

    with torch.autocast("cpu", enabled=False):
        axes = _principal_axes(points)
        c = _choose_c(points @ axes, labels)
        solver = _Solver(points, axes)
        blocks = torch.arange(len(present)).split(CLASSES_AT_ONCE)
        planes = torch.cat([solver.solve(_sides(labels, each), c, TOLERANCE) for each in blocks])
        weight, bias = torch.zeros(classes, len(centre)), torch.full((classes,), -torch.inf)
        weight[present] = planes[:, :-1] / scale
        bias[present] = planes[:, -1] - weight[present] @ centre
    return LinearSVM(weight, bias, c)


def _principal_axes(points: Tensor) -> Tensor:
    """[D, at most SEARCH_COMPONENTS], orthonormal."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return torch.svd_lowrank(points, min(SEARCH_COMPONENTS, *points.shape))[2]


def _sides(labels: Tensor, classes: Tensor) -> Tensor:
    """[K, N]: 1 where a point is of the class, else -1."""
    return torch.where(classes[:, None] == labels, 1.0, -1.0)


def _choose_c(points: Tensor, labels: Tensor) -> float:
    classes = _closest_classes(points, labels)
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    is_scored = torch.isin(labels[shuffled], classes)
    scored, others = shuffled[is_scored], shuffled[~is_scored]
    # Dealing the shapes out class by class stratifies the folds, however small a class is.
    kept = torch.cat([scored[labels[scored].argsort(stable=True)], others[:SEARCH_OTHERS]])
    points, labels, folds = points[kept], labels[kept], torch.arange(len(kept)) % FOLDS
    training = folds != torch.arange(FOLDS)[:, None, None]
    sides = (_sides(labels, classes) * training).flatten(0, 1)
    sides[:, len(scored) :] *= max(1, len(others) / SEARCH_OTHERS) ** 0.5
    solver = _Solver(points, torch.eye(points.shape[1]))
    right, planes = {}, None
    for c in C_CHOICES:
        planes = solver.solve(sides, c, SEARCH_TOLERANCE, start=planes)
        scores = (planes @ solver.points.T).unflatten(0, (FOLDS, -1))
        held_out = scores[folds, :, torch.arange(len(labels))]
        right[c] = int((classes[held_out.argmax(1)] == labels).sum())
    # Among equally good ones, the least extreme.
    return max(C_CHOICES, key=lambda c: (right[c], -max(c, 1 / c)))


def _closest_classes(points: Tensor, labels: Tensor) -> Tensor:
    """The classes whose centres lie nearest to another's, where C decides the most."""
    counts = labels.bincount()
    centres = torch.zeros(len(counts), points.shape[1]).index_add(0, labels, points)
    centres /= counts[:, None]
    nearest = torch.cdist(centres, centres).fill_diagonal_(torch.inf).amin(1)
    return nearest.argsort(stable=True)[:SEARCH_CLASSES]


class _Solver:
    """Preconditioned conjugate gradients, for centred points [N, D] with principal axes [D, A]."""

    def __init__(self, points: Tensor, axes: Tensor) -> None:
        self.points = functional.pad(points, (0, 1), value=1.0)
        self.axes = torch.block_diag(axes, torch.ones(1, 1))
        self.energies = (self.points @ self.axes).square().sum(0)

    def solve(
        self, sides: Tensor, c: float, tolerance: float, start: Tensor | None = None
    ) -> Tensor:
        """The M hyperplanes [M, D + 1] for `sides` [M, N].

        A side is 1 or -1, times the root of the point's weight.
        """
        planes = torch.zeros(len(sides), self.points.shape[1]) if start is None else start
        slack = sides.abs() - sides * (planes @ self.points.T)  # The hinge loss, where positive.
        direction = last_gradient = torch.zeros_like(planes)
        last_size = torch.full((len(planes), 1), torch.inf)
        for _ in range(MOST_STEPS):
            losses = slack.relu()
            gradient = planes - 2 * c * ((losses * sides) @ self.points)
            scaled = self._preconditioned(gradient, 2 * c * losses.sign_().mean(1, keepdim=True))
            # Polak and Ribiere's rule.
            kept = (_dot(scaled, gradient - last_gradient) / last_size).nan_to_num(0, 0).relu()
            direction = kept * direction - scaled
            last_gradient, last_size = gradient, _dot(scaled, gradient)

            # Newton's method finds the minimum along each direction.
            before, rates = planes, (direction @ self.points.T).mul_(sides)
            for _ in range(NEWTON_STEPS):
                active = slack.relu().sign_().mul_(rates)
                slope = _dot(planes, direction) - 2 * c * _dot(active, slack)
                curvature = _dot(direction, direction) + 2 * c * _dot(active, rates)
                step = (-slope / curvature).nan_to_num(0, 0, 0)
                planes = planes + step * direction
                slack.addcmul_(step, rates, value=-1)
            if (_dot(gradient, before - planes).abs() <= tolerance * _dot(planes, planes)).all():
                break
        return planes

    def _preconditioned(self, gradient: Tensor, weight: Tensor) -> Tensor:
        """Divides by the curvature that all points would give, each with `weight` [M, 1]."""
        along, beyond = 1 / (1 + weight * self.energies), 1 / (1 + weight * self.energies.min())
        return beyond * gradient + (gradient @ self.axes * (along - beyond)) @ self.axes.T


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)
