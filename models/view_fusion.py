"""The two papers joined: MVCNN's view pooling on 3DMGNet's encodings."""

import torch
from torch import Tensor, nn

from .components import Recipe
from .image_encoder import Encoding, standardise
from .view_pooling import POOLINGS


class ViewFusion(nn.Module):
    """The encodings of B * V images to those of B shapes. A lone view passes unchanged."""

    def __init__(self, pooling: Recipe, code_size: int, width: int) -> None:
        super().__init__()
        # LMPF starts halfway between the maximum and the mean.
        self.codes, self.volumes = (
            pooling.make(width=channels, w1=0.5, w2=0.5) for channels in (code_size, width)
        )
        self.elementwise = pooling.kind in POOLINGS.values()

    def forward(self, encoding: Encoding, views: int) -> Encoding:
        if views == 1:
            return encoding
        codes = encoding.code.unflatten(0, (-1, views))
        # The decoder knows codes of the single views' mean and deviation.
        variance, mean = torch.var_mean(codes.flatten(1), 1, correction=0, keepdim=True)
        code = standardise(self.codes(codes)) * variance.sqrt() + mean
        if encoding.volume is None:
            return Encoding(code)
        if not self.elementwise:
            return Encoding(code, self.volumes(encoding.volume.unflatten(0, (-1, views))))
        # Pooled channels last, which keeps the decoder's memory layout.
        cells: Tensor = encoding.volume.movedim(1, -1).unflatten(0, (-1, views))
        return Encoding(code, self.volumes(cells).to(cells.dtype).movedim(-1, 1))
