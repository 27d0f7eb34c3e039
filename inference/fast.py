"""Quick inference for any network: a lighter copy of it, and work on many files side by side."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from copy import deepcopy
from typing import Any, TypeVar

import torch
from timm.layers import Attention, BatchNormAct2d
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ..models.devices import has_bfloat16, true_float32
from ..support.errors import InputError

Item = TypeVar("Item")
Prepared = TypeVar("Prepared")
Result = TypeVar("Result")

CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose3d)
FOLDED_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d, BatchNormAct2d)
# A transformer is cast whole, or its tokens would go to float32 and back in each block.
CAST_LAYERS = (nn.Linear, VisionTransformer, *CONVOLUTIONS)
FOLDING_TOLERANCE = 1e-3
# The pixels of the images that go through a network together.
BATCH_PIXELS = {"cpu": 2**19, "cuda": 2**23}
MOST_THREADS = 16
FEWEST_TO_LIGHTEN = 16


def half_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Runs convolutions and products in bfloat16, where `has_bfloat16`."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


@torch.no_grad()
def lightened(network: nn.Module, run: Callable[[Any], Tensor]) -> Any:
    """A copy of a network in evaluation mode, to be run under `half_precision` only.

    Each BatchNorm is folded into the convolution before it, and the weights are cast once.

    Args:
        network: Any module.
        run: Calls a copy on an example and gives an output. A change that alters that output, or
            that a user's own layer cannot take, is left out.
    """
    light, device = deepcopy(network), next(network.parameters()).device
    if any(type(layer) in FOLDED_NORMS for layer in light.modules()):
        expected = _fold_batch_norms(light, run)
        if not (run(light) - expected).norm() <= FOLDING_TOLERANCE * expected.norm():
            light = deepcopy(network)
    if has_bfloat16(device):
        cast = [each for each in light.modules() if type(each) in CAST_LAYERS]
        kept = {weight: weight.data for layer in cast for weight in layer.parameters()}
        for weight, values in kept.items():
            weight.data = values.bfloat16()
        for layer in light.modules():
            if type(layer) is Attention and device.type == "cpu":
                # On a few hundred tokens, two plain products beat the fused kernel.
                vars(layer)["fused_attn"] = False
        try:
            with half_precision(device):
                run(light)
        except RuntimeError:  # A layer that insists on float32.
            for weight, values in kept.items():
                weight.data = values
    return light.requires_grad_(False)


def _fold_batch_norms(network: nn.Module, run: Callable[[Any], Tensor]) -> Tensor:
    """Returns what `run` gave before. That pass shows which convolution feeds which BatchNorm."""
    outputs: list[tuple[Tensor, Any]] = []
    feeding: dict[Any, Any] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if type(layer) in CONVOLUTIONS:
            outputs.append((output, layer))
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
    return expected


class QuickNetwork:
    """Runs a network on batches of images, in half precision unless it must be `exact`.

    `run(network, images)` gives the output. `get_ready` pays for a lighter copy where that is
    worth it.
    """

    def __init__(
        self, network: nn.Module, run: Callable[[Any, Tensor], Tensor], exact: bool = False
    ) -> None:
        self.network, self.run, self.exact = network, run, exact
        self.device, self._light = next(network.parameters()).device, None

    def get_ready(self, items: int, shape: Sequence[int]) -> int:
        """Prepares for so many items with images [V, C, S, S], and returns their batch size."""
        if items >= FEWEST_TO_LIGHTEN and not self.exact and self._light is None:
            generator = torch.Generator().manual_seed(0)
            example = torch.rand(1, 1, *shape[1:], generator=generator).to(self.device)
            self._light = lightened(self.network, lambda copy: self.run(copy, example))
        return batch_size(shape[0] * shape[2] * shape[3], self.device)

    @torch.inference_mode()
    def __call__(self, images: Tensor) -> Tensor:
        """The output in float32, on the CPU."""
        with true_float32 if self.exact else half_precision(self.device):
            network = self.network if self._light is None else self._light
            return self.run(network, images.to(self.device)).float().cpu()


def batch_size(pixels: int, device: torch.device) -> int:
    """How many items of so many pixels to put in one batch."""
    return max(1, BATCH_PIXELS[device.type] // pixels)


def in_batches(
    items: Sequence[Item],
    prepare: Callable[[Item], Prepared],
    finish: Callable[[list[Prepared]], Sequence[Result]],
    size: int,
) -> Iterator[Result | InputError]:
    """Each item's result in order, or the InputError that preparing it raised.

    Each of torch's threads prepares and finishes batches of its own, so that one reads while
    another runs the network, and none waits for the others within a layer.
    """

    def work(batch: Sequence[Item]) -> list[Any]:
        outcomes: list[Any] = []
        for item in batch:
            try:
                outcomes.append(prepare(item))
            except InputError as error:
                outcomes.append(error)
        good = [each for each in outcomes if not isinstance(each, InputError)]
        with torch.inference_mode():
            results = iter(finish(good) if good else ())
        return [each if isinstance(each, InputError) else next(results) for each in outcomes]

    cores = torch.get_num_threads()
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    if (threads := min(cores, MOST_THREADS, len(batches))) <= 1:
        for batch in batches:
            yield from work(batch)
        return
    pool = ThreadPoolExecutor(threads, "batches", torch.set_num_threads, (cores // threads,))
    running: deque[Future[list[Any]]] = deque()
    try:
        for batch in batches:
            running.append(pool.submit(work, batch))
            if len(running) > 4 * threads:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
