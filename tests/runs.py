"""Tiny runs through the real command line."""

import json
import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import torch

from shapelight.commands.launchers import PRELOADED
from shapelight.commands.main import main, run
from shapelight.models.checkpoint import read_checkpoint

LIGHTNING = str(Path(sys.executable).with_name("lightning"))

# 9 test shapes: an odd number, and no multiple of the batch size.
TINY_DATA = {
    "data.classes": "[chair, lamp, mug]",
    "data.shapes_per_class": 14,
    "data.rig": "ring3",
    "data.image_size": 32,
    "data.view_size": 40,
    "data.batch_size": 8,
    "trainer.accelerator": "cpu",
    "trainer.precision": "32-true",
    "model.backbone": "test_resnet",
}
TINY = {
    "3dmgnet": TINY_DATA
    | {
        "model.encoder_width": 4,
        "model.decoder_width": 4,
        "model.stages.autoencoder.epochs": 2,
        "model.stages.autoencoder.lr": 0.1,
        "model.stages.image.epochs": 2,
        "model.stages.joint.epochs": 2,
    },
    "multi_task": TINY_DATA
    | {
        "data.random_poses": "true",
        "model.decoder_width": 4,
        "model.lift": "true",
        "model.optimizer": "muon",
        "model.stages.both.epochs": 2,
        "model.stages.both.losses.camera": 2,
        "model.stages.more": "{epochs: 2, lr: 3e-3, views: 2}",
    },
    "mvcnn": TINY_DATA
    | {
        "model.dropout": 0.2,
        "model.stages": "{single: {epochs: 2, lr: 3e-3, views: 1, train: [backbone, classifier]},"
        " shapes: {epochs: 2, lr: 3e-3, schedule: cosine}}",
    },
}


def flags(options):
    return [f"--{key}={value}" for key, value in options.items()]


def fit_arguments(task, folder, options=None):
    settings = TINY[task] | {"run_dir": folder} | (options or {})
    return ["fit", "--config", f"quickstart/{task}", *flags(settings)]


def lightning(*arguments):
    """Runs a command in this process, and leaves the environment as it was."""
    with mock.patch.dict(os.environ):
        run([str(argument) for argument in arguments])


@contextmanager
def started(log, *arguments):
    """The command in a process of its own, forked from one that has done the slow imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=_become, args=(log, arguments, dict(os.environ)))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _become(log, arguments, environment):
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    # A shell's background jobs ignore Ctrl-C, and would hand that down.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = [LIGHTNING, *map(str, arguments)]
    main()


def fit(task, folder, options=None):
    lightning(*fit_arguments(task, folder, options))
    return folder


def checkpoint(folder, name="best"):
    return folder / "checkpoints" / f"{name}.ckpt"


def weights(folder, name="last"):
    return read_checkpoint(checkpoint(folder, name)).weights


def results(folder):
    return json.loads((folder / "results.json").read_text())


def assert_same_weights(first, second):
    assert first.keys() == second.keys()
    assert [name for name in first if not torch.equal(first[name], second[name])] == []
