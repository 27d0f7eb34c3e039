"""What a run writes."""

import json

import layouts
import numpy as np
import pytest
import torch
from runs import TINY, checkpoint, fit, flags, lightning, results, weights

from shapelight.datamodules import Needs, ToyShapes
from shapelight.geometry import read_binvox
from shapelight.lightning_modules import class_evaluator
from shapelight.models.svm import LinearSVM
from shapelight.support.errors import InputError


def grids(split):
    data = ToyShapes(classes=["chair", "lamp", "mug"], shapes_per_class=14)
    shapes = data.shapes(split)
    voxels = data.fetch(split, range(len(shapes)), Needs(views=0, voxels=True))["voxels"].numpy()
    return dict(zip((shape.id for shape in shapes), voxels > 0, strict=True))


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def test_the_floor_is_the_mean_training_shape(mgnet_run):
    mean = np.mean(list(grids("train").values()), axis=0) > 0.3
    expected = np.mean([iou(mean, grid) for grid in grids("test").values()])
    assert results(mgnet_run)["test/mean_shape_iou@0.3"] == pytest.approx(expected)


def test_predict_writes_the_grids_that_test_scored(mgnet_run, tmp_path):
    lightning("predict", "--ckpt_path", checkpoint(mgnet_run), "--run_dir", tmp_path)
    assert len(list(tmp_path.glob("predictions/*/*/*.binvox"))) == 3 * 14
    scores = [
        iou(read_binvox(tmp_path / f"predictions/test/{name}.binvox"), grid)
        for name, grid in grids("test").items()
    ]
    assert np.mean(scores) == pytest.approx(results(mgnet_run)["test/iou@0.3"])
    assert max(scores) > 0


def test_score_on_a_runs_matrix_gives_its_results(mvcnn_run, capsys):
    files = "--matrix", mvcnn_run / "test.matrix", "--cla", mvcnn_run / "test.cla"
    lightning("score", *files, "--json")
    scored = json.loads(capsys.readouterr().out)
    for key in ("map", "nn", "ft", "st", "e", "dcg", "class_mean_map"):
        assert scored[key] == results(mvcnn_run)[f"test/{key}"]


def test_the_stored_svm_and_descriptors_give_the_svm_accuracy(mvcnn_run):
    stored, svm = (
        np.load(mvcnn_run / "descriptors.npz"),
        LinearSVM.load(mvcnn_run / "svm.safetensors"),
    )
    right = svm.predict(torch.tensor(stored["descriptors"])).numpy() == stored["labels"]
    assert right.mean() == pytest.approx(results(mvcnn_run)["test/svm_accuracy"])
    assert stored["ids"].tolist() == list(grids("test"))


def test_the_svm_sees_the_training_shapes_alone(mvcnn_run, tmp_path, monkeypatch):
    fitted, fit_svm = [], class_evaluator.fit_svm
    monkeypatch.setattr(
        class_evaluator, "fit_svm", lambda *given: fitted.append(given) or fit_svm(*given)
    )
    for command in ("test", "predict"):
        lightning(command, "--ckpt_path", checkpoint(mvcnn_run), "--run_dir", tmp_path / command)
    training = np.load(tmp_path / "predict/predictions/train.npz")
    np.testing.assert_array_equal(fitted[0][0].cpu(), training["descriptors"])


def test_report_reads_real_runs(mgnet_run, mvcnn_run, capsys):
    lightning("report", mgnet_run, mvcnn_run)
    printed = capsys.readouterr().out
    assert f"{results(mgnet_run)['test/iou@0.3/mug']:.3f}" in printed
    assert f"{results(mvcnn_run)['test/map']:.3f}" in printed


def test_bad_files_stop_a_run_unless_skipped_and_counted(tmp_path, capsys):
    root = layouts.write_folders(tmp_path / "data", classes=("chair", "lamp", "mug"))
    next(root.glob("chair/train/*.off")).write_text("OFF\n3 1 0\n")
    options = {key: value for key, value in TINY["mvcnn"].items() if "per_class" not in key}
    arguments = "--config", "cpu/mvcnn_modelnet", *flags(options), "--data.root", root
    with pytest.raises(InputError, match="1 of 27 shapes have bad files"):
        lightning("prepare", *arguments)
    skipping = "--data.skip_bad=true", "--model.pretrained=false", "--data.val_fraction=0"
    lightning("fit", *arguments, *skipping, "--run_dir", tmp_path / "run", "--json")
    assert json.loads(capsys.readouterr().out)["skipped_files"] == 1


@pytest.mark.gpu
@pytest.mark.parametrize("task", ["3dmgnet", "mvcnn", "multi_task"])
@pytest.mark.parametrize(
    ("precision", "compiled"), [("bf16-mixed", False), ("16-mixed", False), ("bf16-mixed", True)]
)
def test_a_gpu_fit_learns_and_its_checkpoint_tests_on_a_cpu(task, precision, compiled, tmp_path):
    options = {"trainer.accelerator": "cuda", "trainer.precision": precision}
    options |= {"model.optimizer": "sgd"} if task == "mvcnn" else {}
    options |= {"model.compile": compiled, "trainer.max_epochs": 20}
    folder = fit(task, tmp_path / "gpu", options)
    first, last = weights(folder, "stage-1"), weights(folder)
    assert not all(torch.equal(first[key], last[key]) for key in first if key.endswith("weight"))
    on_cpu = "--run_dir", tmp_path / "cpu", "--trainer.accelerator=cpu"
    lightning("test", "--ckpt_path", checkpoint(folder), *on_cpu)
    key = "test/iou@0.3" if task == "3dmgnet" else "test/map"
    assert results(tmp_path / "cpu")[key] == pytest.approx(results(folder)[key], abs=0.02)
