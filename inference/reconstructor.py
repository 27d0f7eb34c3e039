"""One picture to a 3D shape, by a trained 3DMGNet."""

from pathlib import Path

import torch

from ..lightning_modules import MGNet
from ..support.errors import InputError
from .inputs import best_device, picture_image
from .reconstruction import Reconstruction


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
        self.module = MGNet.load_from_checkpoint(ckpt_path).to(best_device())
        self.module.check_usable()

    @torch.inference_mode()
    def __call__(
        self, picture: str | Path, mask: str | Path | None = None, reframe: bool = True
    ) -> Reconstruction:
        """The shape in a picture.

        Args:
            picture: A file that shows one object.
            mask: A file that is white on the object, for a background that is not plain.
            reframe: Whether to crop around the object. False reads the picture as a data set would.
        """
        image = picture_image(
            Path(picture), self.module.spec, Path(mask) if mask else None, reframe
        )
        probabilities = self.module(image[None].to(self.module.device))[0].cpu().numpy()
        shape = Reconstruction(image.numpy(), probabilities, self.threshold)
        if not shape.grid().any():
            raise InputError(
                f"{picture}: the model sees no shape in it. Its highest probability is "
                f"{probabilities.max():.3g}, and the threshold is {self.threshold}. Lower "
                "--threshold, pass --mask, or use a model that was trained on such objects."
            )
        return shape
