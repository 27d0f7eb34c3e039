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
from ..models.batch import DataSpec
from ..models.checkpoint import load_network
from ..models.network import Architecture, ShapeNetwork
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
        self, spec: DataSpec, backbone: Any, pooling: Any, pool_after: str | None, centres: int = 0
    ) -> None:
        self.spec = spec
        self.architecture: dict[str, Any] = {
            "backbone": backbone,
            "pooling": pooling,
            "pool_after": pool_after,
        }
        classifier = "centres" if centres else None
        architecture = Architecture(backbone, pooling, pool_after=pool_after, classifier=classifier)
        self.network = ShapeNetwork(architecture, replace(spec, classes=[""] * centres))
        self.parts = nn.ModuleDict(
            {"backbone": self.network.backbone, "pooling": self.network.pooling}
        )
        if centres:
            self.architecture["centres"] = centres
            self.parts["centres"] = self.network.classifier
        self.device = best_device()
        self.parts.to(self.device).eval()

    @classmethod
    def pretrained(cls, backbone: str | None = None, weights: str | Path | None = None) -> Self:
        """A timm model with its published weights, which are downloaded, or those in a file."""
        describer = cls(PRETRAINED_SPEC, backbone or DEFAULT_BACKBONE, PRETRAINED_POOLING, None)
        try:
            describer.network.backbone.load_pretrained(Path(weights) if weights else None)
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
        network = load_network(ckpt_path)
        network.check_usable("pooling")
        chosen, spec = network.architecture, replace(network.spec, classes=[])
        centres = len(network.spec.classes) if chosen.classifier == "centres" else 0
        describer = cls(spec, chosen.backbone, chosen.pooling, chosen.pool_after, centres)
        for name, part in describer.network.named_children():
            part.load_state_dict(network.get_submodule(name).state_dict())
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
        wanted = "descriptors" if "centres" in self.parts else "features"
        features = self.network(images[None].to(self.device), wanted)[wanted]
        return functional.normalize(features)[0].cpu()
