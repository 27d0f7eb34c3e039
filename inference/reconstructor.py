"""Pictures to a 3D shape, by a trained 3DMGNet."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..models.network import ShapeNetwork
from ..pictures.finding import FoundObject
from ..support.errors import InputError
from ..support.outputs import for_each_file
from .fast import FEWEST_TO_LIGHTEN, QuickNetwork, in_batches, usable_network
from .photos import find_object, object_image
from .reconstruction import PREVIEW_TILE, Reconstruction

MOST_FUSED = 256
# The decoder's volumes, and not the images, fill the caches.
LARGEST_BATCH = 8

Pixels = Sequence[float] | None


class _Seen(NamedTuple):
    """What is kept of a picture: the network's input [C, S, S], and uint8 [T, T, 3] to show."""

    name: str | Path
    image: Tensor
    taken: np.ndarray


class Reconstructor:
    """Reconstructs shapes with the model of a checkpoint.

    Example:
        shape = Reconstructor("best.ckpt")("chair.jpg")
        shape.write("chair.glb")

    Args:
        ckpt_path: A 3DMGNet checkpoint from after stage 1, or its network.
        threshold: The probability above which a voxel is solid.
    """

    def __init__(self, ckpt_path: str | Path | ShapeNetwork, threshold: float = 0.3) -> None:
        if not 0 < threshold < 1:
            raise InputError(f"The threshold is {threshold}; use a probability between 0 and 1.")
        self.threshold = threshold
        self.network = usable_network(ckpt_path, "decoder")
        self._exact = QuickNetwork(self.network, _probabilities, exact=True)
        self._quick = QuickNetwork(self.network, _probabilities)

    def __call__(
        self,
        picture: str | Path,
        mask: str | Path | None = None,
        reframe: bool = True,
        box: Pixels = None,
        point: Pixels = None,
    ) -> Reconstruction:
        """The shape in a picture.

        Args:
            picture: A file that shows the object.
            mask: A file that marks the object. Without it, the object is found.
            reframe: Whether to crop around the object. False reads the picture as a data set would.
            box: Picks the object within these pixels: left, top, right and bottom.
            point: Picks the object at this column and row.
        """
        return self.of_object(find_object(picture, mask, box, point), picture, reframe)

    def of_object(
        self, found: FoundObject, name: str | Path, reframe: bool = True
    ) -> Reconstruction:
        """The shape of an object that has been found already. `name` is for errors."""
        return self._fused([self._seen(name, found, reframe)])

    def fuse(
        self,
        pictures: Sequence[str | Path],
        masks: Sequence[str | Path | None] | None = None,
        reframe: bool = True,
        box: Pixels = None,
        point: Pixels = None,
    ) -> Reconstruction:
        """The one shape that all the pictures show, in any order. Each has its mask, or None."""
        if not 1 <= len(pictures) <= MOST_FUSED:
            raise InputError(
                f"There are {len(pictures)} pictures to fuse. Give 1 to {MOST_FUSED} of one object."
            )
        if masks is not None and len(masks) != len(pictures):
            raise InputError(f"Give a mask, or None, for each of the {len(pictures)} pictures.")
        paired = dict(zip(map(Path, pictures), masks or [None] * len(pictures), strict=True))
        seen: list[_Seen] = []

        def read(path: Path) -> None:
            seen.append(self._seen(path, find_object(path, paired[path], box, point), reframe))

        for_each_file(list(paired), read, "Reading")
        return self._fused(seen)

    def each(
        self,
        masks: Mapping[Path, Path | None],
        use: Callable[[Path, Reconstruction], Any],
        reframe: bool = True,
        box: Pixels = None,
        point: Pixels = None,
    ) -> Iterator[Any]:
        """What `use` makes of each picture's own shape, or the InputError, in order.

        Pictures are read, reconstructed and used on all cores at once. Many go through the network
        in half precision, where the hardware has it.
        """
        spec, many = self.network.spec, len(masks) >= FEWEST_TO_LIGHTEN
        network = self._quick if many else self._exact
        size = network.get_ready(len(masks), (1, 3 if spec.colour else 1, *[spec.image_size] * 2))

        def read(path: Path) -> _Seen:
            return self._seen(path, find_object(path, masks[path], box, point), reframe)

        def finish(batch: list[_Seen]) -> list[Any]:
            grids = network(torch.stack([seen.image for seen in batch])[:, None])
            results = []
            for seen, probabilities in zip(batch, grids, strict=True):
                try:
                    results.append(use(Path(seen.name), self._shape([seen], probabilities)))
                except InputError as error:
                    results.append(error)
            return results

        return in_batches(list(masks), read, finish, min(size, LARGEST_BATCH) if many else 1)

    def _seen(self, name: str | Path, found: FoundObject, reframe: bool) -> _Seen:
        image = object_image(found, self.network.spec, reframe)
        return _Seen(name, image, np.asarray(found.shown(PREVIEW_TILE)))

    def _fused(self, seen: list[_Seen]) -> Reconstruction:
        return self._shape(seen, self._exact(torch.stack([each.image for each in seen])[None])[0])

    def _shape(self, seen: list[_Seen], probabilities: Tensor) -> Reconstruction:
        if not probabilities.max() > self.threshold:
            raise InputError(
                f"{seen[0].name}: the model sees no shape in it. Its highest probability is "
                f"{probabilities.max():.3g}, and the threshold is {self.threshold}. Lower "
                "--threshold, pass --mask, or use a model that was trained on such objects."
            )
        image = _tiled(torch.stack([each.image for each in seen]), 1).numpy()
        tiles = torch.from_numpy(np.stack([each.taken for each in seen])).movedim(3, 1)
        taken = _tiled(tiles, 255).movedim(0, 2).numpy()
        return Reconstruction(image, probabilities.numpy(), self.threshold, taken)


def _probabilities(network: Any, images: Tensor) -> Tensor:
    """[B, X, Y, Z], from all V of each shape's images [B, V, C, S, S]."""
    return network(images, "fused_probabilities")["fused_probabilities"]


def _tiled(images: Tensor, white: float) -> Tensor:
    """[V, C, S, S] as one square image, row by row."""
    side = math.ceil(math.sqrt(len(images)))
    filled = functional.pad(images, [0] * 7 + [side**2 - len(images)], value=white)
    return filled.unflatten(0, (side, side)).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
