import sys
from math import nan

import pytest
import torch
from runs import assert_same_weights, checkpoint, fit, lightning, results, weights

from shapelight.lightning_modules import MVCNN, MGNet
from shapelight.models import load_network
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
        (["--data.split_seed", "1"], "has trained on . of this data's test shapes"),
        (["--model.backbone", "test_vit"], "do not fit the model"),
        (["--config", "quickstart/3dmgnet"], "do not fit the model"),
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


NAMED = {"class_path": "planted.Thing", "init_args": {"size": 1}}


@pytest.mark.parametrize(
    "change",
    [
        lambda each: each["hyper_parameters"].update(_instantiator="planted.Thing"),
        lambda each: each["hyper_parameters"].update(_class_path="planted.Thing"),
        lambda each: each["hyper_parameters"]["stages"].update(shapes=NAMED),
        lambda each: each["hyper_parameters"]["stages"].update(shapes="planted.Thing"),
        lambda each: each["hyper_parameters"].update(pooling="planted.Thing"),
        lambda each: each["hyper_parameters"].update(backbone=NAMED),
        lambda each: each["hyper_parameters"].update(optimizer=NAMED),
        lambda each: each["hyper_parameters"].update(heads=NAMED),
        lambda each: each["hyper_parameters"].update(heads={"own": NAMED}),
        lambda each: each["hyper_parameters"].update(pooling={"class_path": "lmpf", "w1": NAMED}),
        lambda each: each["hyper_parameters"].update(
            pooling={"class_path": "lmpf", "init_args": {"w1": NAMED}}
        ),
        lambda each: each["hyper_parameters"].update(pooling="subprocess.Popen"),
        lambda each: each["hyper_parameters"]["stages"]["shapes"].update(schedule=NAMED),
        lambda each: each["shapelight"].update(task="planted.Thing"),
        lambda each: each["shapelight"].update(task="torch.nn.Linear"),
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
    newer = edited(mvcnn_run, tmp_path, lambda each: each["shapelight"].update(format_version=3))
    with pytest.raises(InputError, match="format version 3"):
        MVCNN.load_from_checkpoint(newer)
    with pytest.raises(InputError, match="not a file"):
        lightning("test", "--ckpt_path", "http://127.0.0.1:9/best.ckpt")


def test_a_damaged_checkpoint_is_refused(mvcnn_run, tmp_path):
    whole = bytearray(checkpoint(mvcnn_run).read_bytes())
    whole[len(whole) // 4] ^= 1
    (tmp_path / "flipped.ckpt").write_bytes(whole)
    spoilt = edited(
        mvcnn_run, tmp_path, lambda each: each["state_dict"]["network.pooling.weights"].mul_(nan)
    )
    for path in (tmp_path / "flipped.ckpt", spoilt):
        with pytest.raises(InputError, match="is damaged"):
            load_network(path)


def test_lightnings_loading_options_work(mvcnn_run):
    path = checkpoint(mvcnn_run)
    assert MVCNN.load_from_checkpoint(path, map_location="meta").device.type == "meta"
    with pytest.raises(InputError, match="do not fit"):
        MVCNN.load_from_checkpoint(path, pooling="max")
    loose = MVCNN.load_from_checkpoint(path, map_location="cpu", strict=False, pooling="max")
    kept = {key: each for key, each in weights(mvcnn_run, "best").items() if "pooling" not in key}
    assert_same_weights(loose.network.state_dict(), kept)


def test_classes_that_it_never_saw_count_in_retrieval_only(mvcnn_run, tmp_path):
    options = "--data.classes", "[mug, lamp, car]", "--run_dir", tmp_path
    lightning("test", "--ckpt_path", checkpoint(mvcnn_run), *options)
    found, before = results(tmp_path), results(mvcnn_run)
    assert "test/map/car" in found
    assert "test/accuracy/car" not in found
    known = [before[f"test/accuracy/{name}"] for name in ("mug", "lamp")]
    assert found["test/accuracy"] == pytest.approx(sum(known) / 2)


def test_a_shared_checkpoint_is_a_third_and_does_all_but_resume(mvcnn_run, tmp_path):
    shared = tmp_path / "shared.ckpt"
    for _ in range(2):
        lightning("export", "--ckpt_path", checkpoint(mvcnn_run), "--out", shared)
    assert shared.stat().st_size < 0.36 * checkpoint(mvcnn_run).stat().st_size
    lightning("test", "--ckpt_path", shared, "--run_dir", tmp_path / "test")
    assert results(tmp_path / "test") == results(mvcnn_run)
    with pytest.raises(InputError, match=r"cannot resume.*start_from"):
        lightning("fit", "--ckpt_path", shared)
    with pytest.raises(InputError, match="--force"):
        lightning("export", "--ckpt_path", checkpoint(mvcnn_run, "stage-1"), "--out", shared)


def test_a_runs_checkpoint_is_no_file_of_pretrained_weights(mvcnn_run, tmp_path):
    with pytest.raises(InputError, match=r"(?s)has no weights for.*start_from"):
        fit("mvcnn", tmp_path, {"model.pretrained": checkpoint(mvcnn_run)})
