"""The Trainer that the commands use: its callbacks, loggers and defaults."""

import shlex
import signal
import warnings
from pathlib import Path
from typing import Any

import torch
import yaml
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar, StochasticWeightAveraging
from lightning.pytorch.loggers import Logger

from .. import callbacks
from ..callbacks.dashboard import settle_wandb_mode, wandb_logger
from ..support.classes import imported
from ..support.errors import InputError
from ..support.files import replacing
from ..support.progress import notice
from .cli import ShapeCLI
from .config import Config
from .hardware import best_precision
from .run_folder import is_first_process


class RunFolder(Callback):
    """Shares the folder with the other ranks, records the config, and says how to resume."""

    def __init__(self, settings: Config, metrics: callbacks.MetricsFile) -> None:
        self.settings, self.metrics = settings, metrics
        self._recorded = False

    def setup(self, trainer: Any, module: Any, stage: str) -> None:
        trainer.folder = trainer.strategy.broadcast(trainer.default_root_dir)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        training = trainer.current_epoch < module.schedule.epochs
        self._record(trainer, training)
        self.metrics.keep_epochs(trainer.current_epoch)
        if trainer.is_global_zero and training:
            # A run that goes on is no longer finished.
            Path(trainer.default_root_dir, "results.json").unlink(missing_ok=True)
        # Lightning's own handler starts a collective in mid-step, and then exits with status 0.
        signal.signal(signal.SIGTERM, signal.default_int_handler)

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        self._record(trainer)

    def on_test_start(self, trainer: Trainer, module: Any) -> None:
        self._record(trainer)

    def on_predict_start(self, trainer: Trainer, module: Any) -> None:
        self._record(trainer)

    def on_exception(self, trainer: Trainer, module: Any, error: BaseException) -> None:
        if self._recorded:
            say_how_to_resume(trainer)

    def _record(self, trainer: Trainer, training: bool = False) -> None:
        if trainer.is_global_zero and not self._recorded:
            devices = f"{trainer.world_size} x {trainer.strategy.root_device.type}"
            notice(f"Running on {devices} in {trainer.precision}, into {trainer.default_root_dir}")
            config = Path(trainer.default_root_dir, "config.yaml")
            # Resuming a finished run trains nothing, so the config that did train stays.
            if training or not config.exists():
                with replacing(config) as partial:
                    partial.write_text(yaml.safe_dump(self.settings, sort_keys=False))
            for logger in trainer.loggers:
                logger.log_hyperparams(self.settings)
        self._recorded = True


def say_how_to_resume(trainer: Trainer) -> None:
    last = callbacks.Checkpoints.path(trainer, "last")
    if trainer.is_global_zero and last.exists():
        config = Path(trainer.default_root_dir, "config.yaml")
        command = ["lightning", "fit", "--config", str(config), "--ckpt_path", str(last)]
        command += [word for given in imported for word in ("--import", given)]
        command += ["--trainer.max_steps", "-1"] if trainer.max_steps > 0 else []
        notice(f"To go on from the last finished epoch:\n  {shlex.join(command)}")


def make_trainer(cli: ShapeCLI, folder: Path, fitting: bool) -> Trainer:
    warnings.filterwarnings("ignore", "The `srun` command is available")
    given = cli.config_init.trainer
    own = given.callbacks or []
    own = own if isinstance(own, list) else [own]
    metrics = callbacks.MetricsFile(folder)

    # Results comes after Pictures, as its last file marks a finished run.
    added: list[Callback] = [RunFolder(cli.settings(), metrics), callbacks.Pictures()]
    added += [callbacks.Results(), callbacks.Predictions(), callbacks.Dashboard()]
    if given.enable_checkpointing is not False:
        added.append(callbacks.Checkpoints())
    if given.enable_progress_bar is not False and not any(isinstance(c, ProgressBar) for c in own):
        added.append(callbacks.StageProgressBar())

    options: dict[str, Any] = {
        "callbacks": added + own,
        "logger": [metrics, *_loggers(cli, folder, fitting)],
        "default_root_dir": folder,
        "precision": (given.precision or best_precision(given.accelerator))
        if fitting
        else "32-true",
    }
    if given.max_epochs is None:  # The stages end the fit. Only SWA must know when beforehand.
        averages = any(isinstance(each, StochasticWeightAveraging) for each in own)
        options["max_epochs"] = cli.model.schedule.epochs if averages else -1
    if str(options["precision"]).endswith("16-true") or "64" in str(options["precision"]):
        raise InputError("trainer.precision must be 32-true, bf16-mixed or 16-mixed.")
    if given.benchmark is None and not given.deterministic and torch.cuda.is_available():
        options["benchmark"] = True
    return cli.instantiate_trainer(**options)


def _loggers(cli: ShapeCLI, folder: Path, fitting: bool) -> list[Logger]:
    """The config's loggers, or W&B for a fit that names none."""
    given = cli.config_init.trainer.logger
    if given is False or (given in (None, True) and not (fitting and is_first_process())):
        return []
    mode = settle_wandb_mode()
    if given not in (None, True):
        return given if isinstance(given, list) else [given]
    return [] if mode == "disabled" else [wandb_logger(folder, cli.config.name or "run", mode)]
