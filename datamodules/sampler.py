"""Which shapes go into which batch, on which rank."""

import math
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from torch.utils.data import DistributedSampler, SequentialSampler

from ..models.batch import Needs


def run_seed() -> int:
    """What `seed_everything` was given."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


class Request(NamedTuple):
    """All that decides one batch, so that loader workers need no state of their own.

    Attributes:
        indices: The shapes' positions in their split.
        needs: What the batch holds.
        chance: The seed and the epoch of a training batch. Other batches have none.
    """

    indices: list[int]
    needs: Needs
    chance: tuple[int, int] | None = None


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
        current_epoch: Asked likewise, for training. Without it the passes are in order.
    """

    def __init__(
        self,
        count: int,
        batch_size: int,
        ranks: int,
        rank: int,
        needs: Callable[[], Needs],
        current_epoch: Callable[["RequestSampler"], int] | None = None,
    ) -> None:
        shapes = range(count)
        super().__init__(shapes, ranks, rank, current_epoch is not None, run_seed())  # type: ignore[arg-type]
        self.count, self.needs, self.current_epoch = count, needs, current_epoch
        # BatchNorm cannot train on one shape, so a small split is not spread that thin.
        share = max(math.ceil(count / ranks), min(count, 2))
        self.size = min(batch_size, share) if self.shuffle else batch_size

    def __len__(self) -> int:
        return math.ceil(self.count / (self.size * self.num_replicas))

    def __iter__(self) -> Iterator[Request]:  # type: ignore[override]
        total = len(self) * self.num_replicas
        if self.current_epoch is None:
            chance = None
            starts = range(0, self.count, self.size)
            distinct = [list(range(at, min(at + self.size, self.count))) for at in starts]
            batches = [distinct[number % len(distinct)] for number in range(total)]
        else:
            chance = self.seed, self.current_epoch(self)
            order = np.random.default_rng(chance).permutation(self.count)
            # The last batches fill up from the start of the order, so that all have one size.
            batches = np.resize(order, (total, self.size)).tolist()
        needs = self.needs()
        return (Request(batch, needs, chance) for batch in batches[self.rank :: self.num_replicas])
