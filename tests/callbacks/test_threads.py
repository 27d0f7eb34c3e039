"""Fewer threads beside other work, on a made-up clock and machine."""

import os
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from shapelight.callbacks import threads
from shapelight.commands.cli import ShapeCLI
from shapelight.commands.trainer import make_trainer


@pytest.fixture
def machine(monkeypatch):
    """Eight cores. While only `free` are, each further thread waits, and holds up the step."""
    state = SimpleNamespace(now=0.0, waited=0.0, threads=8, free=8, delay=0.5)
    monkeypatch.setattr(threads, "time", SimpleNamespace(perf_counter=lambda: state.now))
    monkeypatch.setattr(threads, "seconds_waited", lambda: state.waited)
    monkeypatch.setattr(torch, "get_num_threads", lambda: state.threads)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: setattr(state, "threads", count))
    callback = threads.SharedCores()

    def run(steps):
        used = []
        for _ in range(steps):
            used.append(state.threads)
            callback.on_train_batch_start()
            waiting = max(0, state.threads - state.free)
            seconds = 0.4 / state.threads + state.delay * waiting
            state.now, state.waited = state.now + seconds, state.waited + seconds * waiting
            callback.on_train_batch_end(None)
        return used

    state.run = run
    return state


def test_it_takes_the_free_cores_and_later_all_again(machine, capsys):
    assert (set(machine.run(100)), capsys.readouterr().err) == ({8}, "")
    machine.free = 2
    assert machine.run(5000).count(2) > 4900
    assert capsys.readouterr().err.count("--trainer.deterministic true") == 1
    machine.free = 8
    assert set(machine.run(5000)[-1000:]) == {8}


def test_it_keeps_all_threads_where_fewer_are_no_quicker(machine):
    machine.free, machine.delay = 4, 0.001
    assert machine.run(1000).count(8) > 950


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs Linux")
def test_waiting_for_a_core_is_seen():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
            before, start = threads.seconds_waited(), time.thread_time()
            while time.thread_time() - start < 0.05:
                pass
            busy.kill()
    finally:
        os.sched_setaffinity(0, cores)
    assert threads.seconds_waited() - before > 0.02


@pytest.mark.parametrize(
    ("option", "variable", "adapts"),
    [
        ("--trainer.deterministic=false", "OTHER", True),
        ("--trainer.deterministic=true", "OTHER", False),
        ("--trainer.deterministic=false", "OMP_NUM_THREADS", False),
    ],
)
def test_the_user_can_fix_the_threads(option, variable, adapts, machine, tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setenv(variable, "8")
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda *_, **__: None)
    cli = ShapeCLI("fit", ["--config=quickstart/mvcnn", option])
    callbacks = make_trainer(cli, tmp_path, "cpu", True, []).callbacks
    assert any(isinstance(each, threads.SharedCores) for each in callbacks) == adapts
