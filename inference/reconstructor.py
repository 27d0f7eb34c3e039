"""Pictures to a 3D shape, by a trained 3DMGNet."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..models.checkpoint import load_network
from ..support.errors import InputError
from ..support.outputs import for_each_file
from .inputs import best_device, picture_image
from .reconstruction import Reconstruction

MOST_FUSED = 256


class Reconstructor:
    """Reconstructs shapes with the model of a checkpoint.

    Example:
        shape = Reconstructor("best.ckpt")("chair.jpg", mask="chair_mask.png")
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
        self, picture: str | Path, mask: str | Path | None = None, reframe: bool = True
    ) -> Reconstruction:
        """The shape in a picture.

        Args:
            picture: A file that shows one object.
            mask: A file that is white on the object, for a background that is not plain.
            reframe: Whether to crop around the object. False reads the picture as a data set would.
        """
        return self.fuse([picture], [mask], reframe)

    @torch.inference_mode()
    def fuse(
        self,
        pictures: Sequence[str | Path],
        masks: Sequence[str | Path | None] | None = None,
        reframe: bool = True,
    ) -> Reconstruction:
        """The one shape that all the pictures show, in any order. Each has its mask, or None."""
        if not 1 <= len(pictures) <= MOST_FUSED:
            raise InputError(
                f"There are {len(pictures)} pictures to fuse. Give 1 to {MOST_FUSED} of one object."
            )
        if masks is not None and len(masks) != len(pictures):
            raise InputError(f"Give a mask, or None, for each of the {len(pictures)} pictures.")
        paired = dict(zip(map(Path, pictures), masks or [None] * len(pictures), strict=True))
        images = self._read(paired, reframe)
        (fused,) = self.network(images[None].to(self.device), "fused_probabilities").values()
        probabilities = fused[0].cpu().numpy()
        shape = Reconstruction(_tiled(images).numpy(), probabilities, self.threshold)
        if not shape.grid().any():
            raise InputError(
                f"{pictures[0]}: the model sees no shape in it. Its highest probability is "
                f"{probabilities.max():.3g}, and the threshold is {self.threshold}. Lower "
                "--threshold, pass --mask, or use a model that was trained on such objects."
            )
        return shape

    def _read(self, masks: Mapping[Path, str | Path | None], reframe: bool) -> Tensor:
        images = []

        def read(path: Path) -> None:
            mask = masks[path]
            images.append(
                picture_image(path, self.network.spec, Path(mask) if mask else None, reframe)
            )

        for_each_file(list(masks), read, "Reading")
        return torch.stack(images)


def _tiled(images: Tensor) -> Tensor:
    """[V, C, S, S] as one square image, row by row."""
    side = math.ceil(math.sqrt(len(images)))
    filled = functional.pad(images, [0] * 7 + [side**2 - len(images)], value=1.0)
    return filled.unflatten(0, (side, side)).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
