"""The network that sees both a shape's upright views and the photos that search for it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

from ..models.backbone import Backbone, unfuse_attention
from ..models.devices import best_device, has_bfloat16
from ..pictures.finding import CLOSE_CUT, FoundObject
from .view_matching import GRID, Codes


class ViewDescriber:
    """Gives the `Codes` of pictures, each stretched to a square.

    Args:
        backbone: A timm model's name.
        side: The side of its images.
        weights: The state of a `Backbone` of that name for colour images.
    """

    def __init__(self, backbone: str, side: int, weights: Mapping[str, Tensor]) -> None:
        self.side, self.device = side, best_device()
        self.dtype = torch.bfloat16 if has_bfloat16(self.device) else torch.float32
        self.network = Backbone(backbone, 3, side)
        self.network.load_state_dict(weights, assign=True)
        unfuse_attention(self.network.to(self.device, self.dtype).eval())

    def of_views(self, views: Sequence[Image.Image]) -> Codes:
        """Pictures with an alpha, which is opaque on the object and hides nothing."""
        size, smooth = (self.side, self.side), Image.Resampling.BILINEAR
        colours = np.array([each.convert("RGB").resize(size, smooth) for each in views])
        images = torch.from_numpy(colours).movedim(3, 1).to(self.device, self.dtype) / 255
        with torch.inference_mode():
            maps = self.network.output_and_last_map(images)[1]
        cells = functional.adaptive_avg_pool2d(functional.normalize(maps.float()), GRID)
        return Codes.of(cells.flatten(2).mT.cpu().numpy(), views)

    def of_object(self, found: FoundObject) -> Codes:
        """Those of its box, maybe of the whole photo, and of their mirror images."""
        whole = found.opaque_photo()
        whole.putalpha(found.picture.getchannel("A"))
        forms = [whole.crop(found.box)]
        if CLOSE_CUT < math.prod(forms[0].size) / math.prod(whole.size) < 1:
            forms.append(whole)
        return self.of_views([*forms, *map(ImageOps.mirror, forms)])
