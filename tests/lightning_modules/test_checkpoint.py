import sys

import pytest
import torch
from runs import checkpoint, lightning, results

from shapelight.lightning_modules import MVCNN, MGNet
from shapelight.support.errors import InputError


def edited(folder, tmp_path, change):
    content = torch.load(checkpoint(folder), weights_only=True)
    change(content)
    torch.save(content, tmp_path / "edited.ckpt")
    return tmp_path / "edited.ckpt"


@pytest.mark.parametrize("run", ["mgnet_run", "mvcnn_run", "multi_task_run"])
def test_a_checkpoint_is_tested_with_no_config_and_no_download(run, request, tmp_path):
    folder = request.getfixturevalue(run)
    path = edited(folder, tmp_path, lambda each: each["hyper_parameters"].update(pretrained=True))
    lightning("test", "--ckpt_path", path, "--run_dir", tmp_path / "test")
    assert results(tmp_path / "test") == results(folder)


def test_what_the_user_types_beats_the_checkpoint(mgnet_run, tmp_path):
    (tmp_path / "mine.yaml").write_text("model: {init_args: {momentum: 0.1}}")
    options = "--data.classes", "mug", "--config", tmp_path / "mine.yaml"
    lightning("test", "--ckpt_path", checkpoint(mgnet_run), "--run_dir", tmp_path, *options)
    assert "test/iou@0.3/chair" not in results(tmp_path)
    assert results(tmp_path)["test/iou@0.3"] == pytest.approx(
        results(mgnet_run)["test/iou@0.3/mug"], abs=1e-4
    )
    assert "momentum: 0.1" in (tmp_path / "config.yaml").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data.classes", "[mug, lamp, car]"], "trained with classes"),
        (["--data.split_seed", "1"], "has trained on . of this data's test shapes"),
        (["--model.backbone", "test_vit"], "do not fit the model"),
        (["--config", "quickstart/3dmgnet"], "holds a MVCNN, where a MGNet is needed"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(mvcnn_run, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        lightning("test", "--ckpt_path", checkpoint(mvcnn_run), "--run_dir", tmp_path, *options)


def test_python_loads_the_architecture_classes_and_preprocessing(mvcnn_run):
    model = MVCNN.load_from_checkpoint(checkpoint(mvcnn_run))
    assert (model.spec.classes, model.spec.view_size) == (["chair", "lamp", "mug"], 40)
    assert not model.training
    assert model(torch.rand(2, 5, 1, 32, 32))[0].shape == (2, 3)
    with pytest.raises(InputError, match="MGNet is needed"):
        MGNet.load_from_checkpoint(checkpoint(mvcnn_run))


NAMED = {"class_path": "planted.Thing"}


@pytest.mark.parametrize(
    "change",
    [
        lambda each: each["hyper_parameters"].update(_instantiator="planted.Thing"),
        lambda each: each["hyper_parameters"].update(_class_path="planted.Thing"),
        lambda each: each["hyper_parameters"]["stages"].update(shapes=NAMED),
        lambda each: each["hyper_parameters"]["stages"].update(shapes="planted.Thing"),
        lambda each: each["shapelight"].update(task="planted.Thing"),
        lambda each: each["shapelight"]["run"].update(data_class="planted.Thing"),
        lambda each: each["shapelight"]["run"]["data"].update(augment=NAMED),
        lambda each: each["shapelight"]["run"]["data"].update(root=NAMED),
        lambda each: each.update(extra=MVCNN),
    ],
)
def test_a_checkpoint_can_name_nothing_to_import(mvcnn_run, tmp_path, monkeypatch, change):
    (tmp_path / "planted.py").write_text("class Thing: ...")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError):
        lightning("test", "--ckpt_path", edited(mvcnn_run, tmp_path, change))
    assert "planted" not in sys.modules


def test_unreadable_checkpoints_get_one_clear_error(mvcnn_run, tmp_path):
    whole = checkpoint(mvcnn_run).read_bytes()
    for content in (b"", b"text", whole[: len(whole) // 2]):
        (tmp_path / "bad.ckpt").write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.ckpt is cut short"):
            MVCNN.load_from_checkpoint(tmp_path / "bad.ckpt")
    newer = edited(mvcnn_run, tmp_path, lambda each: each["shapelight"].update(format_version=2))
    with pytest.raises(InputError, match="format version 2"):
        MVCNN.load_from_checkpoint(newer)
    with pytest.raises(InputError, match="not a file"):
        lightning("test", "--ckpt_path", "http://127.0.0.1:9/best.ckpt")
