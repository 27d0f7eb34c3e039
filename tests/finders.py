"""Stand-ins for the models that find objects."""

import json

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from shapelight.models.object_finder import DINO, SAM


class MiddleFinder:
    """Takes the box, or else the middle ninth."""

    def __call__(self, picture, box, point):
        self.seen, self.point = picture, point
        corners = np.reshape(box or (1 / 3, 1 / 3, 2 / 3, 2 / 3), (2, 2)) * picture.size
        mask = Image.new("L", picture.size)
        mask.paste(255, tuple(corners.round().astype(int).ravel()))
        return mask


def write_finder(folder):
    """Tiny untrained models in the files of the real ones."""
    from transformers import Sam2Config, Sam2Model

    torch.manual_seed(0)
    dino, sam = (folder / name.partition("/")[2] for name in (DINO, SAM))
    dino.mkdir(parents=True)
    architecture, sizes = "vit_small_patch14_dinov2", {"embed_dim": 12, "depth": 1}
    save_file(timm.create_model(architecture, **sizes).state_dict(), dino / "model.safetensors")
    described = {"architecture": architecture, "model_args": sizes, "num_classes": 0}
    (dino / "config.json").write_text(json.dumps(described | {"pretrained_cfg": {}}))

    widths, narrow = [8, 16, 32, 64], {"hidden_size": 32}
    trunk = {"hidden_size": 8, "embed_dim_per_stage": widths, "blocks_per_stage": [1, 1, 1, 1]}
    config = Sam2Config(
        vision_config={
            "backbone_config": trunk | {"model_type": "sam2_hiera_det_model"},
            "backbone_channel_list": widths[::-1],
            "fpn_hidden_size": 32,
        },
        prompt_encoder_config=narrow,
        mask_decoder_config=narrow | {"mlp_dim": 32, "num_attention_heads": 2},
    )
    Sam2Model(config).save_pretrained(sam)
    return folder
