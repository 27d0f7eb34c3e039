"""A fit's steps alone and beside a busy process on each core, as Markdown rows.

`python -m benchmarks.busy_cores [CONFIG [OPTION...]]`. The baseline has OpenMP's own spinning.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from lightning import Callback, LightningModule, Trainer

from shapelight.datamodules.making import usable_cores

from .measure import LIGHTNING, command, sized

BUSY = """\
import os
parent = os.getppid()
print(flush=True)
while os.getppid() == parent:
    sum(range(10**5))
"""
SPINNING = {"shapelight": {}, "OpenMP's default": {"GOMP_SPINCOUNT": "300000"}}
SECONDS = 3


class Neighbours(Callback):
    """After a spell that warms up, it times spells of steps alone and in company, by turns."""

    def __init__(self) -> None:
        self.means: list[float] = []
        self.ends: list[float] = []
        self.busy: list[subprocess.Popen] = []

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: object) -> None:
        self.ends.append(time.perf_counter())
        if len(self.ends) < 2 or self.ends[-1] - self.ends[0] < sized(SECONDS, 0):
            return
        self.means.append((self.ends[-1] - self.ends[0]) / (len(self.ends) - 1))
        self.ends = []
        if len(self.means) % 2 == 0:
            line = [sys.executable, "-S", "-c", BUSY]
            self.busy = [
                subprocess.Popen(line, stdout=subprocess.PIPE) for _ in range(usable_cores())
            ]
            for process in self.busy:
                process.stdout.readline()
        else:
            for process in self.busy:
                process.kill()
                process.communicate()
        if len(self.means) == sized(5, 3):
            Path(trainer.default_root_dir, "steps.json").write_text(json.dumps(self.means[1:]))
            trainer.should_stop = True


def step_seconds(config: str, options: list[str], variables: dict[str, str]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, variables):
        command(
            *(LIGHTNING, "fit", f"--config={config}", f"--run_dir={folder}", *options),
            "--model.stages={only: {epochs: 100000, lr: 1e-4}}",
            *("--trainer.accelerator=cpu", "--trainer.limit_val_batches=0"),
            *("--trainer.enable_checkpointing=false", "--trainer.logger=false"),
            "--trainer.callbacks+=benchmarks.busy_cores.Neighbours",
        )
        means = json.loads(Path(folder, "steps.json").read_text())
    return [statistics.mean(means[start::2]) for start in (0, 1)]


if __name__ == "__main__":
    config, *options = sys.argv[1:] or ["quickstart/mvcnn"]
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    print(
        "| threads spin as in | a step alone | beside busy processes | slower |\n"
        + "| --- " * 4
        + "|"
    )
    for name, variables in SPINNING.items():
        alone, beside = step_seconds(config, options, variables)
        print(f"| {name} | {alone * 1e3:.0f} ms | {beside * 1e3:.0f} ms | {beside / alone:.1f}x |")
