"""fit, validate, test, predict, check and prepare."""

import errno
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from ..callbacks import Checkpoints
from ..callbacks.dashboard import wandb_run
from ..datamodules.datasets import DATA_SETS
from ..support.classes import plain
from ..support.errors import InputError
from ..support.memory import keep_freed_memory
from ..support.progress import notice
from .check import check
from .cli import ShapeCLI
from .config import SAVED_TRAINER_KEYS, data_settings
from .hardware import choose_accelerator, is_out_of_memory
from .run_folder import RUNS, choose_folder, is_first_process, possible_folders
from .slurm import JobFit, Requeue, job_id
from .summary import print_summary
from .trainer import make_trainer, out_of_memory, say_how_to_resume

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Lightning's advice that does not apply here.
NEEDLESS_WARNINGS = (
    ".*does not have many workers",
    ".*smaller than the logging interval",
    ".*module\\(s\\) in eval mode",
    ".*Total length of .* is zero",
    ".*WeightAveraging callback, but loading a checkpoint outside",
    ".*LightningCLI's args parameter",
    "Grad strides do not match bucket view",  # They differ only along axes of length 1.
    "The `srun` command is available",
    ".*isinstance\\(treespec, LeafSpec\\)",
)


def train(command: str, arguments: list[str]) -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in NEEDLESS_WARNINGS:
        warnings.filterwarnings("ignore", message)
    keep_freed_memory()

    cli = ShapeCLI(command, arguments)
    if command == "prepare":
        cli.datamodule.prepare(cli.model.all_needs)
        counts = cli.datamodule.describe()["counts"]
        print(
            ", ".join(f"{sum(sizes.values())} {split}" for split, sizes in counts.items()), "shapes"
        )
        return
    if command == "check":
        with _run_folder(command, cli) as folder:
            check(cli.datamodule, cli.model.all_needs, folder, cli.config.json)
        return
    if command != "fit" and not cli.config.ckpt_path:
        raise InputError(f"`{command}` needs a model: --ckpt_path RUN/checkpoints/best.ckpt")
    with Requeue().listening() as requeue:
        if command == "fit" and job_id():
            job = JobFit([arguments, cli.settings()])
            if earlier := job.earlier_folder(possible_folders(cli)):
                cli = ShapeCLI(command, [*arguments, f"--run_dir={earlier}", "--ckpt_path=last"])
            if job.attempt and (resumed := cli.path("ckpt_path")) and resumed.name == "last.ckpt":
                requeue.watch(resumed)
            _run(command, cli, job)
        else:
            _run(command, cli)


def _run(command: str, cli: ShapeCLI, *added: Callback) -> None:
    accelerator = choose_accelerator(cli.config_init.trainer.accelerator, command == "fit")
    _build(command, cli)
    with _run_folder(command, cli) as folder:
        try:
            trainer = make_trainer(cli, folder, accelerator, command == "fit", list(added))
        except (MisconfigurationException, TypeError, ValueError) as error:
            raise InputError(f"trainer: {error}") from error
        try:
            _fit(cli, trainer) if command == "fit" else _evaluate(command, cli, trainer)
        except MisconfigurationException as error:
            raise InputError(str(error)) from error
        except ValueError as error:
            if "more than 1 value per channel" not in str(error):
                raise
            raise InputError(
                "BatchNorm cannot train on one image. Raise data.batch_size."
            ) from error
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise out_of_memory(trainer, cli.datamodule.batch_size, command == "fit") from error
        if trainer.is_global_zero:
            if run := wandb_run(trainer):
                run.finish()
            print_summary(folder, as_json=cli.config.json)


def _build(command: str, cli: ShapeCLI) -> None:
    """Before there is a run folder, so that a wrong root or component leaves none behind."""
    model, data, saved = cli.model, cli.datamodule, cli.saved
    if saved and command != "fit":
        data.adapt_to(saved.spec)
        if command == "test" and not cli.was_typed("test_fraction"):
            data.test_all_unless_learned(saved.learned_from)
        model.build(replace(data.spec, classes=saved.spec.classes))
    else:
        model.build(data.spec)


def _fit(cli: ShapeCLI, trainer: Trainer) -> None:
    model, data, config = cli.model, cli.datamodule, cli.config
    kind = type(data)
    model.run_settings = {
        **{key: config[key] for key in ("name", "method", "seed_everything")},
        **{key: config.trainer[key] for key in SAVED_TRAINER_KEYS},
        "data_class": kind.__name__ if kind in DATA_SETS.values() else plain(kind),
        "training_shapes": len(data.shapes("train")),
        "data": data_settings(cli.settings()["data"]["init_args"]),
    }
    model.least_epochs = config.trainer.max_epochs or 0
    trainer.fit(model, datamodule=data, ckpt_path=cli.path("ckpt_path"), weights_only=True)
    if trainer.is_global_zero:
        from ..reports.plots import plot_losses

        plot_losses(Path(trainer.default_root_dir))
    if model.stopped_within_epoch or trainer.current_epoch < (trainer.max_epochs or 0):
        if trainer.is_global_zero:
            notice("The run was stopped before its stages' end, so it has no test and no results.")
        say_how_to_resume(trainer)
        return

    best = Checkpoints.path(trainer, "best")
    has_best = trainer.strategy.broadcast(best.exists())
    if not data.shapes("test"):
        notice("The data has no test shapes, so there is no test.")
    elif has_best or not model.network.untrained:
        checkpoint = best if has_best else None
        trainer.test(model, datamodule=data, ckpt_path=checkpoint, verbose=False, weights_only=True)
    elif trainer.is_global_zero:
        notice("There is no test and no best.ckpt yet: not all that the task needs has trained.")


def _evaluate(command: str, cli: ShapeCLI, trainer: Trainer) -> None:
    quiet = {"return_predictions" if command == "predict" else "verbose": False}
    getattr(trainer, command)(
        cli.model,
        datamodule=cli.datamodule,
        ckpt_path=cli.path("ckpt_path"),
        weights_only=True,
        **quiet,
    )
    if any("/autoencoder_" in key for key in cli.model.results) and trainer.is_global_zero:
        notice("The image encoder has not trained yet, so these are the autoencoder's metrics.")


@contextmanager
def _run_folder(command: str, cli: ShapeCLI) -> Iterator[Path]:
    """The first process chooses and holds the folder. The others are told it once DDP is up."""
    if not is_first_process():
        yield RUNS
        return
    try:
        folder = choose_folder(command, cli)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}. Stop it first.") from error
    except OSError as error:
        raise _cannot_write(error, "Choose another --run_dir.") from error
    try:
        with lock:
            yield folder
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        error.filename = error.filename or folder
        raise _cannot_write(error, "Make room there. The saved checkpoints are whole.") from error
    finally:
        (folder / ".lock").unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()  # Only if the run wrote nothing.


def _cannot_write(error: OSError, remedy: str) -> InputError:
    return InputError(f"Cannot write {error.filename}: {error.strerror}. {remedy}")
