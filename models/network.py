"""The network of every task: a backbone and heads, as a plain nn.Module."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor, nn

from ..support.errors import InputError, unknown_choice
from .attention_head import AttentionHead
from .backbone import Backbone, check_backbone
from .batch import DataSpec
from .classifiers import CLASSIFIERS
from .components import Component, Recipe
from .devices import true_float32
from .eigenshapes import Eigenshapes
from .image_encoder import CodeHead, ImageEncoder
from .lifting import LiftingHead
from .steps import OPTIONS, Plan, Wiring
from .view_fusion import ViewFusion
from .view_pooling import POOLINGS
from .volume_unet import VolumeUNet
from .voxel_decoder import VolumeDecoder, VoxelDecoder
from .voxel_encoder import VoxelEncoder

DECODERS: dict[str, type] = {"deconv3d": VoxelDecoder, "eigenshapes": Eigenshapes}
VOLUME_DECODERS: dict[str, type] = {"deconv3d": VolumeDecoder, "unet3d": VolumeUNet}
IMAGE_HEADS: dict[str, type] = {"linear": CodeHead, "attention": AttentionHead}


@dataclass(frozen=True)
class Architecture:
    """A network's parts, as plain data. One that is None is absent; the presets explain each."""

    backbone: Component = "resnet18.a1_in1k"
    pooling: Component | None = None
    lmpf_start: tuple[float, float] = (1.0, 0.0)
    pool_after: str | None = None
    classifier: Component | None = None
    dropout: float = 0.0
    voxel_encoder: Component | None = None
    residual: bool = True
    encoder_width: int = 32
    decoder: Component | None = None
    decoder_width: int = 32
    code_size: int = 128
    feature_map: int | None = None
    lift: bool = False
    image_head: Component | None = None
    fusion: Component = "mean"
    mirror_averaging: bool = False
    heads: dict[str, Component] | None = None

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "Architecture":
        return cls(
            **{each.name: settings[each.name] for each in fields(cls) if each.name in settings}
        )

    def recipes(self) -> dict[str, Recipe]:
        """Those of the components that are present, but for the backbone and the user's heads."""
        short_names: dict[str, Mapping[str, type]] = {
            "pooling": POOLINGS,
            "classifier": CLASSIFIERS,
            "voxel_encoder": {"conv3d": VoxelEncoder},
            "decoder": VOLUME_DECODERS if self.lift else DECODERS,
            "image_head": {"lifting": LiftingHead} if self.lift else IMAGE_HEADS,
            "fusion": POOLINGS,
        }
        given = {role: getattr(self, role) for role in short_names if getattr(self, role)}
        if self.decoder:
            given.setdefault("image_head", next(iter(short_names["image_head"])))
        return {role: Recipe.of(each, role, short_names[role]) for role, each in given.items()}

    def head_recipes(self) -> dict[str, Recipe]:
        return {name: Recipe.of(each, "head") for name, each in (self.heads or {}).items()}

    def wiring(self) -> Wiring:
        """It also checks every name, and builds nothing."""
        check_backbone(self.backbone)
        parts = [
            "backbone",
            *(role for role in self.recipes() if role not in ("image_head", "fusion")),
        ]
        parts += ["image_encoder"] if self.decoder else []
        return Wiring(parts, self.head_recipes(), inside=self.pool_after is not None)


class ShapeNetwork(nn.Module):
    """A backbone and its heads. Each child is a part, which stages train or freeze.

    Attributes:
        spec: The data that it is for.
        trained: The parts that have taken training steps.
        least_confidence: What `confidence` most validation shapes reach, once that is known.
    """

    pooling: nn.Module
    classifier: nn.Module
    least_confidence: float | None = None

    def __init__(self, architecture: Architecture, spec: DataSpec) -> None:
        super().__init__()
        self.architecture, self.spec, self.wiring = architecture, spec, architecture.wiring()
        self.pool_after, self.trained = architecture.pool_after, set[str]()
        recipes = architecture.recipes()
        self.sizes = sizes = {
            **dict.fromkeys(("classes", "num_classes"), len(spec.classes)),
            "channels": 3 if spec.colour else 1,
            "image_size": spec.image_size,
            "resolution": spec.resolution,
            "code_size": architecture.code_size,
        }
        if "decoder" in recipes and spec.resolution % 32:
            raise InputError(f"data.resolution is {spec.resolution}; use a multiple of 32.")
        if recipe := recipes.get("voxel_encoder"):
            width, residual = architecture.encoder_width, architecture.residual
            self.voxel_encoder = recipe.make(**sizes, width=width, residual=residual)
        self.backbone = Backbone(architecture.backbone, sizes["channels"], spec.image_size)
        sizes["width"], self.feature_map = self.backbone.width, self._last_map(architecture.lift)
        if recipe := recipes.get("pooling"):
            w1, w2 = architecture.lmpf_start
            width = self.backbone.width_after(self.pool_after)
            self.pooling = recipe.make(**sizes | {"width": width, "w1": w1, "w2": w2})
            sizes["width"] = self._pooled_width()
        if recipe := recipes.get("classifier"):
            self.classifier = recipe.make(**sizes, dropout=architecture.dropout)
        if "decoder" in recipes:
            self._add_reconstruction(recipes["decoder"], recipes["image_head"], recipes["fusion"])
        for name, recipe in architecture.head_recipes().items():
            if hasattr(self, name):
                raise InputError(f"A head cannot be named '{name}'. Choose another name.")
            self.add_module(name, recipe.make(**sizes))

    def forward(self, images: Tensor, *wanted: str) -> dict[str, Tensor]:
        """Images [B, V, C, S, S] in [0, 1] to the named outputs. The default is `outputs`."""
        wanted = wanted or self.outputs
        # Only the first view is encoded for a grid, unless they are to be fused.
        views = None if "fused_probabilities" in wanted else 1
        values = self.run(self.wiring.plan(wanted), {"images": images}, fused_views=views)
        return {name: values[name] for name in wanted}

    def run(self, plan: Plan, batch: Mapping[str, Any], **options: Any) -> dict[str, Any]:
        """The batch's fields, and every output of the plan's steps."""
        values = self._run(plan, batch, options)
        axis = self.spec.mirror if self.architecture.mirror_averaging else None
        grids = [name for name in ("probabilities", "fused_probabilities") if name in values]
        if axis and grids and "image_encoder" in plan.parts and not self.training:
            mirrored = self._run(plan, {**batch, "images": batch["images"].flip(-1)}, options)
            for name in grids:
                both = torch.stack([values[name], mirrored[name].flip(1 + "xyz".index(axis))])
                values[name] = both.logit(1e-6).mean(0).sigmoid()
        return values

    def _run(self, plan: Plan, batch: Mapping[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        values = OPTIONS | options | dict(batch)
        for name in plan.fields - batch.keys():
            raise unknown_choice("input", name, [*batch, *self.wiring.steps])
        for step in plan.steps:
            for name in batch.keys() & step.gives:
                raise InputError(f"The data and the model both give '{name}'. Rename one.")
            with nullcontext() if self.training or torch.compiler.is_compiling() else true_float32:
                given = step.run(self, *(values[name] for name in step.reads))
            values.update(zip(step.gives, given if len(step.gives) > 1 else [given], strict=True))
        return values

    @property
    def outputs(self) -> tuple[str, ...]:
        """What it is for: those of its heads' outputs that follow from images alone."""
        heads = {"classifier": ["logits", "descriptors"], "decoder": ["probabilities"]}
        names = [name for part in heads if part in self.wiring.parts for name in heads[part]]
        names += self.wiring.heads
        return tuple(name for name in names if self.wiring.plan([name]).fields == {"images"})

    @property
    def untrained(self) -> list[str]:
        """The parts that must still train before it can be used."""
        parts = dict(self.named_children())
        needed = [name for name in self.wiring.heads if list(parts[name].parameters())]
        if "decoder" in parts:
            needed += [name for name in ("decoder", "image_encoder", "classifier") if name in parts]
        if not (needed or self.trained):
            return ["backbone"]
        return [name for name in needed if name not in self.trained]

    def check_usable(self, part: str | None = None) -> None:
        """Refuses a network that has not trained enough, or that lacks `part`."""
        if part and part not in self.wiring.parts:
            preset = "an MGNet" if part == "decoder" else "an MVCNN"
            raise InputError(f"This model has no {part}. Use {preset} or a MultiTask.")
        for name in self.untrained:
            raise InputError(
                f"This model's {name.replace('_', ' ')} has not trained yet. Use the best.ckpt of "
                "a run that got past stage 1, and whose stages train every head."
            )

    def _last_map(self, needed: bool) -> int | None:
        place = self.architecture.feature_map
        if place is None and not needed:
            return None
        return self.backbone.map_number(-1 if place is None else place)

    @torch.no_grad()
    def _pooled_width(self) -> int:
        """A pooling may give more channels than it takes."""
        if self.pool_after:
            return self.backbone.width
        pooled = self.pooling.eval()(torch.zeros(2, 3, self.backbone.width))
        self.pooling.train()
        if pooled.ndim != 2 or len(pooled) != 2:
            raise InputError(
                f"{type(self.pooling).__name__} turns [2, 3, {self.backbone.width}] into "
                f"{list(pooled.shape)}. A pooling must turn [B, V, C, ...] into [B, C, ...]."
            )
        return pooled.shape[1]

    def _add_reconstruction(self, decoder: Recipe, head: Recipe, fusion: Recipe) -> None:
        width, code_size = self.architecture.decoder_width, self.architecture.code_size
        self.decoder = decoder.make(**self.sizes | {"width": width})
        if getattr(head.kind, "takes_normed_maps", False):
            self.backbone.norms_maps = True
            self.feature_map = self._last_map(needed=True)
        made = head.make(self.backbone.example(self.feature_map), **self.sizes | {"width": width})
        self.image_encoder = ImageEncoder(made, ViewFusion(fusion, code_size, width))
        if self.feature_map is not None and not (self.architecture.pooling or self.wiring.heads):
            self.backbone.drop_layers_after(self.feature_map)
