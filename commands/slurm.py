"""A run within a Slurm job: who starts its ranks, and going on when the job is requeued."""

import json
import os
import signal
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.plugins.environments import SLURMEnvironment

from ..support.files import write_json
from ..support.progress import notice
from .run_folder import is_first_process

MARK = "slurm-job.json"


def job_id() -> str | None:
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        return f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ.get("SLURM_JOB_ID")


def srun_tasks() -> int:
    """How many processes srun started with this one. A job's script has its variables too."""
    in_script = os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ
    by_srun = "SLURM_PROCID" in os.environ and not in_script and SLURMEnvironment.detect()
    return int(os.environ["SLURM_NTASKS"]) if by_srun else 1


class JobFit(Callback):
    """Marks a fit's folder with its job and settings, by which a requeued job finds it again.

    A job may run several fits, even equal ones. Each takes the oldest of its folders that this
    attempt has not yet marked. The mark waits for the fit's start, when all ranks have chosen.
    """

    def __init__(self, settings: object) -> None:
        text = json.dumps(settings, sort_keys=True, default=str)
        self.identity = {"job": job_id(), "fit": blake2b(text.encode(), digest_size=8).hexdigest()}
        self.attempt = int(os.environ.get("SLURM_RESTART_COUNT", 0))

    def earlier_folder(self, candidates: Iterable[Path]) -> Path | None:
        for folder in candidates if self.attempt else ():
            if (folder / MARK).exists() and (folder / "checkpoints" / "last.ckpt").exists():
                mark = json.loads((folder / MARK).read_text())
                if mark.pop("attempt") < self.attempt and mark == self.identity:
                    return folder
        return None

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            mark = self.identity | {"attempt": self.attempt}
            write_json(Path(trainer.default_root_dir, MARK), mark)


class Requeue:
    """Answers SIGUSR1, which `sbatch --signal` sends before the time limit, by requeueing the job.

    Lightning's own handler would save within a step and behind the other ranks' backs. It stands
    back for this one, and the job goes on from last.ckpt.
    """

    def __init__(self) -> None:
        self._process = os.getpid()
        self._resumed: tuple[Path, int] | None = None

    def watch(self, last: Path) -> None:
        """Notes the checkpoint that an earlier attempt left, to see whether this one gets past."""
        self._resumed = last, last.stat().st_mtime_ns

    @contextmanager
    def listening(self) -> Iterator["Requeue"]:
        listens = job_id() and signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL
        if listens:
            signal.signal(signal.SIGUSR1, self._requeue)
        try:
            yield self
        finally:
            if listens:
                signal.signal(signal.SIGUSR1, signal.SIG_DFL)

    def _requeue(self, *_: object) -> None:
        # Every rank and every loader's worker gets the signal.
        if os.getpid() != self._process or not is_first_process():
            return
        if self._resumed and self._resumed[0].stat().st_mtime_ns == self._resumed[1]:
            notice("No epoch has ended since the last requeue. Submit again with a longer --time.")
            return
        notice(f"The job's time is nearly up, so job {job_id()} is requeued.")
        try:
            subprocess.run(["scontrol", "requeue", str(job_id())], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            notice(f"It could not be requeued, and runs on until its time limit: {error}")
