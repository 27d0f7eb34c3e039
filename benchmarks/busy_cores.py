"""A fit's steps alone and beside a busy process on each core, as Markdown rows.

`python -m benchmarks.busy_cores [CONFIG [OPTION...]]`. The baseline keeps all threads spinning.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import torch
from lightning import Callback, LightningModule, Trainer

from shapelight.support.cores import usable_cores

from .measure import LIGHTNING, command, sized

BUSY = """\
import os
parent = os.getppid()
print(flush=True)
while os.getppid() == parent:
    sum(range(10**5))
"""
STOCK = {"GOMP_SPINCOUNT": "300000", "OMP_NUM_THREADS": str(torch.get_num_threads())}
SPELL_SECONDS = (2, 6, 15)


class Neighbours(Callback):
    """Times three spells of steps: one that warms up, one alone, and one in company."""

    def __init__(self) -> None:
        self.means: list[float] = []
        self.ends: list[float] = []
        self.busy: list[subprocess.Popen] = []

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: object) -> None:
        self.ends.append(time.perf_counter())
        seconds, steps = self.ends[-1] - self.ends[0], len(self.ends) - 1
        if not steps or seconds < sized(SPELL_SECONDS[len(self.means)], 0):
            return
        self.means.append(seconds / steps)
        if len(self.means) == 2:
            line = [sys.executable, "-S", "-c", BUSY]
            self.busy = [
                subprocess.Popen(line, stdout=subprocess.PIPE) for _ in range(usable_cores())
            ]
            for process in self.busy:
                process.stdout.readline()
        if len(self.means) == 3:
            for process in self.busy:
                process.kill()
                process.communicate()
            Path(trainer.default_root_dir, "steps.json").write_text(json.dumps(self.means[1:]))
            trainer.should_stop = True
        self.ends = [time.perf_counter()]


def step_seconds(config: str, options: list[str], variables: dict[str, str]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, variables):
        command(
            *(LIGHTNING, "fit", f"--config={config}", f"--run_dir={folder}", *options),
            "--model.stages={only: {epochs: 100000, lr: 1e-4}}",
            *("--trainer.accelerator=cpu", "--trainer.limit_val_batches=0"),
            *("--trainer.enable_checkpointing=false", "--trainer.logger=false"),
            "--trainer.callbacks+=benchmarks.busy_cores.Neighbours",
        )
        return json.loads(Path(folder, "steps.json").read_text())


if __name__ == "__main__":
    config, *options = sys.argv[1:] or ["quickstart/mvcnn"]
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    print("| threads | a step alone | beside busy processes | slower |\n" + "| --- " * 4 + "|")
    for name, variables in {"shapelight's": {}, "torch's default": STOCK}.items():
        alone, beside = step_seconds(config, options, variables)
        print(f"| {name} | {alone * 1e3:.0f} ms | {beside * 1e3:.0f} ms | {beside / alone:.1f}x |")
