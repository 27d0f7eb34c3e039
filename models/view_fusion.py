"""The two papers joined: MVCNN's view pooling on 3DMGNet's encodings."""

from torch import Tensor, nn

from .image_encoder import Encoding, standardise
from .view_pooling import make_pooling

# LMPF starts halfway between the maximum and the mean.
LMPF_START = (0.5, 0.5)


class ViewFusion(nn.Module):
    """The encodings of B * V images to those of B shapes. A lone view passes unchanged."""

    def __init__(self, pooling: str) -> None:
        super().__init__()
        self.codes, self.volumes = (make_pooling(pooling, LMPF_START) for _ in range(2))

    def forward(self, encoding: Encoding, views: int) -> Encoding:
        if views == 1:
            return encoding
        code = standardise(self.codes(encoding.code.unflatten(0, (-1, views))))
        if encoding.volume is None:
            return Encoding(code)
        # Pooled channels last, which keeps the decoder's memory layout.
        cells: Tensor = encoding.volume.movedim(1, -1).unflatten(0, (-1, views))
        return Encoding(code, self.volumes(cells).to(cells.dtype).movedim(-1, 1))
