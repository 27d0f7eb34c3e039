"""Pictures to a 3D shape, by a trained 3DMGNet."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..models.checkpoint import load_network
from ..pictures.finding import FoundObject
from ..support.errors import InputError
from ..support.outputs import for_each_file
from .fast import best_device, half_precision, in_batches, lightened
from .photos import find_object, object_image
from .reconstruction import PREVIEW_TILE, Reconstruction

MOST_FUSED = 256
# From so many pictures on, a lighter copy of the network repays the time that it takes to make.
MANY = 16
BATCH_SIZE = {"cpu": 8, "cuda": 32}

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
        ckpt_path: A 3DMGNet checkpoint from after stage 1.
        threshold: The probability above which a voxel is solid.
    """

    def __init__(self, ckpt_path: str | Path, threshold: float = 0.3) -> None:
        if not 0 < threshold < 1:
            raise InputError(f"The threshold is {threshold}; use a probability between 0 and 1.")
        self.threshold = threshold
        self.device = best_device()
        self.network = load_network(ckpt_path).to(self.device)
        self.network.check_usable("decoder")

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
        spec, network, many = self.network.spec, self.network, len(masks) >= MANY
        if many:
            example = torch.rand(
                2,
                1,
                3 if spec.colour else 1,
                spec.image_size,
                spec.image_size,
                generator=torch.Generator(),
            )
            network = lightened(network, lambda copy: self._probabilities(copy, example))

        def read(path: Path) -> _Seen:
            return self._seen(path, find_object(path, masks[path], box, point), reframe)

        def finish(batch: list[_Seen]) -> list[Any]:
            images = torch.stack([seen.image for seen in batch])[:, None]
            with half_precision(self.device) if many else nullcontext():
                grids = self._probabilities(network, images)
            results = []
            for seen, probabilities in zip(batch, grids, strict=True):
                try:
                    results.append(use(Path(seen.name), self._shape([seen], probabilities)))
                except InputError as error:
                    results.append(error)
            return results

        return in_batches(list(masks), read, finish, BATCH_SIZE[self.device.type] if many else 1)

    def _seen(self, name: str | Path, found: FoundObject, reframe: bool) -> _Seen:
        image = object_image(found, self.network.spec, reframe)
        return _Seen(name, image, np.asarray(found.shown(PREVIEW_TILE)))

    def _probabilities(self, network: Any, images: Tensor) -> Tensor:
        """[B, X, Y, Z] on the CPU, from all V of each shape's images [B, V, C, S, S]."""
        (fused,) = network(images.to(self.device), "fused_probabilities").values()
        return fused.float().cpu()

    @torch.inference_mode()
    def _fused(self, seen: list[_Seen]) -> Reconstruction:
        images = torch.stack([each.image for each in seen])
        return self._shape(seen, self._probabilities(self.network, images[None])[0])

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


def _tiled(images: Tensor, white: float) -> Tensor:
    """[V, C, S, S] as one square image, row by row."""
    side = math.ceil(math.sqrt(len(images)))
    filled = functional.pad(images, [0] * 7 + [side**2 - len(images)], value=white)
    return filled.unflatten(0, (side, side)).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
