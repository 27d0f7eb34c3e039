"""A mesh to its likeliest classes, by a trained MVCNN."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..geometry import UpAxis
from ..models.confidence import confidence
from ..models.network import ShapeNetwork
from ..support.errors import InputError
from .fast import FEWEST_TO_LIGHTEN, QuickNetwork, in_batches, usable_network
from .inputs import rendered_images, rendered_shape, training_views
from .labelling import Label

# An answer in half precision is checked in float32 if its logits lie this close to another answer.
CLOSE_CALL = 0.15


class Classifier:
    """Classifies meshes with the model of a checkpoint.

    Example:
        classifier = Classifier("best.ckpt")
        classifier("chair.glb")  # {"chair": 0.93, "toilet": 0.02, ...}
        classifier.label("piano.glb").name  # "unknown"

    Args:
        ckpt_path: A trained MVCNN, or its network.
        threshold: The confidence below which a shape is unknown. The default is one that 95% of
            the run's validation shapes reached. Without those, no shape is unknown.
    """

    def __init__(
        self, ckpt_path: str | Path | ShapeNetwork, threshold: float | None = None
    ) -> None:
        self.network = usable_network(ckpt_path, "classifier")
        self.threshold = self.network.least_confidence if threshold is None else threshold
        self._exact = QuickNetwork(self.network, _logits, exact=True)
        self._quick = QuickNetwork(self.network, _logits)

    def __call__(self, mesh: str | Path, up: UpAxis | None = None) -> dict[str, float]:
        """Each class and its probability, likeliest first."""
        return self.label(mesh, up).classes

    def label(self, mesh: str | Path, up: UpAxis | None = None) -> Label:
        """`up` defaults to the format's own axis, or else to that of the model's training data."""
        return self._labels(self._exact(self._images(Path(mesh), up)[None]))[0]

    def label_all(
        self, meshes: Sequence[Path], up: UpAxis | None = None
    ) -> Iterator[Label | InputError]:
        """As `label`, but many meshes go through the network in half precision."""

        def finish(batch: list[Tensor]) -> list[Label]:
            images = torch.stack(batch)
            if len(meshes) < FEWEST_TO_LIGHTEN:
                return self._labels(self._exact(images))
            logits = self._quick(images)
            if (close := self._is_close_call(logits)).any():
                logits[close] = self._exact(images[close])
            return self._labels(logits)

        size = self._quick.get_ready(len(meshes), rendered_shape(self.network.spec))
        return in_batches(meshes, lambda path: self._images(path, up), finish, size)

    def _images(self, path: Path, up: UpAxis | None) -> Tensor:
        return rendered_images(training_views(path, self.network.spec, up), self.network.spec)

    def _is_close_call(self, logits: Tensor) -> Tensor:
        close = (logits > logits.amax(1, keepdim=True) - CLOSE_CALL).sum(1) > 1
        if self.threshold is not None:
            close |= (confidence(logits) - self.threshold).abs() < CLOSE_CALL / 2
        return close

    def _labels(self, logits: Tensor) -> list[Label]:
        rows = zip(logits.numpy(), confidence(logits).tolist(), strict=True)
        return [Label.of(self.network.spec.classes, *row, self.threshold) for row in rows]


def _logits(network: Any, images: Tensor) -> Tensor:
    return network(images, "logits")["logits"]
