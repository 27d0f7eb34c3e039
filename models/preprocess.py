"""From stored views to a model's images: the one path of training, testing and inference."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..pictures.framing import OBJECT_SHARE
from ..pictures.regions import HALF_OPAQUE
from .augmentation import Augmentation
from .batch import Batch, DataSpec

# Colour views lie on light grey. Grey views and made-up photos lie on black, above a floor that
# keeps the outline of even a black object visible.
COLOUR_BACKGROUND = 240 / 255
GREY_FLOOR = 0.25
# The share of a 3D-R2N2 rendering that its object typically spans.
RENDERED_SHARE = 0.7


def preprocess(batch: Batch, spec: DataSpec, augment: Augmentation | None = None) -> Batch:
    """Replaces `views` by `images`, on the batch's device. Batches with `draws` are augmented."""
    if "views" not in batch:
        return batch
    ready = batch.copy()
    views = ready.pop("views")
    draws = ready.pop("draws", None)
    if augment is None or draws is None:
        ready["images"] = to_images(views, spec)
        if "cameras" in batch:
            ready["cameras"] = _into_images(batch["cameras"], _framing(views.flatten(0, 1), spec))
        return ready

    mirrored = (draws[:, 0, 0] < 0.5) & (augment.mirror is not None)
    flat = views.flatten(0, 1)
    swing = 2 * draws.flatten(0, 1)[:, 1:] - 1
    shift, zoom, turn, tone, tint, framing = swing.split([2, 1, 1, 3, 3, 1], dim=1)

    colour, alpha = _split(flat)
    colour = _jitter(colour, alpha, 1 + augment.colour * tone)
    tint = augment.background * tint.abs()
    background = (
        COLOUR_BACKGROUND - tint + augment.background / 2 if spec.on_light_grey else tint[:, :1]
    )
    frames = _frames(flat, spec.crop, spec.photos)
    if augment.reframe:
        frames = torch.where(
            framing.abs() < augment.reframe, _frames(flat, spec.crop, reframe=True), frames
        )
    centre, half = frames.split(2, dim=1)
    handedness = 1 - 2 * mirrored[:, None].expand(views.shape[:2]).reshape(-1, 1).float()
    transform = _transform(
        centre + augment.crop * half * shift,
        half * (1 + augment.crop * zoom),
        math.radians(augment.roll) * turn,
        handedness,
    )
    images = _sample(colour, alpha, background.clamp(0, 1), transform, spec)
    ready["images"] = images.unflatten(0, views.shape[:2])
    if "cameras" in batch:
        ready["cameras"] = _into_images(batch["cameras"], transform)
    if augment.mirror and "voxels" in batch:
        axis = "xyz".index(augment.mirror)
        flipped = batch["voxels"].flip(1 + axis)
        ready["voxels"] = torch.where(mirrored[:, None, None, None], flipped, batch["voxels"])
        if "cameras" in batch:
            ready["cameras"][..., axis] *= handedness.view(*views.shape[:2], 1)
    return ready


def to_images(views: Tensor, spec: DataSpec, reframe: bool = False) -> Tensor:
    """uint8 views [B, V, 1 or 4, H, W] as float images [B, V, 1 or 3, S, S] in [0, 1].

    `reframe` frames the object even for a model that learned from a fixed crop.
    """
    flat = views.flatten(0, 1)
    transform = _framing(flat, spec, reframe)
    background = transform.new_full((len(flat), 1), COLOUR_BACKGROUND if spec.on_light_grey else 0)
    return _sample(*_split(flat), background, transform, spec).unflatten(0, views.shape[:2])


def _framing(views: Tensor, spec: DataSpec, reframe: bool = False) -> Tensor:
    centre, half = _frames(views, spec.crop, reframe or spec.photos).split(2, dim=1)
    return _transform(centre, half, torch.zeros_like(half), torch.ones_like(half))


def _into_images(cameras: Tensor, transform: Tensor) -> Tensor:
    """Projections [B, V, 3, 4] into views, continued into the images that `transform` samples."""
    turn, shift = transform.unflatten(0, cameras.shape[:2]).split(2, dim=3)
    depth = cameras[:, :, 2:]
    # A turn with scaling is undone by its transpose, over the square of the scale.
    inverse = turn.mT / turn.square().sum(3, keepdim=True)
    across = (inverse[..., None] * (cameras[:, :, :2] - shift * depth)[:, :, None]).sum(3)
    return torch.cat([across, depth], dim=2)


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


def _frames(views: Tensor, crop: float | None, reframe: bool = False) -> Tensor:
    """[N, 3]: each square frame's centre and half side, where a view spans -1 to 1."""
    count, _, _, size = views.shape
    if crop is not None and not reframe:
        return functional.pad(torch.zeros(count, 2, device=views.device), (0, 1), value=crop)
    # A fixed crop leaves more room around the object than framing does.
    share = OBJECT_SHARE if crop is None else min(OBJECT_SHARE, RENDERED_SHARE / crop)
    opacity, least = views[:, -1], 1 if views.shape[1] == 1 else HALF_OPAQUE
    occupied = (torch.stack([opacity.amax(1), opacity.amax(2)], dim=1) >= least).byte()
    # In an empty view both searches stop at once, and the frame is the whole view.
    low = occupied.argmax(2) * (2 / size) - 1
    high = 1 - occupied.flip(2).argmax(2) * (2 / size)
    return torch.cat([(low + high) / 2, (high - low).amax(1, keepdim=True) / (2 * share)], dim=1)


def _transform(centre: Tensor, half: Tensor, angle: Tensor, handedness: Tensor) -> Tensor:
    """[N, 2, 3] maps from an image's coordinates to its view's."""
    cos, sin = half * angle.cos(), half * angle.sin()
    rows = [cos * handedness, -sin, centre[:, :1], sin * handedness, cos, centre[:, 1:]]
    return torch.cat(rows, dim=1).unflatten(1, (2, 3))


def _sample(
    colour: Tensor, alpha: Tensor, background: Tensor, transform: Tensor, spec: DataSpec
) -> Tensor:
    background = background[:, :, None, None]
    if not spec.on_light_grey:
        colour = GREY_FLOOR + (1 - GREY_FLOOR) * colour
    # With the background taken out, the zeros that lie outside a view become background too.
    contrast = (colour - background).mul_(alpha)
    steps = (torch.arange(spec.image_size, device=colour.device) * 2 + 1) / spec.image_size - 1
    across, down, origin = transform[:, None, None].unbind(-1)
    grid = across * steps[:, None] + (down * steps[:, None, None] + origin)
    return functional.grid_sample(contrast, grid, align_corners=False).add_(background)
