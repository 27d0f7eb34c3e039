"""Which folder a run writes to."""

import itertools
import os
import time
from pathlib import Path

from ..lightning_modules.checkpoint import read_checkpoint
from ..support.errors import InputError
from ..support.progress import notice

RUNS = Path("runs")
RANK_VARIABLES = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")


def is_first_process() -> bool:
    """Whether this is the rank that writes. It is asked before Lightning has set up the ranks."""
    return all(os.environ.get(name, "0") == "0" for name in RANK_VARIABLES)


def choose_folder(command: str, name: str, given: Path | None, checkpoint: Path | None) -> Path:
    """Creates the folder: the run's own to resume it, else one that holds no earlier run."""
    home = _run_of(checkpoint) if checkpoint else None
    in_place = command == "fit" and home and (given is None or given.resolve() == home.resolve())
    if in_place and home and checkpoint:
        last = home / "checkpoints" / "last.ckpt"
        if not last.exists() or read_checkpoint(last).epochs <= read_checkpoint(checkpoint).epochs:
            return home
        notice(f"{home} has trained past {checkpoint.name}, so this run gets a folder of its own.")
        given = None
    if given is None:
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
        if command == "fit":
            return _create_new(RUNS / name, stamp)
        return _create_new(home or RUNS / name, f"{command}_{stamp}")
    if any((given / kept).exists() for kept in ("checkpoints", "results.json", "predictions")):
        last = given / "checkpoints" / "last.ckpt"
        resuming = f", or go on with it: --ckpt_path {last}" * (command == "fit" and last.exists())
        raise InputError(f"{given} already holds a run. Choose another --run_dir{resuming}")
    given.mkdir(parents=True, exist_ok=True)
    return given


def _run_of(checkpoint: Path) -> Path | None:
    folder = checkpoint.absolute().parent
    in_run = folder.name == "checkpoints" and (folder.parent / "config.yaml").exists()
    return folder.parent if in_run else None


def _create_new(parent: Path, name: str) -> Path:
    for attempt in itertools.count(1):
        folder = parent / (name if attempt == 1 else f"{name}_{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder
