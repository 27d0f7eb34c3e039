"""The linear SVM that MVCNN fits on its descriptors: liblinear, one class against the rest."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from ..support.errors import InputError
from ..support.files import replacing

# 2^-4 to 2^4. Among equally good ones the first wins, which is the least extreme.
C_CHOICES = [2.0**power for power in sorted(range(-4, 5), key=abs)]
FOLDS = 5
# The 45 fits that choose C see this many principal components; the final fit sees everything.
SEARCH_COMPONENTS = 128
# liblinear's own default for its dual solver. scikit-learn's is a thousand times smaller.
TOLERANCE = 0.1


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


def fit_svm(descriptors: Tensor, labels: Tensor, classes: int) -> LinearSVM:
    """Fits descriptors [N, D] with labels [N] below `classes`. Equal input gives equal output."""
    points = descriptors.detach().to("cpu", torch.float64, copy=True).numpy()
    targets = labels.cpu().numpy()
    if not len(points) or not np.isfinite(points).all():
        raise InputError(
            "The SVM needs finite descriptors of at least one training shape. "
            "If training diverged, lower the learning rate."
        )
    # One shift and one scale keep the geometry, let the range of C suit any network, and spare
    # liblinear the thousands of passes that it needs far from the origin.
    centre = points.mean(0)
    points -= centre
    scale = np.linalg.norm(points) / np.sqrt(len(points)) or 1.0
    points /= scale

    c = _choose_c(_principal_components(points), targets, classes)
    weight, bias = _liblinear(points, targets, classes, c)
    weight /= scale
    return LinearSVM(torch.tensor(weight).float(), torch.tensor(bias - weight @ centre).float(), c)


def _principal_components(points: np.ndarray) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    if points.shape[1] <= SEARCH_COMPONENTS:
        return points
    left, lengths, _ = randomized_svd(points, SEARCH_COMPONENTS, n_iter=2, random_state=0)
    return left * lengths


def _choose_c(points: np.ndarray, labels: np.ndarray, classes: int) -> float:
    # Dealing the shapes out class by class stratifies the folds, however small a class is.
    dealt = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    folds = dealt.argsort() % FOLDS
    right = np.zeros(len(C_CHOICES))
    for fold in np.unique(folds):
        held = folds == fold
        training = points[~held], labels[~held]
        for choice, c in enumerate(C_CHOICES):
            weight, bias = _liblinear(*training, classes, c)
            # einsum, since a BLAS call would leave threads spinning beside liblinear.
            scores = np.einsum("nd,kd->nk", points[held], weight) + bias
            right[choice] += (scores.argmax(1) == labels[held]).sum()
    return C_CHOICES[right.argmax()]


def _liblinear(
    points: np.ndarray, labels: np.ndarray, classes: int, c: float
) -> tuple[np.ndarray, np.ndarray]:
    """Weight [K, D] and bias [K]. Never call it from threads: they share liblinear's generator."""
    from sklearn.svm import LinearSVC

    weight, bias = np.zeros((classes, points.shape[1])), np.full(classes, -np.inf)
    present = np.unique(labels)
    if len(present) < 2:
        bias[present] = 0
        return weight, bias
    # It warns of tiny classes, and of slow convergence at a C that is then not chosen.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        svm = LinearSVC(C=c, dual=True, tol=TOLERANCE, random_state=0).fit(points, labels)
    # Two classes share one hyperplane, which faces the second.
    sides = np.array([-1, 1]) if len(present) == 2 else np.ones(len(present))
    weight[present], bias[present] = sides[:, None] * svm.coef_, sides * svm.intercept_
    return weight, bias
