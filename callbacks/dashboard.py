"""What W&B gets beyond curves and pictures."""

import math
import os
import shlex
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, Trainer
from lightning.pytorch.loggers import WandbLogger

from ..metrics.iou import THRESHOLD
from ..support.files import replacing
from ..support.progress import notice
from .drawing import picture

PROJECT = "shapelight"
SECONDS_TO_CONNECT = 20  # W&B's own 90 s would idle a job's cards on every start.


def settle_wandb_mode() -> str:
    """Sets and returns WANDB_MODE, such that W&B never asks for a key."""
    mode = os.environ.get("WANDB_MODE") or "online"
    if mode != "disabled":
        # W&B reports its own errors over the network even when offline.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        os.environ.setdefault("WANDB_INIT_TIMEOUT", str(SECONDS_TO_CONNECT))
        import wandb

        # `wandb offline` and `wandb disabled` leave the mode in a settings file.
        mode = os.environ.get("WANDB_MODE") or wandb.setup().settings.mode
        if mode in ("online", "shared") and not wandb.login(prompt=False, verify=False):
            mode = "offline"
    os.environ["WANDB_MODE"] = mode
    return mode


def spare_read_only_home(folder: Path) -> None:
    """W&B keeps its tables and its own log in the home folder, which a job may only read."""
    if not os.access(Path.home(), os.W_OK):
        for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR"):
            os.environ.setdefault(name, str(folder.absolute() / "wandb"))


def online_or_else(start: Callable[[], Any]) -> Any:
    """Starts a W&B run, and again offline if its server cannot be reached or turns it away."""
    import wandb

    try:
        return start()
    except wandb.errors.CommError as error:
        notice(f"W&B could not start online, so it logs offline: {error}")
    wandb.teardown()
    os.environ["WANDB_MODE"] = "offline"
    return start()


def wandb_logger(folder: Path, name: str) -> WandbLogger:
    """The logger of a run folder, which goes on with the same W&B run whenever it is made."""
    id_file = folder / "wandb" / "run-id"
    if not id_file.exists():
        with replacing(id_file) as partial:
            # A sweep's agent chooses the id.
            partial.write_text(os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12])
    import wandb

    def start() -> Any:
        mode: Any = os.environ["WANDB_MODE"]
        online = mode not in ("offline", "dryrun")
        if not online:
            runs = shlex.quote(str(folder / "wandb"))
            notice(f"W&B is offline. To upload: wandb login && wandb sync {runs}/offline-run-*")
        return wandb.init(
            name=f"{name}/{folder.name}",
            dir=folder,
            id=id_file.read_text(),
            project=os.environ.get("WANDB_PROJECT", PROJECT),
            group=os.environ.get("WANDB_RUN_GROUP", name),
            mode=mode,
            resume="allow",
            settings={"silent": not online, "console": "off"},
        )

    run = online_or_else(start)
    run.define_metric("*", step_metric="trainer/global_step", step_sync=True)
    return WandbLogger(experiment=run, save_dir=folder)


def wandb_run(trainer: Trainer) -> Any:
    """The W&B run on the first rank, if there is one."""
    runs = [each.experiment for each in trainer.loggers if isinstance(each, WandbLogger)]
    return runs[0] if runs and trainer.is_global_zero else None


def log_shapes(
    trainer: Trainer, key: str, ids: list[str], images: np.ndarray | None, *grids: np.ndarray
) -> None:
    """A table of inputs [N, C, S, S], and true and predicted grids that users can rotate."""
    if run := wandb_run(trainer):
        import wandb

        table = wandb.Table(columns=["shape", "input", "truth", "prediction"])
        for row, name in enumerate(ids):
            image = None if images is None else wandb.Image(picture(images[row], images.shape[-1]))
            table.add_data(name, image, *(_points(each[row]) for each in grids))
        run.log({key: table, "trainer/global_step": trainer.global_step})


def _points(occupancy: np.ndarray) -> Any:
    """The solid voxels as coloured points that W&B lets users rotate, or None.

    W&B's tables take point clouds, not meshes.
    """
    import wandb
    from matplotlib import colormaps

    occupied = occupancy > THRESHOLD
    if not occupied.any():
        return None
    x, y, z = np.nonzero(occupied)
    colours = colormaps["viridis"](occupancy[occupied].astype(float), bytes=True)[:, :3]
    return wandb.Object3D(np.column_stack([x, -z, y, colours]))


class Dashboard(Callback):
    """Keeps the best validation metrics in W&B's summary, and tabulates the test by class."""

    def __init__(self) -> None:
        self.best: dict[str, float] = {}

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.sanity_checking or not (run := wandb_run(trainer)):
            return
        for key, value in module.results.items():
            sign = module.evaluation.direction(key.partition("/")[2])
            if sign * value > sign * self.best.get(key, -sign * math.inf):
                self.best[key] = value
        run.summary.update({f"best/{key}": value for key, value in self.best.items()})

    def on_test_end(self, trainer: Trainer, module: Any) -> None:
        if not (run := wandb_run(trainer)):
            return
        import wandb

        by_class: dict[str, dict[str, float]] = {}
        for key, value in module.results.items():
            metric, _, name = key.removeprefix("test/").partition("/")
            if name:
                by_class.setdefault(name, {})[metric] = value
        metrics = list(dict.fromkeys(metric for row in by_class.values() for metric in row))
        rows = [[name, *map(row.get, metrics)] for name, row in by_class.items()]
        run.log({"test/by_class": wandb.Table(columns=["class", *metrics], data=rows)})

    def state_dict(self) -> dict[str, Any]:
        return dict(self.best)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = dict(state_dict)
