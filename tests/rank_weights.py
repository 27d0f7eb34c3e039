from pathlib import Path

import torch
from lightning import Callback


class SaveEachRank(Callback):
    def on_train_end(self, trainer, module):
        parameters = {name: value.detach().cpu() for name, value in module.named_parameters()}
        torch.save(parameters, Path(trainer.default_root_dir, f"rank-{trainer.global_rank}.pt"))


class SaveStart(Callback):
    def on_train_start(self, trainer, module):
        torch.save(module.network.state_dict(), Path(trainer.default_root_dir, "start.pt"))
