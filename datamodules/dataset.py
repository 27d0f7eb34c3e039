"""Reads whole batches from the cache, or draws their views afresh."""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ..models.batch import DRAWS_PER_VIEW, Batch
from ..support.errors import InputError
from .cache import Store
from .records import Shape
from .sampler import Request

# From a shape, a seed and the chosen views of its rig to those views and their projections.
Fresh = Callable[[Shape, int, Sequence[int]], tuple[np.ndarray, np.ndarray]]


class CachedShapes(Dataset[Batch]):
    """One split. Its items are batches, and its keys are requests for them.

    With `fresh`, the views of a training batch are drawn by that, and not read.
    """

    def __init__(
        self, shapes: Sequence[Shape], stores: Mapping[str, Store], fresh: Fresh | None
    ) -> None:
        self.shapes, self.fresh = shapes, fresh
        self.stores = dict(stores)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, request: Request) -> Batch:
        shapes = [self.shapes[at] for at in request.indices]
        batch = Batch(
            index=torch.tensor(request.indices, dtype=torch.int64),
            label=torch.tensor([shape.label for shape in shapes], dtype=torch.int64),
        )
        batch.update(cast(Batch, _targets(shapes)))
        if request.needs.views != 0:
            batch.update(cast(Batch, self._views(request)))
        if request.needs.voxels:
            grids = [self._store("voxels").read(shape.id) for shape in shapes]
            batch["voxels"] = torch.from_numpy(np.stack(grids))
        if request.needs.voxels and not request.seed and "pix3d_voxels" in self.stores:
            grids = [self.stores["pix3d_voxels"].read(shape.id) for shape in shapes]
            batch["pix3d_voxels"] = torch.from_numpy(np.stack(grids).view(np.float32))
        return batch

    def _views(self, request: Request) -> dict[str, Tensor]:
        rows = [self._views_of(at, request) for at in request.indices]
        return {key: torch.from_numpy(np.stack([row[key] for row in rows])) for key in rows[0]}

    def _views_of(self, at: int, request: Request) -> dict[str, np.ndarray]:
        shape, stored = self.shapes[at], self._store("views").shape[0]
        count = request.needs.views or stored
        chosen, row = list(range(count)), {}
        if request.seed:
            generator = np.random.default_rng(np.random.SeedSequence(request.seed, spawn_key=[at]))
            if count < stored:
                chosen = generator.permutation(stored)[:count].tolist()
            row["draws"] = generator.random((count, DRAWS_PER_VIEW), np.float32)

        if request.seed and self.fresh:
            row["views"], cameras = self.fresh(shape, int(generator.integers(2**63)), chosen)
            return row | ({"cameras": cameras} if request.needs.cameras else {})

        row["views"] = self._read("views", shape, chosen)
        if request.needs.cameras:
            row["cameras"] = self._read("projections", shape, chosen).view(np.float32)
        return row

    def _read(self, name: str, shape: Shape, parts: list[int]) -> np.ndarray:
        return np.stack([self._store(name).read(shape.id, part) for part in parts])

    def _store(self, name: str) -> Store:
        if name not in self.stores:
            raise RuntimeError(f"A batch needs {name}, which the module's all_needs leaves out.")
        return self.stores[name]


def _targets(shapes: Sequence[Shape]) -> dict[str, Tensor]:
    """Whole numbers stay whole, and others become float32."""
    stacked = {}
    for name in {name for shape in shapes for name in shape.targets}:
        try:
            values = torch.as_tensor(np.stack([shape.targets[name] for shape in shapes]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The target '{name}' must be a number, or an array of one size, for every shape. "
                f"Check {', '.join(shape.id for shape in shapes)}."
            ) from error
        stacked[name] = values.float() if values.is_floating_point() else values
    return stacked
