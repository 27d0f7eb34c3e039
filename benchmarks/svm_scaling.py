"""The SVM beside liblinear as the classes grow: `python -m benchmarks.svm_scaling`."""

import argparse
import time
import warnings

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from torch import Tensor

from shapelight.models.svm import C_CHOICES, FOLDS, SEARCH_COMPONENTS, fit_svm


def made_up(classes: int, shapes: int, width: int) -> tuple[Tensor, Tensor]:
    """Like a network's descriptors: positive, with a falling spectrum and classes that overlap."""
    torch.manual_seed(0)
    labels = torch.arange(classes * shapes) % classes
    hidden = torch.randn(classes, width)[labels] + 3 * torch.randn(len(labels), width)
    spectrum = torch.arange(1, width + 1) ** -0.5
    return (hidden * spectrum @ torch.randn(width, width) + 2).relu(), labels


def liblinear(known: np.ndarray, labels: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """With the same scaling and search, and liblinear's own loose tolerance."""
    centre, scale = known.mean(0), np.sqrt(known.var(0).sum())
    known, unseen = (known - centre) / scale, (unseen - centre) / scale
    svm = LinearSVC(dual=True, tol=0.1, random_state=0)
    reduced = PCA(min(SEARCH_COMPONENTS, *known.shape), random_state=0).fit_transform(known)
    search = GridSearchCV(svm, {"C": C_CHOICES}, cv=FOLDS, refit=False).fit(reduced, labels)
    return svm.set_params(**search.best_params_).fit(known, labels).predict(unseen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, nargs="+", default=[50, 100, 200, 400])
    parser.add_argument("--baseline-up-to", type=int, default=100)
    parser.add_argument("--shapes", type=int, default=20, help="for each class")
    parser.add_argument("--width", type=int, default=512)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    torch.set_num_threads(1)  # liblinear has one.

    print("| classes | ours | liblinear | ratio | accuracy | liblinear's |\n" + "| --- " * 6 + "|")
    for classes in options.classes:
        descriptors, labels = made_up(classes, 2 * options.shapes, options.width)
        (known, unseen), (labels, truth) = descriptors.chunk(2), labels.chunk(2)
        start = time.process_time()
        right = fit_svm(known, labels, classes).predict(unseen) == truth
        ours = time.process_time() - start
        row = [classes, f"{ours:.2f} s", "", "", f"{right.float().mean():.3f}", ""]
        if classes <= options.baseline_up_to:
            start = time.process_time()
            predicted = liblinear(known.double().numpy(), labels.numpy(), unseen.numpy())
            theirs = time.process_time() - start
            row[2:4] = f"{theirs:.1f} s", f"{theirs / ours:.0f}x"
            row[5] = f"{np.mean(predicted == truth.numpy()):.3f}"
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


if __name__ == "__main__":
    main()
