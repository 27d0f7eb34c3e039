"""From stored views to a model's images: the one path of training, testing and inference."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.cutout import HALF_OPAQUE
from ..geometry.pictures import OBJECT_SHARE
from .augmentation import Augmentation
from .batch import Batch, DataSpec

# Colour views lie on light grey. Grey views lie on black, above a floor that keeps the outline of
# even a black object visible.
COLOUR_BACKGROUND = 240 / 255
GREY_FLOOR = 0.25


def preprocess(batch: Batch, spec: DataSpec, augment: Augmentation | None = None) -> Batch:
    """Replaces `views` by `images`, on the batch's device. Batches with `dice` are augmented."""
    if "views" not in batch:
        return batch
    ready = batch.copy()
    views = ready.pop("views")
    dice = ready.pop("dice", None)
    if augment is None or dice is None:
        ready["images"] = to_images(views, spec)
        return ready

    mirrored = (dice[:, 0, 0] < 0.5) & (augment.mirror is not None)
    flat = views.flatten(0, 1)
    swing = 2 * dice.flatten(0, 1)[:, 1:] - 1
    shift, zoom, turn, tone, tint = swing[:, :10].split([2, 1, 1, 3, 3], dim=1)

    colour, alpha = _split(flat)
    colour = _jitter(colour, alpha, 1 + augment.colour * tone)
    tint = augment.background * tint.abs()
    background = COLOUR_BACKGROUND - tint + augment.background / 2 if spec.colour else tint[:, :1]
    centre, half = _frames(flat, spec.crop)
    handedness = 1 - 2 * mirrored[:, None].expand(views.shape[:2]).reshape(-1, 1).float()
    transform = _transform(
        centre + augment.crop * half * shift,
        half * (1 + augment.crop * zoom),
        math.radians(augment.roll) * turn,
        handedness,
    )
    images = _sample(colour, alpha, background.clamp(0, 1), transform, spec)
    ready["images"] = images.unflatten(0, views.shape[:2])
    if augment.mirror and "voxels" in batch:
        flipped = batch["voxels"].flip(1 + "xyz".index(augment.mirror))
        ready["voxels"] = torch.where(mirrored[:, None, None, None], flipped, batch["voxels"])
    return ready


def to_images(views: Tensor, spec: DataSpec) -> Tensor:
    """uint8 views [B, V, 1 or 4, H, W] as float images [B, V, 1 or 3, S, S] in [0, 1]."""
    flat = views.flatten(0, 1)
    centre, half = _frames(flat, spec.crop)
    transform = _transform(centre, half, torch.zeros_like(half), torch.ones_like(half))
    background = torch.full_like(half, COLOUR_BACKGROUND if spec.colour else 0)
    return _sample(*_split(flat), background, transform, spec).unflatten(0, views.shape[:2])


def _split(views: Tensor) -> tuple[Tensor, Tensor]:
    """Colour [N, 1 or 3, H, W] and alpha [N, 1, H, W], both in [0, 1]."""
    if views.shape[1] == 1:
        return views.float().div_(255), views.clamp(max=1).float()
    scaled = views.float().div_(255)
    return scaled[:, :3], scaled[:, 3:]


def _jitter(colour: Tensor, alpha: Tensor, factors: Tensor) -> Tensor:
    brightness, contrast, saturation = factors[:, :, None, None, None].unbind(1)
    if colour.shape[1] == 3:
        colour = torch.lerp(colour.mean(1, keepdim=True), colour, saturation)
    area = alpha.sum((1, 2, 3), keepdim=True).clamp(min=1) * colour.shape[1]
    mean = (colour * alpha).sum((1, 2, 3), keepdim=True) / area
    offset = mean * (1 - contrast) * brightness
    return torch.addcmul(offset, colour, contrast * brightness).clamp_(0, 1)


def _frames(views: Tensor, crop: float | None) -> tuple[Tensor, Tensor]:
    """Each square frame's centre [N, 2] and half side [N, 1], where a view spans -1 to 1."""
    count, _, _, size = views.shape
    if crop is not None:
        centre = torch.zeros(count, 2, device=views.device)
        return centre, torch.full_like(centre[:, :1], crop)
    opacity, least = views[:, -1], 1 if views.shape[1] == 1 else HALF_OPAQUE
    occupied = (torch.stack([opacity.amax(1), opacity.amax(2)], dim=1) >= least).byte()
    # In an empty view both searches stop at once, and the frame is the whole view.
    low = occupied.argmax(2) * (2 / size) - 1
    high = 1 - occupied.flip(2).argmax(2) * (2 / size)
    return (low + high) / 2, (high - low).amax(1, keepdim=True) / (2 * OBJECT_SHARE)


def _transform(centre: Tensor, half: Tensor, angle: Tensor, handedness: Tensor) -> Tensor:
    """[N, 2, 3] maps from an image's coordinates to its view's."""
    cos, sin = half * angle.cos(), half * angle.sin()
    rows = [cos * handedness, -sin, centre[:, :1], sin * handedness, cos, centre[:, 1:]]
    return torch.cat(rows, dim=1).unflatten(1, (2, 3))


def _sample(
    colour: Tensor, alpha: Tensor, background: Tensor, transform: Tensor, spec: DataSpec
) -> Tensor:
    background = background[:, :, None, None]
    if not spec.colour:
        colour = GREY_FLOOR + (1 - GREY_FLOOR) * colour
    # With the background taken out, the zeros that lie outside a view become background too.
    contrast = (colour - background).mul_(alpha)
    steps = (torch.arange(spec.image_size, device=colour.device) * 2 + 1) / spec.image_size - 1
    across, down, origin = transform[:, None, None].unbind(-1)
    grid = across * steps[:, None] + (down * steps[:, None, None] + origin)
    return functional.grid_sample(contrast, grid, align_corners=False).add_(background)
