"""Which shapes go into which batch, on which rank."""

import math
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from torch.utils.data import DataLoader, DistributedSampler, SequentialSampler

from ..models.batch import Batch, Needs


def run_seed() -> int:
    """What `seed_everything` was given."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


class Request(NamedTuple):
    """All that decides one batch, so that loader workers need no state of their own.

    Attributes:
        indices: The shapes' positions in their split.
        needs: What the batch holds.
        seed: The run's seed and the epoch, for a training batch. Other batches have none.
    """

    indices: list[int]
    needs: Needs
    seed: tuple[int, int] | None = None


class RequestSampler(DistributedSampler[Request], SequentialSampler):
    """Deals whole batches to the ranks in turn.

    Lightning would replace it under DDP without its first base, and under `overfit_batches`
    without its second.

    Args:
        count: The number of shapes.
        batch_size: The number in a batch, on each rank.
        ranks: The number of processes.
        rank: This one's number.
        needs: Asked at the start of each pass.
        training: Whether the passes are shuffled by the epoch, and not in order.
        repeat: Whether every epoch is like the first.
    """

    def __init__(
        self,
        count: int,
        batch_size: int,
        ranks: int,
        rank: int,
        needs: Callable[[], Needs],
        training: bool = False,
        repeat: bool = False,
    ) -> None:
        super().__init__(range(count), ranks, rank, training, run_seed())  # type: ignore[arg-type]
        self.count, self.needs, self.repeat = count, needs, repeat
        # BatchNorm cannot train on one shape, so a small split is not spread that thin.
        share = max(math.ceil(count / ranks), min(count, 2))
        self.size = min(batch_size, share) if self.shuffle else batch_size

    def __len__(self) -> int:
        return math.ceil(self.count / (self.size * self.num_replicas))

    def __iter__(self) -> Iterator[Request]:  # type: ignore[override]
        total = len(self) * self.num_replicas
        if not self.shuffle:
            seed = None
            starts = range(0, self.count, self.size)
            distinct = [list(range(at, min(at + self.size, self.count))) for at in starts]
            batches = [distinct[number % len(distinct)] for number in range(total)]
        else:
            seed = self.seed, 0 if self.repeat else self.epoch
            order = np.random.default_rng(seed).permutation(self.count)
            # The last batches fill up from the start of the order, so that all have one size.
            batches = np.resize(order, (total, self.size)).tolist()
        needs = self.needs()
        return (Request(batch, needs, seed) for batch in batches[self.rank :: self.num_replicas])


class LazyLoader(DataLoader[Batch]):
    """Starts a pass when its first batch is asked for.

    Lightning makes the iterator earlier, before it has set the sampler's epoch.
    """

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        yield from super().__iter__()
