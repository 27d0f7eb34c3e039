"""Quick inference for any network: in batches, and on many files side by side."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ..models.checkpoint import load_network
from ..models.devices import best_device, true_float32
from ..models.network import ShapeNetwork
from ..support.errors import InputError
from .lightening import half_precision, lightened

Item = TypeVar("Item")
Prepared = TypeVar("Prepared")
Result = TypeVar("Result")

# The pixels of the images that go through a network together.
BATCH_PIXELS = {"cpu": 2**19, "cuda": 2**23}
MOST_THREADS = 16
FEWEST_TO_LIGHTEN = 16


def usable_network(model: str | Path | ShapeNetwork, part: str) -> ShapeNetwork:
    """A checkpoint's network on the best device. It must have trained `part`."""
    network = model if isinstance(model, ShapeNetwork) else load_network(model)
    network.check_usable(part)
    return network.to(best_device()).eval()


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
    # One more fills the gaps in which another waits for Python's lock.
    pool = ThreadPoolExecutor(threads + 1, "batches", torch.set_num_threads, (cores // threads,))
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
