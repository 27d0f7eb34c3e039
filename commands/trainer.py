"""The Trainer that the commands use: its callbacks, loggers and defaults."""

import os
import shlex
import signal
from functools import partial
from pathlib import Path
from typing import Any

import torch
import yaml
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar, StochasticWeightAveraging
from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.plugins import environments

from .. import callbacks
from ..callbacks.dashboard import (
    online_or_else,
    settle_wandb_mode,
    spare_read_only_home,
    wandb_logger,
)
from ..callbacks.threads import SharedCores
from ..support.classes import imported
from ..support.errors import InputError
from ..support.files import replacing
from ..support.progress import notice
from .cli import ShapeCLI
from .config import Config
from .hardware import best_precision, is_out_of_memory, smaller_batch
from .run_folder import is_first_process
from .slurm import job_id, srun_tasks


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

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        self._record(trainer)

    def on_test_start(self, trainer: Trainer, module: Any) -> None:
        self._record(trainer)

    def on_predict_start(self, trainer: Trainer, module: Any) -> None:
        self._record(trainer)

    def on_exception(self, trainer: Trainer, module: Any, error: BaseException) -> None:
        if self._recorded and not is_out_of_memory(error):
            say_how_to_resume(trainer)

    def _record(self, trainer: Trainer, training: bool = False) -> None:
        if trainer.is_global_zero and not self._recorded:
            devices = f"{trainer.world_size} x {trainer.strategy.root_device.type}"
            notice(f"Running on {devices} in {trainer.precision}, into {trainer.default_root_dir}")
            if training and trainer.current_epoch:
                notice(f"Going on after epoch {trainer.current_epoch}.")
            config = Path(trainer.default_root_dir, "config.yaml")
            # Resuming a finished run trains nothing, so the config that did train stays.
            if training or not config.exists():
                with replacing(config) as written:
                    written.write_text(yaml.safe_dump(self.settings, sort_keys=False))
            for logger in trainer.loggers:
                logger.log_hyperparams(self.settings)
        self._recorded = True
        # Lightning's own handler starts a collective in mid-step, and then exits with status 0.
        signal.signal(signal.SIGTERM, signal.default_int_handler)


def say_how_to_resume(trainer: Trainer) -> None:
    if trainer.is_global_zero and (command := _resuming_command(trainer)):
        notice(f"To go on from the last finished epoch:\n  {shlex.join(command)}")


def _resuming_command(trainer: Trainer) -> list[str] | None:
    last = callbacks.Checkpoints.path(trainer, "last")
    config = Path(trainer.default_root_dir, "config.yaml")
    command = ["lightning", "fit", "--config", str(config), "--ckpt_path", str(last)]
    command += [word for given in imported for word in ("--import", given)]
    command += ["--trainer.max_steps", "-1"] if trainer.max_steps > 0 else []
    return command if last.exists() else None


def out_of_memory(trainer: Trainer, batch_size: int, training: bool) -> InputError:
    if batch_size == 1:
        return InputError(
            "The GPU ran out of memory on a single shape. Stop other programs on the card, or use "
            "fewer views, a smaller data.image_size or a smaller backbone."
        )
    options = smaller_batch(batch_size, trainer.accumulate_grad_batches, training)
    remedy = "Take smaller ones"
    remedy += ", which add up to the same step (only BatchNorm sees the difference)" * training
    command = [*(_resuming_command(trainer) or ["..."]), *options]
    return InputError(
        f"The GPU ran out of memory with batches of {batch_size}. {remedy}:\n"
        f"  {shlex.join(command)}"
    )


def make_trainer(
    cli: ShapeCLI, folder: Path, accelerator: Any, fitting: bool, added: list[Callback]
) -> Trainer:
    given = cli.config_init.trainer
    own = _listed(given.callbacks)
    metrics = callbacks.MetricsFile(folder)

    # Results comes after Pictures, as its last file marks a finished run.
    added = [*added, RunFolder(cli.settings(), metrics), callbacks.Pictures()]
    added += [callbacks.Results(), callbacks.Predictions(), callbacks.Dashboard()]
    if fitting and accelerator == "cpu" and _may_change_threads(cli):
        added.append(SharedCores())
    if given.enable_checkpointing is not False:
        added.append(callbacks.Checkpoints())
    if given.enable_progress_bar is not False and not any(isinstance(c, ProgressBar) for c in own):
        added.append(callbacks.StageProgressBar())

    options: dict[str, Any] = {
        "callbacks": added + own,
        "logger": [metrics],
        "accelerator": accelerator,
        "plugins": _listed(given.plugins) + _environment(given),
        "default_root_dir": folder,
        "precision": (given.precision or best_precision(accelerator)) if fitting else "32-true",
    }
    if given.max_epochs is None:  # The stages end the fit. Only SWA must know when beforehand.
        averages = any(isinstance(each, StochasticWeightAveraging) for each in own)
        options["max_epochs"] = cli.model.schedule.epochs if averages else -1
    if str(options["precision"]).endswith("16-true") or "64" in str(options["precision"]):
        raise InputError("trainer.precision must be 32-true, bf16-mixed or 16-mixed.")
    if given.benchmark is None and not given.deterministic and accelerator != "cpu":
        options["benchmark"] = True
    trainer = cli.instantiate_trainer(**options)
    _check_processes(trainer)
    trainer.loggers = [metrics, *_loggers(cli, folder, fitting)]
    return trainer


def _may_change_threads(cli: ShapeCLI) -> bool:
    """Not against the user's word, and not where each change would compile the model again."""
    fixed = cli.config.trainer.deterministic or cli.model.settings["compile"]
    return not (fixed or "OMP_NUM_THREADS" in os.environ) and torch.get_num_threads() > 1


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given] if given else []


def _environment(given: Any) -> list[environments.ClusterEnvironment]:
    """In any Slurm job, Lightning would take it that srun has started the other ranks."""
    chosen = [*_listed(given.plugins), getattr(given.strategy, "cluster_environment", None)]
    is_chosen = any(isinstance(each, environments.ClusterEnvironment) for each in chosen)
    if is_chosen or not job_id() or environments.TorchElasticEnvironment.detect():
        return []
    if srun_tasks() > 1:
        if "SLURM_NTASKS_PER_NODE" not in os.environ:
            raise InputError("Give srun or sbatch --ntasks-per-node in place of --ntasks.")
        return []
    if given.num_nodes > 1 and "NODE_RANK" not in os.environ:
        raise InputError("Several nodes need a task for each device: put srun before the command.")
    return [environments.LightningEnvironment()]


def _check_processes(trainer: Trainer) -> None:
    """With one device each, the processes would all train alone, and all write."""
    if environments.TorchElasticEnvironment.detect():
        launcher, count, per_node = "torchrun", int(os.environ["WORLD_SIZE"]), "LOCAL_WORLD_SIZE"
    else:
        launcher, count, per_node = "srun", srun_tasks(), "SLURM_NTASKS_PER_NODE"
    if count > 1 and count != trainer.num_devices * trainer.num_nodes:
        devices = int(os.environ[per_node])
        raise InputError(
            f"{launcher} started {count} processes, and each needs a device. Start one for each "
            f"device, or add --trainer.devices {devices} --trainer.num_nodes {count // devices}"
        )


def _loggers(cli: ShapeCLI, folder: Path, fitting: bool) -> list[Logger]:
    """The config's loggers, or W&B for a fit that names none."""
    given = cli.config_init.trainer.logger
    if given is False or (given in (None, True) and not (fitting and is_first_process())):
        return []
    spare_read_only_home(folder)
    mode = settle_wandb_mode()
    if given not in (None, True):
        for logger in _listed(given):
            if isinstance(logger, WandbLogger) and is_first_process():
                online_or_else(partial(getattr, logger, "experiment"))
        return _listed(given)
    return [] if mode == "disabled" else [wandb_logger(folder, cli.config.name or "run")]
