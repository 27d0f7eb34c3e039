"""Metric state with one row per sample, so that the repeats which pad DDP ranks can be dropped."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, distributed
from torchmetrics import Metric

NO_INDEX = -1
STATE_PREFIX = "rows_of_"


class SampleMetric(Metric):
    """A metric that keeps rows and reduces them in `compute`, which every rank must call."""

    is_differentiable = False
    full_state_update = True

    def keep(self, index: Tensor | None, **given: Tensor | None) -> None:
        """Stores the [B, ...] tensors given. Rows without an index all count, in their order."""
        columns = {name: column for name, column in given.items() if column is not None}
        first = next(iter(columns.values()), index)
        assert first is not None
        if index is None:
            index = torch.full((len(first),), NO_INDEX, device=first.device)
        for name, column in {"index": index, **columns}.items():
            if len(column) != len(first):
                raise ValueError(f"{name} has {len(column)} rows for {len(first)} samples.")
            if not hasattr(self, STATE_PREFIX + name):
                self.add_state(STATE_PREFIX + name, [], dist_reduce_fx="cat")
            # A copy, since compiled models write their next output into the same memory.
            getattr(self, STATE_PREFIX + name).append(column.detach().to(first.device, copy=True))

    def rows(self) -> dict[str, Tensor]:
        """All ranks' rows, each index once, in the order of the index. Empty before any update."""
        rows = {
            name.removeprefix(STATE_PREFIX): _joined(parts)
            for name, parts in self.metric_state.items()
            if isinstance(parts, list) and parts
        }
        if self._to_sync and distributed.is_available() and distributed.is_initialized():
            rows = self._of_all_ranks(rows)
        if not rows:
            return rows
        index, order = rows["index"].sort(stable=True)
        repeated = torch.zeros_like(index, dtype=torch.bool)
        repeated[1:] = (index[1:] == index[:-1]) & (index[1:] > NO_INDEX)
        return {name: column[order[~repeated]] for name, column in rows.items()}

    def _of_all_ranks(self, rows: dict[str, Tensor]) -> dict[str, Tensor]:
        # As objects, since a rank that saw no batch knows neither names, shapes nor types.
        ranks: list[Any] = [None] * distributed.get_world_size(self.process_group)
        on_host = {name: column.cpu() for name, column in rows.items()}
        distributed.all_gather_object(ranks, on_host, self.process_group)
        ranks = [rank for rank in ranks if rank]
        device = rows["index"].device if rows else self.device
        names = ranks[0] if ranks else ()
        return {name: _joined([rank[name] for rank in ranks]).to(device) for name in names}

    def _wrap_compute(self, compute: Callable) -> Callable:
        # `rows` does the gathering, and the stock wrapper would squeeze one row into a scalar.
        return compute


class Gathered(SampleMetric):
    """Collects per-sample tensors, such as descriptors, from all batches and ranks."""

    def update(self, index: Tensor, **tensors: Tensor) -> None:
        self.keep(index, **tensors)

    def compute(self) -> dict[str, Tensor]:
        """The tensors by name, and "index": each sample once, in the order of the index."""
        return self.rows()


def _joined(parts: list[Tensor]) -> Tensor:
    # Autocast to one 16-bit type refuses to join tensors of the other.
    with torch.autocast(parts[0].device.type, enabled=False):
        return torch.cat(parts)
