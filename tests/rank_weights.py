import weakref
from pathlib import Path

import torch
from lightning import Callback
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook


class SaveEachRank(Callback):
    """Also notes, for each epoch, how many numbers learn and how many DDP reduces in a step."""

    def __init__(self):
        self.counts, self.watched = {}, None

    def on_train_batch_start(self, trainer, module, *_):
        def reduce(_, bucket):
            self.reduced += bucket.buffer().numel()
            return allreduce_hook(None, bucket)

        self.reduced = 0
        if self.watched is None or self.watched() is not trainer.strategy.model:
            self.watched = weakref.ref(trainer.strategy.model)
            trainer.strategy.model.register_comm_hook(None, reduce)

    def on_train_batch_end(self, trainer, module, *_):
        learning = sum(each.numel() for each in module.parameters() if each.requires_grad)
        self.counts[trainer.current_epoch] = learning, self.reduced

    def on_train_end(self, trainer, module):
        parameters = {name: value.detach().cpu() for name, value in module.named_parameters()}
        torch.save(parameters, Path(trainer.default_root_dir, f"rank-{trainer.global_rank}.pt"))
        if trainer.is_global_zero:
            torch.save(list(self.counts.values()), Path(trainer.default_root_dir, "reduced.pt"))


class SaveStart(Callback):
    def on_train_start(self, trainer, module):
        torch.save(module.network.state_dict(), Path(trainer.default_root_dir, "start.pt"))
