"""W&B, read back from an offline run."""

import json
import os
import struct
import subprocess
from pathlib import Path

import matplotlib
import pytest
import wandb
import yaml
from runs import LIGHTNING, checkpoint, fit, fit_arguments, flags, results
from wandb.proto.wandb_internal_pb2 import Record

from shapelight.callbacks import drawing
from shapelight.callbacks.dashboard import settle_wandb_mode
from shapelight.commands.cli import ShapeCLI
from shapelight.lightning_modules.class_evaluator import ClassEvaluator

BLOCK, HEADER = 32768, 7
WHOLE, LAST = 1, 4


def records(run):
    """The records of a .wandb file, which is a LevelDB log."""
    data, at, parts = next(run.glob("*.wandb")).read_bytes(), HEADER, b""
    while at + HEADER <= len(data):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        parts += data[at + HEADER : at + HEADER + length]
        at += HEADER + length
        if kind in (WHOLE, LAST):
            yield Record.FromString(parts)
            parts = b""


def read_run(run):
    found = {"config": {}, "history": {}, "summary": {}}
    for record in records(run):
        for kind, items in [
            ("config", record.config.update),
            ("history", record.history.item),
            ("summary", record.summary.update),
        ]:
            for item in items:
                key = ".".join(item.nested_key) or item.key
                found[kind].setdefault(key, []).append(json.loads(item.value_json))
    return found


def run_logged_out(*arguments):
    done = subprocess.run(
        [LIGHTNING, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("wandb sync") == 1
    assert [word for word in ("Could not draw", "Warning", "ERROR") if word in done.stderr] == []


@pytest.fixture(autouse=True)
def logged_out(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    # Should the run go online after all, it gets no further than this machine.
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")


def test_a_resumed_reconstruction_run_has_config_curves_tables_and_shapes(tmp_path):
    try:
        fit("3dmgnet", tmp_path, {"trainer.max_epochs": 1})
    finally:
        wandb.teardown()
    run_logged_out("fit", "--ckpt_path", checkpoint(tmp_path, "last"))
    first, second = sorted(tmp_path.glob("wandb/offline-run-*"))
    assert first.name.split("-")[-1] == second.name.split("-")[-1]

    run = read_run(second)
    assert run["config"]["data"][-1]["init_args"]["rig"] == "ring3"
    assert run["config"]["model"][-1]["init_args"]["stages"]["image"]["lr"] == 2e-3
    history = run["history"]
    assert {"autoencoder/contour_loss", "image/lr", "shapes_per_second"} <= history.keys()
    assert history["test/iou@0.5/mug"] == [pytest.approx(results(tmp_path)["test/iou@0.5/mug"])]
    assert run["summary"]["best/val/iou@0.3"][-1] == max(history["val/iou@0.3"])
    assert history["test/by_class.nrows"] == [3]

    table = json.loads((second / "files" / history["test/shapes.path"][0]).read_text())
    assert table["columns"] == ["shape", "input", "truth", "prediction"]
    assert len(table["data"]) == 6
    kinds = {
        entry.path.split("/")[1]
        for r in records(second)
        for entry in r.artifact.manifest.contents
        if "/" in entry.path
    }
    assert {"images", "object3D"} <= kinds


def test_a_retrieval_run_has_its_pooling_weights_and_pictures_without_a_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())
    monkeypatch.setenv("HOME", f"{os.devnull}/home")  # Not even root can write there.
    for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.delenv(name)
    run_logged_out(*fit_arguments("mvcnn", tmp_path))
    (folder,) = tmp_path.glob("wandb/offline-run-*")
    history = read_run(folder)["history"]
    assert set(history["single/w1"]) == {1}
    assert history["shapes/w2"][-1] != 0
    for name in ("retrieval", "precision_recall", "confusion"):
        (files,) = history[f"test/{name}.filenames"]
        assert (folder / "files" / files[0]).stat().st_size > 1000


def test_other_loggers_work_and_a_failed_drawing_ends_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setattr(drawing, "confusion_plot", lambda *_: 1 / 0)
    logger = {"trainer.logger": "CSVLogger", "trainer.logger.save_dir": tmp_path / "own"}
    folder = fit("mvcnn", tmp_path / "run", logger)
    assert "Could not draw" in capsys.readouterr().err
    assert "test/map" in results(folder)
    assert "shapes/w1" in next(tmp_path.glob("own/**/metrics.csv")).read_text()
    assert not (folder / "wandb").exists()


def test_the_sweeps_parameters_are_options_of_fit():
    sweep = yaml.safe_load((Path(__file__).parents[2] / "sweeps/mvcnn.yaml").read_text())
    chosen = {
        key: each.get("max") or each["values"][-1] for key, each in sweep["parameters"].items()
    }
    model = ShapeCLI("fit", [*sweep["command"][2:-1], *flags(chosen)]).model
    assert (model.hparams.pooling, model.schedule.stages["shapes"].lr) == ("mean", 4e-3)
    assert sweep["metric"]["name"] == f"best/val/{ClassEvaluator.main_metrics[0]}"


@pytest.mark.parametrize(
    ("given", "key", "mode"),
    [(None, True, "online"), ("offline", True, "offline"), ("online", False, "offline")],
)
def test_the_mode_follows_the_login_and_wandb_mode(given, key, mode, monkeypatch):
    if given:
        monkeypatch.setenv("WANDB_MODE", given)
    if key:
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    try:
        assert settle_wandb_mode() == mode
    finally:
        wandb.teardown()


@pytest.mark.parametrize("own_logger", [False, True])
def test_logged_in_without_a_network_it_logs_offline(own_logger, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "1")
    own = {"trainer.logger": "WandbLogger", "trainer.logger.save_dir": tmp_path}
    try:
        fit("mvcnn", tmp_path, {"trainer.max_steps": 1} | (own if own_logger else {}))
    finally:
        wandb.teardown()
    assert "so it logs offline" in capsys.readouterr().err
    (folder,) = tmp_path.glob("wandb/offline-run-*")
    assert "single/loss" in read_run(folder)["history"]
