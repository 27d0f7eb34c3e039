"""A lighter copy of any network, which gives the same answers sooner."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import deepcopy
from typing import Any

import torch
from timm.layers import BatchNormAct2d
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ..models.backbone import unfuse_attention
from ..models.devices import has_bfloat16
from ..models.image_encoder import flat

CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose3d)
FOLDED_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d, BatchNormAct2d)
# A transformer is cast whole, or its tokens would go to float32 and back in each block.
CAST_LAYERS = (nn.Linear, VisionTransformer, *CONVOLUTIONS)
FOLDING_TOLERANCE = 1e-3
# A convolution on so few pixels spends most of its products on the padding.
FEW_PIXELS = 4


def half_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Runs convolutions and products in bfloat16, where `has_bfloat16`."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


@torch.no_grad()
def lightened(network: nn.Module, run: Callable[[Any], Tensor]) -> Any:
    """A copy of a network in evaluation mode, to be run under `half_precision` only.

    Each BatchNorm is folded into the convolution before it, convolutions on a few pixels become
    matrices, and the weights are cast once. It takes images of the example's size only.

    Args:
        network: Any module.
        run: Calls a copy on an example and gives an output. A change that alters that output, or
            that a user's own layer cannot take, is left out.
    """
    light, device = deepcopy(network), next(network.parameters()).device
    if any(type(layer) in FOLDED_NORMS for layer in light.modules()):
        expected = _rewrite(light, run)
        try:
            is_same = (run(light) - expected).norm() <= FOLDING_TOLERANCE * expected.norm()
        except (AttributeError, RuntimeError):  # A user's layer may look into its children.
            is_same = False
        light = light if is_same else deepcopy(network)
    if has_bfloat16(device):
        cast = [each for each in light.modules() if type(each) in CAST_LAYERS]
        kept = {weight: weight.data for layer in cast for weight in layer.parameters()}
        for weight, values in kept.items():
            weight.data = values.bfloat16()
        unfuse_attention(light)
        try:
            with half_precision(device):
                run(light)
        except RuntimeError:  # A layer that insists on float32.
            for weight, values in kept.items():
                weight.data = values
    return light.requires_grad_(False)


def _rewrite(network: nn.Module, run: Callable[[Any], Tensor]) -> Tensor:
    """Returns what `run` gave before. That pass shows what each layer is fed."""
    shapes: dict[Any, set[torch.Size]] = defaultdict(set)
    outputs: list[tuple[Tensor, Any]] = []
    feeding: dict[Any, Any] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if type(layer) in CONVOLUTIONS:
            outputs.append((output, layer))
            shapes[layer].add(inputs[0].shape[1:])
        else:
            feeding[layer] = next((conv for made, conv in outputs if made is inputs[0]), None)

    watched = [each for each in network.modules() if type(each) in CONVOLUTIONS + FOLDED_NORMS]
    hooks = [layer.register_forward_hook(watch) for layer in watched]
    expected = run(network)
    for hook in hooks:
        hook.remove()
    for name, norm in list(network.named_modules()):
        if (conv := feeding.get(norm)) and norm.running_var is not None:
            statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            folded = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics, conv.transposed)
            conv.weight, conv.bias = folded
            network.set_submodule(name, getattr(norm, "act", nn.Identity()))
    for name, layer in list(network.named_modules()):
        if type(layer) is nn.Conv2d and layer.groups == 1 and len(shapes[layer]) == 1:
            (shape,) = shapes[layer]
            if shape[1:].numel() <= FEW_PIXELS < layer.weight[0, 0].numel():
                network.set_submodule(name, _OnFewPixels(layer, shape))
    return expected


class _OnFewPixels(nn.Module):
    """A convolution as one matrix over all pixels of its input, which has this shape [C, H, W]."""

    def __init__(self, convolution: nn.Conv2d, shape: torch.Size) -> None:
        super().__init__()
        channels, height, width = shape
        weight, pixels = convolution.weight, height * width
        # What each of the kernel's taps carries from each pixel in to each pixel out.
        impulses = torch.eye(pixels).to(weight).view(pixels, 1, height, width)
        taps = torch.eye(weight[0, 0].numel()).to(weight).view(-1, 1, *weight.shape[2:])
        steps: Any = convolution.stride, convolution.padding, convolution.dilation
        routes = functional.conv2d(impulses, taps, None, *steps)
        self.size = routes.shape[2:]
        matrix = torch.einsum("oct,pthw->hwopc", weight.flatten(2), routes).flatten(0, 2)
        self.linear = nn.Linear(1, 1, bias=False)
        self.linear.weight = nn.Parameter(matrix.reshape(-1, pixels * channels))
        if convolution.bias is not None:
            self.linear.bias = nn.Parameter(convolution.bias.repeat(self.size.numel()))

    def forward(self, maps: Tensor) -> Tensor:
        return self.linear(flat(maps)).unflatten(1, (*self.size, -1)).movedim(3, 1)
