"""What the first release stored opens, resumes and gives the same answers."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch
from runs import TINY, checkpoint, lightning, results, weights

from shapelight.inference import ShapeIndex

CPU = "--trainer.accelerator=cpu"


@pytest.mark.parametrize("task", TINY)
def test_a_checkpoint_tests_as_it_did(task, released, tmp_path):
    lightning("test", "--ckpt_path", checkpoint(released / task), "--run_dir", tmp_path, CPU)
    before, now = results(released / task), results(tmp_path)
    assert {key: now[key] for key in before} == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize("task", TINY)
def test_a_run_stopped_halfway_resumes_from_another_folder(task, released, tmp_path):
    run = shutil.copytree(released / f"{task}-half", tmp_path / "run")
    config, last = run / "config.yaml", checkpoint(run, "last")
    lightning("fit", "--config", config, "--ckpt_path", last, "--trainer.max_epochs=null")
    unbroken, resumed = weights(released / task), weights(run)
    if task != "multi_task":
        torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
        return
    # It ran its backbone twice a step, so BatchNorm's statistics and the rounding differ.
    learned = [key for key in unbroken if key.endswith("weight")]
    start = weights(released / f"{task}-half")
    moved, apart = (
        sum((each[k] - unbroken[k]).norm() for k in learned) for each in (start, resumed)
    )
    assert apart < 0.1 * moved


def test_classify_and_reconstruct_give_the_same_answers(released, tmp_path, capsys):
    lightning(
        "classify", released / "query.off", "--ckpt_path", checkpoint(released / "mvcnn"), "--json"
    )
    before, now = (
        {each["class"]: each["probability"] for each in json.loads(text)[0]["classes"]}
        for text in ((released / "classify.json").read_text(), capsys.readouterr().out)
    )
    assert now == pytest.approx(before, abs=0.01)
    options = "--ckpt_path", checkpoint(released / "3dmgnet"), "--format=npy", "--threshold=0.05"
    lightning("reconstruct", released / "pictures", *options, "--out", tmp_path)
    before, now = (np.load(each / "query_01.npy") for each in (released / "shapes", tmp_path))
    assert (before & now).sum() / (before | now).sum() > 0.99


@pytest.mark.parametrize("model", ["mvcnn", "multi_task", "pretrained"])
def test_an_index_finds_the_same_shapes(model, released, capsys):
    lightning("search", released / "query.off", "--index", released / f"{model}-index", "--json")
    before, now = (
        {each["name"]: each["distance"] for each in json.loads(text)[0]["matches"]}
        for text in ((released / f"{model}-search.json").read_text(), capsys.readouterr().out)
    )
    assert now == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize("model", ["mvcnn", "pretrained"])
def test_an_index_is_updated_by_the_command_that_made_it(model, released, tmp_path):
    meshes = shutil.copytree(released / "meshes", tmp_path / "meshes")
    index = shutil.copytree(released / f"{model}-index", tmp_path / "index")
    with closing(sqlite3.connect(index / "index.sqlite")) as database, database:
        database.execute("UPDATE about SET json = ? WHERE key = 'root'", [json.dumps(str(meshes))])
    before = ShapeIndex(index).search_mesh(released / "query.off")
    shutil.copy(released / "query.off", meshes)
    before.pop(0).path.unlink()
    options = {
        "mvcnn": ["--ckpt_path", checkpoint(released / "mvcnn")],
        "pretrained": ["--backbone=test_resnet", "--weights", released / "weights.safetensors"],
    }
    lightning("index", meshes, "--out", index, *options[model])
    first, *others = ShapeIndex(index).search_mesh(released / "query.off")
    assert (first.name, first.distance, others) == ("query.off", 0, before)


def test_its_runs_are_reported(released, capsys):
    lightning("report", released / "mvcnn")
    assert f"{results(released / 'mvcnn')['test/map']:.3f}" in capsys.readouterr().out
