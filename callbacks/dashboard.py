"""What W&B gets beyond curves and pictures."""

import math
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger

from ..support.files import replacing
from .task import as_task

PROJECT = "shapelight"


def settle_wandb_mode() -> str:
    """Sets and returns WANDB_MODE, such that W&B never asks for a key."""
    mode = os.environ.get("WANDB_MODE") or "online"
    if mode != "disabled":
        # W&B reports its own errors over the network even when offline.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        # `wandb offline` and `wandb disabled` leave the mode in a settings file.
        mode = os.environ.get("WANDB_MODE") or wandb.setup().settings.mode
        if mode in ("online", "shared") and not wandb.login(prompt=False, verify=False):
            mode = "offline"
    os.environ["WANDB_MODE"] = mode
    return mode


def wandb_logger(folder: Path, name: str, mode: str) -> WandbLogger:
    """The logger of a run folder, which goes on with the same W&B run whenever it is made."""
    id_file = folder / "wandb" / "run-id"
    if not id_file.exists():
        with replacing(id_file) as partial:
            # A sweep's agent chooses the id.
            partial.write_text(os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12])
    online = mode not in ("offline", "dryrun")
    logger = WandbLogger(
        name=f"{name}/{folder.name}",
        save_dir=folder,
        id=id_file.read_text(),
        project=os.environ.get("WANDB_PROJECT", PROJECT),
        group=os.environ.get("WANDB_RUN_GROUP", name),
        mode=mode,
        resume="allow" if online else None,
        settings={"silent": not online, "console": "off"},
    )
    # Lightning passes this retired setting, and W&B warns of it.
    logger._wandb_init.pop("anonymous", None)
    return logger


def wandb_run(trainer: Trainer) -> Any:
    """The W&B run on the first rank, if there is one."""
    runs = [each.experiment for each in trainer.loggers if isinstance(each, WandbLogger)]
    return runs[0] if runs and trainer.is_global_zero else None


def shape_object(occupancy: np.ndarray, threshold: float) -> Any:
    """The voxels above `threshold` as coloured points that W&B lets users rotate, or None.

    W&B's tables take point clouds, not meshes.
    """
    import wandb
    from matplotlib import colormaps

    occupied = occupancy > threshold
    if not occupied.any():
        return None
    x, y, z = np.nonzero(occupied)
    colours = colormaps["viridis"](occupancy[occupied].astype(float), bytes=True)[:, :3]
    return wandb.Object3D(np.column_stack([x, -z, y, colours]))


class Dashboard(Callback):
    """Keeps the best validation figures in W&B's summary, and tabulates the test by class."""

    def __init__(self) -> None:
        self.best: dict[str, float] = {}

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.sanity_checking or not (run := wandb_run(trainer)):
            return
        for key, value in as_task(module).results.items():
            if value > self.best.get(key, -math.inf):
                self.best[key] = value
        run.summary.update({f"best/{key}": value for key, value in self.best.items()})

    def on_test_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not (run := wandb_run(trainer)):
            return
        import wandb

        by_class: dict[str, dict[str, float]] = {}
        for key, value in as_task(module).results.items():
            figure, _, name = key.removeprefix("test/").partition("/")
            if name:
                by_class.setdefault(name, {})[figure] = value
        figures = list(dict.fromkeys(figure for row in by_class.values() for figure in row))
        rows = [[name, *map(row.get, figures)] for name, row in by_class.items()]
        run.log({"test/by_class": wandb.Table(columns=["class", *figures], data=rows)})

    def state_dict(self) -> dict[str, Any]:
        return dict(self.best)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = dict(state_dict)
