"""The mask of the main object in a cluttered photo, from two pretrained models.

DINOv2 says roughly which patches belong with those at the centre, and SAM 2 draws the outline.
"""

import os
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from ..pictures.regions import without_specks
from ..support.errors import InputError
from ..support.progress import notice
from .devices import best_device, has_bfloat16

DINO, SAM = "timm/vit_small_patch14_dinov2.lvd142m", "facebook/sam2.1-hiera-tiny"
# Names a folder that holds a copy of each, under the last part of its name.
FOLDER_VARIABLE = "SHAPELIGHT_FINDER"
PATCHES, DINO_SIDE = 22, 308
# SAM 2 learned at 1024 pixels. This side also fits its windows, at a sixth of the cost.
SAM_SIDE = 448
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# The object is guessed to lie around the centre, or anywhere but in a margin: shares of the side.
CENTRE_SPREAD, MARGIN = 0.275, 0.075
TEMPERATURE, DIFFUSION_STEPS = 0.15, 3
# Each level of the rough map gives a box, and a draw of points on and off the object.
LEVELS = (0.25, 0.55)
POINTS_ON, POINTS_OFF = 6, 2
BEST_MASKS = 3
# Logits are capped, so that one sure mask cannot outvote the others.
LOGIT_CAP, ROUGH_WEIGHT = 4.0, 0.35
STRAY_SHARE = 0.1

_lock = threading.Lock()


def find_mask(
    picture: Image.Image, box: Sequence[float] | None = None, point: Sequence[float] | None = None
) -> Image.Image:
    """The object in an RGB picture, as an alpha channel. The first call loads the models.

    Args:
        picture: The photo.
        box: The object's left, top, right and bottom, in shares of the picture's sides.
        point: A place on it, likewise. With neither, the object is the one around the centre.
    """
    with _lock, torch.inference_mode():
        finder = load_finder()
        if isinstance(finder, InputError):
            raise InputError(str(finder))
        logits = finder.logits(picture, box, point)
        # Uncertain logits come in a chequered pattern.
        taps = torch.tensor([0.25, 0.5, 0.25])
        padded = functional.pad(logits[None, None], [1] * 4, mode="replicate")
        smooth = functional.conv2d(padded, torch.outer(taps, taps)[None, None])[0, 0].numpy()
    kept = without_specks(smooth > 0, STRAY_SHARE)
    smooth = np.where((smooth > 0) & ~kept, -smooth, smooth)
    large = Image.fromarray(smooth).resize(picture.size, Image.Resampling.BILINEAR)
    return Image.fromarray(np.uint8(255) * (np.asarray(large) > 0))


class ObjectFinder:
    """Holds a timm DINOv2 and a transformers Sam2Model, in the precision that suits the device."""

    def __init__(self, dino: Any, sam: Any) -> None:
        self.device = best_device()
        halves = self.device.type == "cpu" and has_bfloat16(self.device)
        self.dtype = torch.bfloat16 if halves else torch.float32
        self.dino, self.sam = (net.eval().to(self.device, self.dtype) for net in (dino, sam))

    def logits(
        self, picture: Image.Image, box: Sequence[float] | None, point: Sequence[float] | None
    ) -> Tensor:
        """float32 [S, S], above 0 on the object, where S is a quarter of SAM_SIDE."""
        embeddings = self.sam.get_image_embeddings(self._image(picture, SAM_SIDE))
        boxes = None if box is None else torch.tensor([box])
        if point is not None:
            masks, quality = self._masks(embeddings, boxes, torch.tensor([[point]]), 1)
            # The masks are a detail, a part and the whole. We want the largest good one.
            return masks[(quality * (masks > 0).sum((1, 2)).pow(0.5)).argmax()]
        if boxes is not None:
            masks, quality = self._masks(embeddings, boxes)
            return masks[quality.argmax()]

        tokens = self.dino.forward_features(self._image(picture, DINO_SIDE))
        rough = rough_map(tokens[0, self.dino.num_prefix_tokens :].float().cpu())
        boxes, points = prompts(rough)
        rough = functional.interpolate(rough[None, None], SAM_SIDE // 4, mode="bilinear")[0, 0]
        # Points alone tend to give too little, and a box too much.
        by_points = self._masks(embeddings, None, points, POINTS_ON)
        by_boxes = self._masks(embeddings, boxes, points[:, : POINTS_ON // 2], POINTS_ON)
        outlined = (consensus(*by_points, rough) + consensus(*by_boxes, rough)) / 2
        return outlined + ROUGH_WEIGHT * LOGIT_CAP * (2 * rough - 1)

    def _image(self, picture: Image.Image, side: int) -> Tensor:
        pixels = np.array(picture.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3))
        image = (torch.from_numpy(pixels) / 255 - torch.tensor(MEAN)) / torch.tensor(STD)
        return image.permute(2, 0, 1)[None].to(self.device, self.dtype)

    def _masks(
        self, embeddings: Any, boxes: Tensor | None, points: Tensor | None = None, on: int = 0
    ) -> tuple[Tensor, Tensor]:
        """Three logit maps for each of N boxes [N, 4] or sets of points [N, P, 2], with SAM's
        estimates of their IoU. The first `on` points of a set are on the object."""
        given = {}
        if boxes is not None:
            given["input_boxes"] = SAM_SIDE * boxes.float()
        if points is not None:
            given["input_points"] = SAM_SIDE * points.float()
            given["input_labels"] = (
                (torch.arange(points.shape[1]) < on).int().repeat(len(points), 1)
            )
        batch = {name: each[None].to(self.device) for name, each in given.items()}
        output = self.sam(image_embeddings=embeddings, **batch)
        masks, quality = output.pred_masks[0].flatten(0, 1), output.iou_scores.flatten()
        return masks.float().cpu(), quality.float().cpu()


def rough_map(features: Tensor) -> Tensor:
    """[P, P] in [0, 1]: guesses at the object, spread among patches [P P, C] that look alike."""
    directions = functional.normalize(features - features.mean(0), dim=1)
    walk = (directions @ directions.T / TEMPERATURE).softmax(1)
    offsets = _patch_centres() - 0.5
    central = torch.exp(-offsets.square().sum(1) / (2 * CENTRE_SPREAD**2))
    # Alone, the first guess would leave out the legs and arms of an object that fills the photo.
    guesses = torch.stack([central, (offsets.abs().amax(1) < 0.5 - MARGIN).float()], dim=1)
    for _ in range(DIFFUSION_STEPS):
        guesses = walk @ guesses
    low, high = guesses.quantile(torch.tensor([0.1, 0.9]), dim=0)
    stretched = (guesses - low) / (high - low).clamp(min=1e-9)
    return stretched.clamp(0, 1).mean(1).view(PATCHES, PATCHES)


def prompts(rough: Tensor) -> tuple[Tensor, Tensor]:
    """Boxes [N, 4] and points [N, POINTS_ON + POINTS_OFF, 2], in shares of the sides."""
    centres, values = _patch_centres(), rough.flatten()
    generator = torch.Generator().manual_seed(0)

    def drawn(weights: Tensor, count: int) -> Tensor:
        return centres[torch.multinomial(weights.clamp(min=1e-9), count, generator=generator)]

    boxes, points = [], []
    for level in LEVELS:
        inside = centres[values >= level * values.max()]
        boxes.append(torch.cat([inside.amin(0) - 0.5 / PATCHES, inside.amax(0) + 0.5 / PATCHES]))
        points.append(torch.cat([drawn(values - 0.5, POINTS_ON), drawn(0.15 - values, POINTS_OFF)]))
    return torch.stack(boxes), torch.stack(points)


def consensus(masks: Tensor, quality: Tensor, rough: Tensor) -> Tensor:
    """The mean of those logit maps [N, S, S] that are good and agree best with the rough map."""
    shared = (masks.sigmoid() * rough).sum((1, 2))
    agreement = shared / (masks.sigmoid().sum((1, 2)) + rough.sum() - shared)
    best = (agreement * quality.sqrt()).topk(BEST_MASKS).indices
    return masks[best].clamp(-LOGIT_CAP, LOGIT_CAP).mean(0)


def _patch_centres() -> Tensor:
    """[P P, 2]: column and row."""
    steps = (torch.arange(PATCHES) + 0.5) / PATCHES
    return torch.cartesian_prod(steps, steps).flip(1)


@cache
def load_finder() -> ObjectFinder | InputError:
    """A failure is kept too, or each of many photos would wait for the hub in turn."""
    import timm
    from transformers import Sam2Config, Sam2Model
    from transformers.utils import logging

    notice(f"Finding objects with {DINO} and {SAM}")
    # The published file is that of the video model, whose other parts transformers would list.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        dino_folder, sam_folder = _folder(DINO), _folder(SAM)
        dino = timm.create_model(f"local-dir:{dino_folder}", pretrained=True, img_size=DINO_SIDE)
        config: Any = Sam2Config.from_pretrained(sam_folder)
        config.prompt_encoder_config.image_size = SAM_SIDE
        config.vision_config.backbone_feature_sizes = [
            [SAM_SIDE // step] * 2 for step in (4, 8, 16)
        ]
        sam = Sam2Model.from_pretrained(sam_folder, config=config, use_safetensors=True)
    except Exception as error:  # Hubs, files and formats each fail in their own way.
        cause = (str(error).splitlines() or [type(error).__name__])[0][:160]
        return InputError(
            f"Could not load the models that find an object in a photo: {cause}\n"
            f"Give a mask (--mask), or download {DINO} and {SAM} into a folder and name that in "
            f"${FOLDER_VARIABLE}."
        )
    return ObjectFinder(dino, sam)


def _folder(name: str) -> Path:
    """Where a model's files are: in the user's folder, or in the hub's cache."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if own := os.environ.get(FOLDER_VARIABLE):
        folder = Path(own) / name.partition("/")[2]
        if not folder.is_dir():
            raise FileNotFoundError(f"{folder} is not a folder")
        return folder
    # Cached files are taken without asking the hub, which a node without a network would wait for.
    for file in ("config.json", "model.safetensors"):
        cached = try_to_load_from_cache(name, file)
        path = cached if isinstance(cached, str) else hf_hub_download(name, file)
    return Path(path).parent
