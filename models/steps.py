"""How each named output follows from others. A step's parameters are the names that it reads.

From the outputs that are wanted, `Plan` works out the batch fields to load and the parts to run.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..support.errors import InputError
from .components import Recipe, required
from .image_encoder import Encoding

# What a pass may be told beside its batch: how many views to fuse (None is all), and how far the
# estimated cameras move toward the true ones (None is not at all).
OPTIONS = {"fused_views": None, "guide": None}


class Step(NamedTuple):
    """`run(network, *reads)` gives `gives`, through `parts`."""

    gives: tuple[str, ...]
    parts: tuple[str, ...]
    reads: tuple[str, ...]
    run: Callable[..., Any]


def step(gives: str, parts: str = "") -> Callable[[Callable[..., Any]], Step]:
    return lambda run: Step(tuple(gives.split()), tuple(parts.split()), required(run)[1:], run)


@step("maps", "backbone")
def backbone_maps(network: Any, images: Tensor) -> list[Tensor]:
    return network.backbone.features(images.flatten(0, 1), network.feature_map)


@step("maps view_features", "backbone")
def whole_backbone(network: Any, images: Tensor) -> tuple[list[Tensor], Tensor]:
    maps, output = network.backbone.features_and_output(images.flatten(0, 1), network.feature_map)
    return maps, output.unflatten(0, images.shape[:2])


@step("features", "pooling")
def pool_last(network: Any, view_features: Tensor) -> Tensor:
    return network.pooling(view_features).float()


@step("features", "backbone pooling")
def pool_inside(network: Any, images: Tensor) -> Tensor:
    return network.backbone.pooled(images, network.pooling, network.pool_after).float()


@step("logits descriptors", "classifier")
def classify(network: Any, features: Tensor) -> tuple[Tensor, Tensor]:
    given = network.classifier(features)
    return (given.float(), features) if isinstance(given, Tensor) else given


@step("voxel_codes", "voxel_encoder")
def encode_voxels(network: Any, voxels: Tensor) -> Tensor:
    return network.voxel_encoder(voxels.float())


@step("encoding views image_codes estimated_cameras", "image_encoder")
def encode_images(
    network: Any, images: Tensor, maps: list[Tensor], fused_views: int | None, guide: Any
) -> tuple[Encoding, int, Tensor, Tensor | None]:
    views = images.shape[1]
    if fused_views == 1 or (fused_views and fused_views < views):
        maps = [each.unflatten(0, (-1, views))[:, :fused_views].flatten(0, 1) for each in maps]
        views = fused_views
    encoding = network.image_encoder(maps, *guide or ())
    return encoding, views, encoding.code, encoding.cameras


@step("grid_logits", "decoder")
def decode_voxel_codes(network: Any, voxel_codes: Tensor) -> Tensor:
    return network.decoder(voxel_codes)


@step("grid_logits", "decoder")
def decode_images(network: Any, encoding: Encoding, views: int) -> Tensor:
    if not network.training:
        return _decode(network, encoding.first_of(views))
    if views > 1:
        # Each view alone, then all together, so that fusing costs the single view nothing.
        encoding = encoding.followed_by(network.image_encoder.fusion(encoding, views))
    return _decode(network, encoding)


@step("grids")
def true_grids(network: Any, voxels: Tensor, grid_logits: Tensor) -> Tensor:
    """The truth for each row of `grid_logits`."""
    grids, views = voxels.float(), len(grid_logits) // len(voxels) - 1
    return torch.cat([grids.repeat_interleave(views, 0), grids]) if views else grids


@step("probabilities")
def occupancy(network: Any, grid_logits: Tensor) -> Tensor:
    return grid_logits.sigmoid()


@step("fused_probabilities", "image_encoder decoder")
def fuse(network: Any, encoding: Encoding, views: int) -> Tensor:
    return _decode(network, network.image_encoder.fusion(encoding, views)).sigmoid()


def _decode(network: Any, encoding: Encoding) -> Tensor:
    if encoding.volume is None:
        return network.decoder(encoding.code)
    return network.decoder(encoding.code, encoding.volume)


def _run_head(name: str, network: Any, *inputs: Any) -> Any:
    return network.get_submodule(name)(*inputs)


@dataclass(frozen=True)
class Plan:
    """The steps that give some outputs, in order, and what they need."""

    steps: tuple[Step, ...]
    fields: frozenset[str]
    parts: frozenset[str]


class Wiring:
    """The steps of a network with these parts. `heads` are the user's own, each with its output."""

    def __init__(self, parts: Iterable[str], heads: Mapping[str, Recipe], inside: bool) -> None:
        self.parts, self.heads = [*parts, *heads], list(heads)
        known = [backbone_maps, whole_backbone, pool_inside if inside else pool_last, classify]
        known += [encode_voxels, encode_images, decode_images, true_grids, occupancy, fuse]
        self.steps = {name: each for each in reversed(known) for name in each.gives}
        for name, recipe in heads.items():
            if name in (*parts, *self.steps, *OPTIONS) or not name.isidentifier():
                raise InputError(f"A head cannot be named '{name}'. Choose another name.")
            self.steps[name] = Step((name,), (name,), recipe.reads(), partial(_run_head, name))

    def plan(self, wanted: Iterable[str], autoencoding: bool = False) -> Plan:
        """With `autoencoding`, the decoder takes the code of the true grid, and not the image's."""
        steps = self.steps | ({"grid_logits": decode_voxel_codes} if autoencoding else {})
        order: list[Step] = []
        fields: set[str] = set()

        def visit(name: str, path: tuple[str, ...]) -> None:
            if name in path:
                raise InputError(f"The head '{name}' reads its own output. Rename its input.")
            if name not in steps:
                fields.add(name)
            elif steps[name] not in order:
                for part in set(steps[name].parts) - set(self.parts):
                    raise InputError(f"'{name}' is wanted, but this model has no {part}.")
                for read in steps[name].reads:
                    visit(read, (*path, name))
                order.append(steps[name])

        for name in wanted:
            visit(name, ())
        if whole_backbone in order and backbone_maps in order:  # One pass feeds every head.
            order = [
                whole_backbone,
                *(s for s in order if s not in (whole_backbone, backbone_maps)),
            ]
        parts = frozenset(part for each in order for part in each.parts)
        return Plan(tuple(order), frozenset(fields - OPTIONS.keys()), parts)
