"""Reads whole batches from the cache."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from .batch import DICE_PER_VIEW, Batch
from .cache import Store
from .records import Shape
from .sampler import Request


class CachedShapes(Dataset[Batch]):
    """One split. Its items are batches, and its keys are requests for them."""

    def __init__(self, shapes: Sequence[Shape], stores: Mapping[str, Store]) -> None:
        self.ids = [shape.id for shape in shapes]
        self.labels = torch.tensor([shape.label for shape in shapes], dtype=torch.int64)
        self.stores = dict(stores)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, request: Request) -> Batch:
        index = torch.tensor(request.indices, dtype=torch.int64)
        batch = Batch(index=index, label=self.labels[index])
        if request.needs.views != 0:
            batch.update(self._views(request))
        if request.needs.voxels:
            grids = [self._store("voxels").read(self.ids[at]) for at in request.indices]
            batch["voxels"] = torch.from_numpy(np.stack(grids))
        return batch

    def _views(self, request: Request) -> Batch:
        store = self._store("views")
        stored, *view_shape = store.shape
        count = request.needs.views or stored
        views = np.empty((len(request.indices), count, *view_shape), np.uint8)
        dice = np.empty((len(request.indices), count, DICE_PER_VIEW), np.float32)
        for row, at in enumerate(request.indices):
            chosen = np.arange(count)
            if request.chance:
                random = np.random.default_rng(
                    np.random.SeedSequence(request.chance, spawn_key=[at])
                )
                if count < stored:
                    chosen = random.permutation(stored)[:count]
                random.random(dtype=np.float32, out=dice[row])
            for column, view in enumerate(chosen.tolist()):
                views[row, column] = store.read(self.ids[at], view)
        if request.chance:
            return Batch(views=torch.from_numpy(views), dice=torch.from_numpy(dice))
        return Batch(views=torch.from_numpy(views))

    def _store(self, name: str) -> Store:
        if name not in self.stores:
            raise RuntimeError(f"A batch needs {name}, which the module's all_needs leaves out.")
        return self.stores[name]
