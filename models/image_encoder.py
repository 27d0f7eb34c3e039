"""3DMGNet's 2DNet."""

from torch import Tensor, nn
from torch.nn import functional

from .backbone import Backbone

HIDDEN_WIDTH = 1024


class ImageEncoder(nn.Module):
    """Images [B, C, S, S] to codes [B, code_size]: a backbone and two linear layers."""

    def __init__(self, backbone: Backbone, code_size: int = 128) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = nn.Sequential(
            nn.Linear(backbone.width, HIDDEN_WIDTH), nn.ReLU(), nn.Linear(HIDDEN_WIDTH, code_size)
        )

    def forward(self, images: Tensor) -> Tensor:
        return standardise(self.head(self.backbone(images)))


def standardise(codes: Tensor) -> Tensor:
    """Gives each code mean 0 and variance 1.

    Left free, the autoencoder's codes grow to a length that eq. 6, whose gradient has length 1,
    takes most of stage 2 to reach.
    """
    return functional.layer_norm(codes.float(), codes.shape[1:])
