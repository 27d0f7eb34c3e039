"""Which folder a run writes to."""

import itertools
import os
import time
from pathlib import Path
from typing import Any

from ..models.checkpoint import Saved, read_checkpoint
from ..support.errors import InputError
from ..support.progress import notice
from .check import CONTACT_SHEET
from .cli import ShapeCLI
from .config import DATA_PATHS

RUNS = Path("runs")
# A run may change these when it resumes, and still be the same run.
FREE_DATA_KEYS = (*DATA_PATHS, "batch_size", "skip_bad")
# All that a run writes and would replace, as patterns.
RUN_FILES = (
    *("checkpoints", "config.yaml", "metrics.csv", "results.json", "split.json", "predictions"),
    *("descriptors.npz", "svm.safetensors", "test.matrix", "test.cla", "test_shapes.csv"),
    *("val_shapes.csv", "pictures/test_*.png", "pictures/val_*.png", "pictures/losses.png"),
)
RANK_VARIABLES = ("RANK", "LOCAL_RANK", "NODE_RANK")


def is_first_process() -> bool:
    """Whether this is the rank that writes. It is asked before Lightning has set up the ranks."""
    # Where srun starts torchrun, the two may number the nodes differently.
    names = RANK_VARIABLES if "RANK" in os.environ else (*RANK_VARIABLES, "SLURM_PROCID")
    return all(os.environ.get(name, "0") == "0" for name in names)


def possible_folders(cli: ShapeCLI) -> list[Path]:
    """All that `choose_folder` may have chosen for this fit before, the oldest first."""
    checkpoint = cli.path("ckpt_path")
    named = cli.path("run_dir"), checkpoint and _run_of(checkpoint)
    return [*filter(None, named), *sorted((RUNS / _name(cli)).glob("*"))]


def choose_folder(command: str, cli: ShapeCLI) -> Path:
    """Creates the folder: the run's own to resume it, else one that holds no earlier run."""
    name, given = _name(cli), cli.path("run_dir")
    checkpoint = cli.path("ckpt_path")
    home = _run_of(checkpoint) if checkpoint else None
    if command == "fit" and home and cli.saved and (given or home).resolve() == home.resolve():
        if not (reason := _reason_to_branch(home, cli.saved, cli.settings()["data"]["init_args"])):
            return home
        notice(f"{home} {reason}, so this run gets a folder of its own.")
        given = None
    if given is None:
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
        if command == "fit":
            return _create_new(RUNS / name, stamp)
        return _create_new(home or RUNS / name, f"{command}_{stamp}")
    written = (*RUN_FILES, CONTACT_SHEET) if command == "check" else RUN_FILES
    taken = [path.relative_to(given) for pattern in written for path in given.glob(pattern)]
    if taken and not (cli.starts_or_resumes and _has_barely_begun(given)):
        last = given / "checkpoints" / "last.ckpt"
        resuming = ", or go on with it: --ckpt_path last" * (command == "fit" and last.exists())
        raise InputError(
            f"{given} already holds a run or a {taken[0]}. Choose another --run_dir{resuming}"
        )
    given.mkdir(parents=True, exist_ok=True)
    return given


def _has_barely_begun(folder: Path) -> bool:
    """A fit killed before its first checkpoint has left its split, and nothing of worth."""
    split = folder / "split.json"
    is_ours = split.is_file() and b'"format_version"' in split.read_bytes()
    return is_ours and not (folder / "metrics.csv").exists()


def _name(cli: ShapeCLI) -> str:
    return cli.config.name or type(cli.model).__name__


def _reason_to_branch(home: Path, saved: Saved, data: dict[str, Any]) -> str | None:
    last = home / "checkpoints" / "last.ckpt"
    if last.exists() and read_checkpoint(last).epochs > saved.epochs:
        return "has trained past that checkpoint"
    for key, value in saved.run.get("data", {}).items():
        # A later release may have added settings below a key.
        same = value.items() <= data[key].items() if key == "augment" else data.get(key) == value
        if key not in FREE_DATA_KEYS and not same:
            return f"has another data.{key}"
    return None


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
