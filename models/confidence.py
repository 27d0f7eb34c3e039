"""How sure a classifier is that a shape is of one of its classes. It needs no torch."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

# A threshold is set so that this share of the validation shapes would be called unknown.
REJECTED_SHARE = 0.05


def confidence(logits: "Tensor") -> "Tensor":
    """[B]: how far the best of logits [B, K] stands above their mean. A softmax would saturate."""
    return logits.float().amax(1) - logits.float().mean(1)
