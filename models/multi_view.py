"""MVCNN's body: one backbone for all views, with view pooling after one of its stages."""

from torch import Tensor, nn

from ..support.errors import unknown_choice
from .backbone import Backbone


class MultiViewEncoder(nn.Module):
    """Images [B, V, C, S, S] to descriptors [B, width], for any V.

    Args:
        backbone: CNN1 up to `pool_after`, and CNN2 from there on.
        pooling: Merges [B, V, ...] into [B, ...].
        pool_after: One of `backbone.stages`, or None for the backbone's output.
    """

    def __init__(
        self, backbone: Backbone, pooling: nn.Module, pool_after: str | None = None
    ) -> None:
        super().__init__()
        if pool_after is not None and pool_after not in backbone.stages:
            raise unknown_choice(f"stage of {backbone.name}", pool_after, backbone.stages)
        self.backbone, self.pooling, self.pool_after = backbone, pooling, pool_after
        self.views = 1
        if pool_after:
            # A hook cuts any architecture in two without knowing how it is put together.
            backbone.net.get_submodule(pool_after).register_forward_hook(self._pool_stage)

    def forward(self, images: Tensor) -> Tensor:
        self.views = images.shape[1]
        features = self.backbone(images.flatten(0, 1))
        return features if self.pool_after else self._pool(features)

    def _pool_stage(self, _stage: nn.Module, _inputs: object, features: Tensor) -> Tensor:
        return self._pool(features)

    def _pool(self, features: Tensor) -> Tensor:
        return self.pooling(features.unflatten(0, (-1, self.views)))
