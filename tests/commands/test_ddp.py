"""Two processes, through the real command."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pytest
import torch
from runs import (
    LIGHTNING,
    assert_same_weights,
    checkpoint,
    fit_arguments,
    lightning,
    results,
    started,
    weights,
)

WATCHED = {"trainer.callbacks+": "rank_weights.SaveEachRank"}
TWO_CARDS = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))


def run(*arguments):
    done = subprocess.run(
        [LIGHTNING, *map(str, arguments)], capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    assert not re.findall(r"(?:User|Future|Deprecation)Warning.*", done.stderr)
    return done.stdout


def srun(*arguments):
    """Two tasks with the variables that Slurm gives them."""
    job = {"JOB_ID": 7, "STEP_ID": 0, "NTASKS": 2, "NTASKS_PER_NODE": 2, "NODEID": 0}
    shared, tasks = {"MASTER_PORT": str(free_port())}, []
    with TemporaryDirectory() as logs, ExitStack() as running:
        for rank in (0, 1):
            own = job | {"PROCID": rank, "LOCALID": rank}
            with mock.patch.dict(os.environ, shared | {f"SLURM_{k}": str(own[k]) for k in own}):
                tasks.append(running.enter_context(started(Path(logs, str(rank)), *arguments)))
        for task in tasks:
            task.join(240)
        printed = "".join(log.read_text() for log in Path(logs).iterdir())
    assert [task.exitcode for task in tasks] == [0, 0], printed
    return printed


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def assert_ranks_agree(folder):
    first, second = (torch.load(folder / f"rank-{rank}.pt") for rank in (0, 1))
    assert_same_weights(first, second)


@pytest.mark.parametrize(
    ("task", "launch"), [("3dmgnet", run), ("mvcnn", srun), ("multi_task", srun)]
)
@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, TWO_CARDS])]
)
def test_two_ranks_train_alike_and_test_as_one_does(task, launch, device, tmp_path):
    options = WATCHED | {"trainer.devices": 2, "trainer.accelerator": device}
    options |= {"data.cache_dir": tmp_path / "empty cache", "data.batch_size": 4}
    printed = launch(*fit_arguments(task, tmp_path / "two", options))
    assert printed.count("Run folder") == 1
    assert_ranks_agree(tmp_path / "two")
    learning, reduced = zip(*torch.load(tmp_path / "two/reduced.pt"), strict=True)
    assert learning == reduced
    assert len(set(reduced)) == {"3dmgnet": 3, "mvcnn": 2, "multi_task": 1}[task]
    moved = weights(tmp_path / "two", "stage-1"), weights(tmp_path / "two")
    assert (
        sum(not torch.equal(moved[0][key], moved[1][key]) for key in moved[0]) > len(moved[0]) / 2
    )

    best = checkpoint(tmp_path / "two")
    lightning(
        "test", "--ckpt_path", best, "--run_dir", tmp_path / "one", "--trainer.accelerator", device
    )
    assert results(tmp_path / "one") == results(tmp_path / "two")
    assert len(json.loads((tmp_path / "two/split.json").read_text())["ids"]["test"]) == 9


def test_two_ranks_predict_each_shape_once(mvcnn_run, tmp_path):
    predict = "predict", "--ckpt_path", checkpoint(mvcnn_run), "--trainer.accelerator=cpu"
    srun(*predict, "--run_dir", tmp_path / "two", "--trainer.devices=2")
    lightning(*predict, "--run_dir", tmp_path / "one")
    for split, ids in json.loads((mvcnn_run / "split.json").read_text())["ids"].items():
        one, two = (
            np.load(tmp_path / each / f"predictions/{split}.npz") for each in ("one", "two")
        )
        assert two["ids"].tolist() == ids
        np.testing.assert_allclose(one["descriptors"], two["descriptors"], atol=1e-5)


def test_two_torchrun_nodes_finish_a_fit(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "--no-python"]
    options = WATCHED | {"trainer.num_nodes": 2, "run_dir": "null"}
    command = [LIGHTNING, *fit_arguments("3dmgnet", None, options)]
    nodes = [
        subprocess.Popen([*torchrun, f"--node-rank={rank}", *command], cwd=tmp_path, env=os.environ)
        for rank in (0, 1)
    ]
    try:
        assert [node.wait(240) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    (folder,) = tmp_path.glob("runs/quickstart/3dmgnet/*")
    assert_ranks_agree(folder)
    assert "test/iou@0.3" in results(folder)
