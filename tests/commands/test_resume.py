"""Stopping a run in every way, and going on."""

import csv
import os
import resource
import shlex
import shutil
import signal
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch.callbacks import timer
from runs import (
    assert_same_weights,
    checkpoint,
    fit,
    fit_arguments,
    lightning,
    results,
    started,
    weights,
)

from shapelight.lightning_modules import MVCNN, MGNet
from shapelight.models.checkpoint import read_checkpoint
from shapelight.support.errors import InputError

pytestmark = pytest.mark.usefixtures("undrawn")
LONGER = {"model.stages.joint.epochs": 8}


def curves(folder):
    with (folder / "metrics.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["epoch"]]
    return [{k: v for k, v in row.items() if v and k != "shapes_per_second"} for row in rows]


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.is_alive()
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return fit("3dmgnet", tmp_path_factory.mktemp("unbroken"), LONGER)


@pytest.mark.parametrize(
    ("task", "run"),
    [("3dmgnet", "mgnet_run"), ("mvcnn", "mvcnn_run"), ("multi_task", "multi_task_run")],
)
def test_stopping_after_every_epoch_gives_the_unbroken_run(task, run, request, tmp_path):
    whole = request.getfixturevalue(run)
    fit(task, tmp_path, {"trainer.max_epochs": 1})
    for epochs in range(2, 7 if task == "3dmgnet" else 5):
        last = checkpoint(tmp_path, "last")
        # Workers load ahead, which could go wrong where the stage changes.
        options = CPU_WITH_WORKERS if epochs == 3 else CPU_WITH_WORKERS[:-1]
        lightning("fit", "--ckpt_path", last, "--trainer.max_epochs", epochs, *options)
    assert_same_weights(weights(tmp_path), weights(whole))
    assert_same_weights(weights(tmp_path, "best"), weights(whole, "best"))
    assert curves(tmp_path) == curves(whole)
    assert results(tmp_path) == results(whole)


CPU_WITH_WORKERS = (
    "--trainer.accelerator=cpu",
    "--trainer.precision=32-true",
    "--data.num_workers=2",
)


def test_killed_at_five_moments_the_same_line_resumes_and_finishes(unbroken, tmp_path):
    folder, last = tmp_path / "run", checkpoint(tmp_path / "run", "last")
    line = fit_arguments("3dmgnet", folder, LONGER | {"ckpt_path": "last"})

    def saving_in_stage_three():
        saving = checkpoint(folder, "stage-2").exists() and any(last.parent.glob(".partial*last*"))
        # A busy machine may see none of those short moments.
        return saving or checkpoint(folder, "stage-3").exists()

    moments = [
        (folder / "split.json").exists,
        checkpoint(folder, "stage-1").exists,
        checkpoint(folder, "best").exists,
        saving_in_stage_three,
        checkpoint(folder, "stage-3").exists,
    ]
    for moment in moments:
        with started(tmp_path / "log", *line) as process:
            wait_for(moment, process)
            process.kill()
    lightning(*line)
    assert_same_weights(weights(folder), weights(unbroken))
    assert results(folder) == results(unbroken)
    assert curves(folder) == curves(unbroken)
    assert not list(last.parent.glob(".partial*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_the_command_that_goes_on(stop, unbroken, tmp_path):
    folder = tmp_path / "a run"
    with started(tmp_path / "log", *fit_arguments("3dmgnet", folder, LONGER)) as process:
        wait_for(checkpoint(folder, "stage-1").exists, process)
        os.kill(process.pid, stop)
        process.join(60)
    printed = (tmp_path / "log").read_text()
    assert process.exitcode > 0
    assert "Traceback" not in printed
    (command,) = (line for line in printed.splitlines() if "lightning fit" in line)
    lightning(*shlex.split(command)[1:])
    assert_same_weights(weights(folder), weights(unbroken))


@pytest.mark.parametrize("steps", [6, 8], ids=["within an epoch", "at an epoch's end"])
def test_a_run_that_ends_at_max_steps_is_not_finished(steps, mvcnn_run, tmp_path, capsys):
    fit("mvcnn", tmp_path, {"trainer.max_steps": steps})
    assert not (tmp_path / "results.json").exists()
    assert checkpoint(tmp_path, "stopped").exists() == (steps == 6)
    assert read_checkpoint(checkpoint(tmp_path, "last")).epochs == steps // 4
    lightning(*shlex.split(capsys.readouterr().err.splitlines()[-1])[1:])
    assert_same_weights(weights(tmp_path), weights(mvcnn_run))
    assert results(tmp_path) == results(mvcnn_run)
    assert not checkpoint(tmp_path, "stopped").exists()


def test_each_start_of_the_same_line_gets_the_whole_max_time(mvcnn_run, tmp_path, monkeypatch):
    # A clock on which each step takes a second, and an epoch four.
    steps, step = [], MVCNN.training_step
    monkeypatch.setattr(MVCNN, "training_step", lambda *given: steps.append(1) or step(*given))
    monkeypatch.setattr(timer, "time", SimpleNamespace(monotonic=lambda: len(steps)))
    options = {"trainer.max_time": "00:00:00:10", "ckpt_path": "last"}
    fit("mvcnn", tmp_path, options)
    assert (len(steps), (tmp_path / "results.json").exists()) == (10, False)
    fit("mvcnn", tmp_path, options)
    assert_same_weights(weights(tmp_path), weights(mvcnn_run))
    assert results(tmp_path) == results(mvcnn_run)


def test_a_full_disk_is_one_error_and_the_run_goes_on(mvcnn_run, tmp_path, capsys):
    last = checkpoint(fit("mvcnn", tmp_path, {"trainer.max_epochs": 1}), "last")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (last.stat().st_size // 2, before[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write .*\.ckpt: File too large. Make room"):
            fit("mvcnn", tmp_path, {"ckpt_path": "last"})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    lightning(*shlex.split(capsys.readouterr().err.splitlines()[-1])[1:])
    assert_same_weights(weights(tmp_path), weights(mvcnn_run))


def test_a_run_folder_that_cannot_be_made_is_one_error():
    with pytest.raises(InputError, match=r"Cannot write /dev/null/run: .* another --run_dir"):
        fit("mvcnn", "/dev/null/run")


@pytest.mark.parametrize("as_typed", [False, True], ids=["whole", "as version 1 kept it"])
def test_a_run_with_a_relative_root_resumes_from_another_folder(as_typed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = fit("mvcnn", tmp_path / "run", {"data.root": "own", "trainer.max_steps": 4})
    config /= "config.yaml"
    assert f"root: {tmp_path / 'own'}" in config.read_text()
    if as_typed:
        config.write_text(config.read_text().replace(f"root: {tmp_path}/", "root: "))
    monkeypatch.chdir(tmp_path / "run")
    resuming = "--ckpt_path=checkpoints/last.ckpt", "--trainer.max_steps=8"
    lightning("fit", "--config", "config.yaml", *resuming)
    assert read_checkpoint("checkpoints/last.ckpt").epochs == 2
    assert not (tmp_path / "run/own").exists()


def test_no_run_overwrites_another(mgnet_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = shutil.copytree(mgnet_run, tmp_path / "old")
    before = {path: path.read_bytes() for path in old.rglob("*") if path.is_file()}
    with pytest.raises(InputError, match="already holds a run"):
        fit("3dmgnet", old)
    lightning("fit", "--ckpt_path", checkpoint(old, "stage-2"), *CPU_WITH_WORKERS)
    lightning("test", "--ckpt_path", checkpoint(old, "stage-2"))
    assert {path: path.read_bytes() for path in before} == before
    (branch,) = tmp_path.glob("runs/quickstart/3dmgnet/*")
    assert_same_weights(weights(branch), weights(old))
    assert len(list(old.glob("test_*/results.json"))) == 1


def test_more_epochs_than_the_stages_have_lengthen_the_last(mvcnn_run, tmp_path):
    folder = shutil.copytree(mvcnn_run, tmp_path / "run")
    lightning("fit", "--ckpt_path", checkpoint(folder, "last"), "--trainer.max_epochs=5")
    saved = torch.load(checkpoint(folder, "last"), weights_only=True)
    assert (saved["epoch"], saved["hyper_parameters"]["stages"]["shapes"]["epochs"]) == (4, 3)


@pytest.mark.parametrize("spoilt", ["loss", "weight"])
def test_a_run_that_diverges_stops_and_spares_its_checkpoint(spoilt, tmp_path, monkeypatch):
    def losses(self, values, sound=MGNet.stage_losses):
        spoilt = (
            {"image_codes": values["image_codes"] * torch.nan} if self.current_epoch == 3 else {}
        )
        return sound(self, values | spoilt)

    def spoil(self, *_):
        if self.current_epoch == 3 and self.trainer.is_last_batch:
            self.network.image_encoder.head[0].bias.data[0] = torch.inf

    if spoilt == "loss":
        monkeypatch.setattr(MGNet, "stage_losses", losses)
    else:
        monkeypatch.setattr(MGNet, "on_train_batch_end", spoil)
    cause = "the code loss" if spoilt == "loss" else "a weight"
    with pytest.raises(InputError, match=rf"{cause} is not finite in stage 2 \(image\)"):
        fit("3dmgnet", tmp_path)
    assert torch.load(checkpoint(tmp_path, "last"), weights_only=True)["epoch"] == 2
    assert all(value.isfinite().all() for value in weights(tmp_path).values())


def test_resuming_takes_the_typed_optimizer_settings(tmp_path):
    fit("mvcnn", tmp_path, {"trainer.max_epochs": 1})
    typed = "--model.weight_decay=0.5", "--model.momentum=0.1"
    lightning("fit", "--ckpt_path", checkpoint(tmp_path, "last"), *typed)
    saved = torch.load(checkpoint(tmp_path, "last"), weights_only=True)
    groups = saved["optimizer_states"][0]["param_groups"]
    assert [(g["weight_decay"], g["betas"][0]) for g in groups] == [(0.5, 0.1), (0, 0.1)]
    assert {int(each["step"]) for each in saved["optimizer_states"][0]["state"].values()} == {8}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--model.optimizer=sgd", "start_from"),
        ("--model.stages={finetune: {epochs: 9, lr: 1e-4}}", "start_from"),
        ("--model.stages.single.epochs=1", "start_from"),
        ("--data.split_seed=1", "has trained on"),
        ("--data.augment.crop=0.3", None),
        ("--model.stages.shapes.lr=0.5", None),
    ],
)
def test_resuming_with_other_settings_leaves_a_finished_run(option, message, mvcnn_run, tmp_path):
    folder = shutil.copytree(mvcnn_run, tmp_path / "run")
    with pytest.raises(InputError, match=message) if message else nullcontext():
        lightning("fit", "--ckpt_path", checkpoint(folder, "last"), option)
    for name in ("config.yaml", "split.json", "results.json", "checkpoints/best.ckpt"):
        assert (folder / name).read_bytes() == (mvcnn_run / name).read_bytes()


def test_a_users_config_in_the_run_folder_is_not_overwritten(tmp_path):
    (tmp_path / "config.yaml").write_text("# Mine")
    with pytest.raises(InputError, match="already holds"):
        fit("mvcnn", tmp_path)
