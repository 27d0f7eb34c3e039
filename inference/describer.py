"""The network that turns meshes and pictures into the descriptors that an index compares."""

import json
from dataclasses import asdict, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..geometry import Mesh, render
from ..models import Backbone, ClassCentres, MultiViewEncoder
from ..models.batch import DataSpec
from ..models.view_pooling import POOLINGS
from ..support.errors import InputError
from .inputs import best_device, rendered_images

# Chosen with benchmarks/search_backbones.py.
DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
PRETRAINED_POOLING = "mean"
PRETRAINED_SPEC = DataSpec(
    classes=[],
    rig="ring6",
    up="z",
    view_size=168,
    colour=False,
    image_size=112,
    crop=None,
    resolution=32,
)


class Describer:
    """Gives descriptors of length 1. Make one with `pretrained` or `from_checkpoint`."""

    def __init__(
        self, spec: DataSpec, backbone: str, pooling: str, pool_after: str | None, centres: int = 0
    ) -> None:
        self.spec = spec
        self.architecture: dict[str, Any] = {
            "backbone": backbone,
            "pooling": pooling,
            "pool_after": pool_after,
        }
        network = Backbone(backbone, 3 if spec.colour else 1, spec.image_size)
        self.encoder = MultiViewEncoder(network, POOLINGS[pooling](), pool_after)
        self.parts = nn.ModuleDict(dict(self.encoder.named_children()))
        if centres:
            self.architecture["centres"] = centres
            self.parts["centres"] = ClassCentres(network.width, centres)
        self.device = best_device()
        self.parts.to(self.device).eval()

    @classmethod
    def pretrained(cls, backbone: str | None = None, weights: str | Path | None = None) -> Self:
        """A timm model with its published weights, which are downloaded, or those in a file."""
        describer = cls(PRETRAINED_SPEC, backbone or DEFAULT_BACKBONE, PRETRAINED_POOLING, None)
        try:
            describer.encoder.backbone.load_pretrained(Path(weights) if weights else None)
        except InputError as error:
            # Its second line is advice for `fit`.
            raise InputError(
                f"{str(error).splitlines()[0]}\nGive a local file (--weights FILE), another "
                "backbone (--backbone NAME) or a trained MVCNN (--ckpt_path FILE)."
            ) from error
        return describer

    @classmethod
    def from_checkpoint(cls, ckpt_path: str | Path) -> Self:
        """The encoder of a trained MVCNN."""
        from ..lightning_modules import MVCNN  # Searching does without Lightning's slow import.

        module = MVCNN.load_from_checkpoint(ckpt_path)
        module.check_usable()
        chosen = module.hparams
        spec = replace(module.spec, classes=[])
        centres = len(module.spec.classes) if chosen.classifier == "centres" else 0
        describer = cls(spec, chosen.backbone, chosen.pooling, module.encoder.pool_after, centres)
        describer.encoder.load_state_dict(module.encoder.state_dict())
        if centres:
            describer.parts["centres"].load_state_dict(module.classifier.state_dict())
        return describer

    @classmethod
    def restore(cls, settings: dict[str, Any], weights: dict[str, Tensor]) -> Self:
        architecture = {name: value for name, value in settings.items() if name != "spec"}
        describer = cls(DataSpec(**settings["spec"]), **architecture)
        describer.parts.load_state_dict(weights)
        return describer

    @property
    def settings(self) -> dict[str, Any]:
        """The architecture and the preprocessing, as plain data."""
        return self.architecture | {"spec": asdict(self.spec)}

    @property
    def weights(self) -> dict[str, Tensor]:
        return {name: value.cpu().contiguous() for name, value in self.parts.state_dict().items()}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that descriptors depend on."""
        whole = sha256(json.dumps(self.settings, sort_keys=True).encode())
        for name, value in sorted(self.weights.items()):
            whole.update(name.encode())
            whole.update(value.numpy().tobytes())
        return whole.hexdigest()

    def describe_mesh(self, mesh: Mesh) -> Tensor:
        # A random rig has one seed for all files, so that copies of a shape look alike.
        views = render(mesh, self.spec.rig, self.spec.view_size, threads=1)
        return self.describe_images(rendered_images(views, self.spec))

    @torch.inference_mode()
    def describe_images(self, images: Tensor) -> Tensor:
        """Float images [V, C, S, S] of one object to its float32 descriptor [D], on the CPU."""
        features = self.encoder(images[None].to(self.device))
        if "centres" in self.parts:
            _, features = self.parts["centres"](features)
        return functional.normalize(features)[0].cpu()
