"""Runs fits, each in a process of its own: on this machine's devices, or as Slurm jobs."""

import multiprocessing
import os
import shlex
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from ..support.errors import InputError
from ..support.progress import notice
from .main import main

# Each run starts as a fork of a process that has imported these, which saves it some 7 s.
PRELOADED = ["shapelight.commands.train", "shapelight.reports.plots", "torch._dynamo"]
LOG_START = "Starting: "
SLURM_MINUTES = 240
MOST_TIMEOUTS = 100


@dataclass(frozen=True, eq=False)
class Fit:
    """One `lightning fit`, which starts or resumes in `folder`.

    Attributes:
        outcome: The file that it leaves when it has finished.
        trainer: Its Trainer's settings.
        environment: Variables to set for it.
        after: The fit whose outcome it starts from.
    """

    folder: Path
    options: list[str]
    outcome: Path
    trainer: dict[str, Any]
    environment: dict[str, str]
    after: "Fit | None" = None

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    def __call__(self) -> None:
        """Takes over this process, with its output going to the log."""
        if self.outcome.exists():
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        os.environ.update(self.environment)
        # Lightning starts the other ranks of a fit with this command line.
        sys.argv[1:] = ["fit", *self.options, f"--run_dir={self.folder}", "--ckpt_path=last"]
        notice(LOG_START + shlex.join(["lightning", *sys.argv[1:]]))
        try:
            if self.after and not self.after.outcome.exists():
                sys.exit(f"error: its first stage failed: {self.after.failure()}")
            main()
        except SystemExit as stop:
            notice(str(stop.code) if isinstance(stop.code, str) else "error: it was stopped.")
        except Exception as error:
            traceback.print_exc()
            notice(f"error: {error!r}")

    def checkpoint(self) -> Any:
        """What submitit queues again when the job is pre-empted or out of time."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)

    def failure(self) -> str:
        """Why it has no outcome, by its log."""
        text = self.log.read_text(errors="replace") if self.log.exists() else ""
        lines = text.rpartition(LOG_START)[2].splitlines()
        errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
        return errors[-1] if errors else f"it ended without writing {self.outcome.name}."


def run_here(fits: list[Fit]) -> Iterator[Fit]:
    """Gives each fit GPUs of its own, or the whole CPU, and yields it when it has ended."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    everything = visible_gpus() or [""]
    free, waiting = list(everything), list(fits)
    running: dict[Any, tuple[Any, Fit, list[str]]] = {}
    try:
        while waiting or running:
            for fit in list(waiting):
                unfinished = [*waiting, *(other for _, other, _ in running.values())]
                count = min(_device_count(fit) or len(everything), len(everything))
                if count > len(free) or fit.after in unfinished:
                    continue
                taken, free = free[:count], free[count:]
                own = {"CUDA_VISIBLE_DEVICES": ",".join(taken)} if count < len(everything) else {}
                process = context.Process(target=_run, args=(fit, dict(os.environ) | own))
                process.start()
                notice(f"Started {fit.folder}")
                running[process.sentinel] = process, fit, taken
                waiting.remove(fit)
            for sentinel in wait(list(running)):
                process, fit, taken = running.pop(sentinel)
                process.join()
                free += taken
                yield fit
    finally:
        for process, _, _ in running.values():
            process.terminate()
            process.join()


def run_on_slurm(fits: list[Fit], folder: Path, parameters: dict[str, Any]) -> Iterator[Fit]:
    """Submits all fits at once, and yields each when it has ended. They outlive this process."""
    try:
        import submitit
    except ImportError as error:
        raise InputError("--slurm needs submitit: pip install 'shapelight[slurm]'") from error

    jobs: dict[Fit, Any] = {}
    for fit in fits:
        if not (tasks := _device_count(fit)):
            raise InputError("On Slurm, give trainer.devices as a number.")
        # With one name, a job that is submitted again waits for the earlier one and finds it done.
        digest = blake2b(bytes(fit.folder), digest_size=6).hexdigest()
        after = f",afterany:{jobs[fit.after].job_id}" if fit.after in jobs else ""
        own = {
            "job_name": f"shapelight-{digest}",
            "dependency": f"singleton{after}",
            "nodes": fit.trainer["num_nodes"],
            "ntasks_per_node": tasks,
        }
        try:
            executor = submitit.SlurmExecutor(folder, max_num_timeout=MOST_TIMEOUTS)
            executor.update_parameters(**{"time": SLURM_MINUTES} | parameters | own)
            jobs[fit] = executor.submit(fit)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"Cannot submit to Slurm: {error}") from error
        notice(f"Submitted {fit.folder} as job {jobs[fit].job_id}")
    by_id = {job.job_id: fit for fit, job in jobs.items()}
    for job in submitit.helpers.as_completed(list(jobs.values()), poll_frequency=1):
        yield by_id[job.job_id]


def visible_gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else list(map(str, range(count)))


def _device_count(fit: Fit) -> int | None:
    """None for a fit that chooses its devices by itself."""
    devices = str(fit.trainer["devices"])
    return int(devices) if devices.isdecimal() else None


def _run(fit: Fit, environment: dict[str, str]) -> None:
    def stop_with_the_study() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_the_study, daemon=True).start()
    os.environ.clear()
    os.environ.update(environment)
    fit()
