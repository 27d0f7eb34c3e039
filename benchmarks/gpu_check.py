"""All that needs a card: the GPU tests, each large config's peak memory, and training speed."""

import argparse
import gc
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import torch

from shapelight.commands.cli import ShapeCLI
from shapelight.commands.config import shipped_configs
from shapelight.commands.main import run
from shapelight.models.devices import card_problem, cuda_works
from shapelight.support.errors import InputError

from . import table
from .measure import sized

ROOT = Path(__file__).parents[1]
TINY_MODEL = ["--model.backbone=test_resnet", "--data.image_size=32", "--data.batch_size=2"]


def large_configs() -> list[str]:
    names = [each for each in shipped_configs() if each.startswith("paper/") or "_gpu" in each]
    return sized(names, [name for name in names if "mvcnn" in name][:1])


def peak_memory(config: str, device: str, scratch: Path) -> str:
    """Two steps and a validation of each stage, and the test, on built-in shapes."""
    full = ShapeCLI("fit", [f"--config={config}"])
    options = {
        "config": config,
        "run_dir": scratch / config,
        "data": "ToyShapes",
        "data.rig": full.datamodule.rig,
        "data.shapes_per_class": sized(60, 3),
        "data.val_fraction": 0.3,
        "data.test_fraction": 0.2,
        "data.cache_dir": scratch / "cache",
        "model.pretrained": "false",
        **{f"model.stages.{name}.epochs": 1 for name in full.model.schedule.stages},
        "trainer.accelerator": device,
        "trainer.limit_train_batches": 2,  # The first makes the optimizer's state.
        "trainer.benchmark": "false",  # cuDNN's trials take whatever memory is free.
        "trainer.enable_checkpointing": "false",
        "trainer.logger": "false",
    }
    gc.collect()
    if device == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    with redirect_stdout(sys.stderr), mock.patch.dict(os.environ):
        run(["fit", *(f"--{key}={each}" for key, each in options.items()), *sized([], TINY_MODEL)])
    if device != "cuda":
        return "runs on the CPU"
    return f"{torch.cuda.max_memory_reserved() / 1e9:.1f} GB"


def memory(device: str) -> Iterator[str]:
    yield "| config | peak memory on the card |\n| --- | --- |"
    with tempfile.TemporaryDirectory() as scratch:
        for config in large_configs():
            try:
                yield f"| `{config}` | {peak_memory(config, device, Path(scratch))} |"
            except InputError as error:
                yield f"| `{config}` | FAILED: {str(error).splitlines()[0]} |"
    if device == "cuda":
        gc.collect()
        torch.cuda.empty_cache()


def tests_and_memory(device: str) -> Iterator[str]:
    """Side by side, as the tests' models are tiny and neither is timed."""
    chosen = sized(["--numprocesses=4"], ["tests/models/test_devices.py"])
    command = [sys.executable, "-m", "pytest", "-m", "gpu", "--quiet", "-rfs", *chosen]
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log) as tests:
            yield from memory(device)
        log.seek(0)
        print(printed := log.read(), file=sys.stderr)
    yield f"\nGPU tests: {'FAILED: ' * bool(tests.returncode)}{printed.splitlines()[-1]}\n"


def speed(device: str) -> Iterator[str]:
    """On a card, each training row is timed eager and compiled."""
    for number, group in enumerate(sized(["paper_mvcnn", "paper_mgnet"], ["iou"])):
        try:
            with redirect_stdout(io.StringIO()) as printed, mock.patch.dict(os.environ):
                table.main([f"--device={device}", group])
            yield from printed.getvalue().splitlines()[2 if number else 0 :]
        except RuntimeError as error:
            print(error, file=sys.stderr)
            yield f"| {group} | FAILED: {str(error).strip().splitlines()[-1]} |"


def report(device: str) -> Iterator[str]:
    start = time.perf_counter()
    name = torch.cuda.get_device_name() if device == "cuda" else "No card"
    yield f"{name}, {os.cpu_count()} cores, torch {torch.__version__}\n"
    yield from tests_and_memory(device)
    yield from speed(device)
    yield f"\nThe check took {(time.perf_counter() - start) / 60:.1f} minutes."


def main() -> None:
    parser = argparse.ArgumentParser("make gpu-check ARGS=", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu-check.md"))
    options = parser.parse_args()
    if options.device == "cuda" and not cuda_works():
        sys.exit(f"error: {card_problem() or 'torch finds no NVIDIA card.'}")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with options.out.open("w") as file:
        for line in report(options.device):
            print(line, file=file, flush=True)
    print(f"{(written := options.out.read_text())}\nThis is in {options.out}.")
    sys.exit("FAILED" in written and "error: a part of the check failed.")


if __name__ == "__main__":
    main()
