"""Users' own components and subclasses, and fine-tuning."""

import csv
import json

import numpy as np
import pytest
import torch
from PIL import Image
from runs import TINY_DATA, assert_same_weights, checkpoint, fit, lightning, results, weights
from torch import nn

from shapelight.datamodules import ToyShapes
from shapelight.lightning_modules import MVCNN, Evaluator, Stage
from shapelight.models import load_network
from shapelight.support.classes import plain
from shapelight.support.errors import InputError

ONE_EPOCH = {"model.stages": "{only: {epochs: 1, lr: 1e-3}}"}


class Small(nn.Sequential):
    def __init__(self, channels, hidden=4):
        super().__init__(nn.Conv2d(channels, hidden, 8, 8), nn.ReLU(), nn.Flatten())


class Both(nn.Module):
    def forward(self, features):
        return torch.cat([features.amax(1), features.mean(1)], dim=1)


class Mix(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, features):
        return (features.mean(1).movedim(1, -1) * self.scale).movedim(-1, 1)


class Flat(nn.Module):
    def __init__(self, code_size, resolution):
        super().__init__()
        self.side, self.linear = resolution, nn.Linear(code_size, resolution)

    def forward(self, codes):
        return self.linear(codes)[:, :, None, None].expand(-1, -1, self.side, self.side)


class Centres(nn.Module):
    """A loss with weights."""

    def __init__(self, classes, width):
        super().__init__()
        self.centres = nn.Parameter(torch.zeros(classes, width))

    def forward(self, features, label):
        return (features - self.centres[label]).square().mean()


class Counter(Evaluator):
    reads, count = ("fill", "voxels"), 0

    def update(self, values):
        self.count += len(values["voxels"])

    def compute(self):
        return {"count": self.count}

    def pictures(self):
        return {"own": Image.new("RGB", (4, 4))}


class Fill(nn.Linear):
    evaluator = Counter

    def __init__(self, width):
        super().__init__(width, 1)

    def forward(self, features):
        return super().forward(features)[:, 0]


class FillLoss(nn.Module):
    def forward(self, fill, voxels):
        return (fill - voxels.float().mean((1, 2, 3))).abs().mean()


class Doubled(MVCNN):
    def __init__(self, factor: float = 2.0, **kwargs):
        super().__init__(pooling="mean", **kwargs)
        self.factor = factor

    def build_network(self, spec):
        network = super().build_network(spec)
        network.pooling.register_forward_hook(lambda *all: self.factor * all[2])
        return network


def test_a_backbone_pooling_head_evaluator_losses_and_stock_metric(tmp_path, capsys):
    options = {
        "model.backbone": plain(Small),
        "model.backbone.hidden": 2,
        "model.pretrained": "true",
        "model.pooling": plain(Both),
        "model.heads.fill": plain(Fill),
        "model.losses": json.dumps({"fill": plain(FillLoss), "centres": plain(Centres)}),
        "model.metrics.recall": "torchmetrics.classification.MulticlassRecall",
        "model.metrics.recall.average": "null",
    }
    run = fit("mvcnn", tmp_path / "run", ONE_EPOCH | options)
    found = results(run)
    assert found["test/count"] == 9
    assert found["test/recall/mug"] == pytest.approx(found["test/accuracy/mug"])
    assert {"count", "recall"} <= set(capsys.readouterr().out.split())
    assert (run / "pictures/test_own.png").exists()
    assert weights(run)["classifier.1.weight"].shape == (3, 2 * 2 * 4 * 4)
    assert torch.load(checkpoint(run), weights_only=True)["state_dict"][
        "losses.centres.centres"
    ].any()
    lightning("predict", "--ckpt_path", checkpoint(run), "--run_dir", tmp_path / "predict")
    assert np.load(tmp_path / "predict/predictions/test.npz")["fill"].shape == (9,)


@pytest.mark.parametrize(
    ("backbone", "stage"), [("test_resnet", "layer2"), ("test_vit", "blocks.1")]
)
def test_a_pooling_inside_the_backbone_gets_channels_second(backbone, stage):
    model = MVCNN(backbone, pooling=Mix, pool_after=stage).build(ToyShapes(image_size=32).spec)
    model(torch.rand(2, 3, 1, 32, 32))[0].sum().backward()
    assert model.network.pooling.scale.grad.any()


def test_a_decoder_and_a_fusion(tmp_path):
    stage = "{only: {epochs: 1, lr: 1e-3, views: 2}}"
    options = {"model.decoder": plain(Flat), "model.fusion": plain(Mix), "model.stages": stage}
    run = fit("3dmgnet", tmp_path, options | {"data.shapes_per_class": 5})
    assert (weights(run)["image_encoder.fusion.codes.scale"] != 1).any()
    assert isinstance(load_network(checkpoint(run)).decoder, Flat)


def test_a_head_alone_is_judged_by_its_loss(tmp_path):
    own = {"model.heads.fill": plain(Fill), "model.losses.fill": plain(FillLoss)}
    options = {"model.classifier": "null", "model.stages": "{only: {epochs: 3, lr: 1e-3}}"}
    run = fit("mvcnn", tmp_path, own | options)
    assert "test/map" not in results(run)
    with (run / "metrics.csv").open() as file:
        losses = [float(row["val/loss"]) for row in csv.DictReader(file) if row["val/loss"]]
    assert torch.load(checkpoint(run), weights_only=True)["epoch"] == np.argmin(losses)


def test_a_subclass_is_resumed_tested_and_loaded_as_itself(tmp_path):
    options = {"model": plain(Doubled), "model.factor": 3, "trainer.max_epochs": 1}
    run = fit("mvcnn", tmp_path / "run", options)
    lightning("fit", "--ckpt_path", checkpoint(run, "last"))
    lightning("test", "--ckpt_path", checkpoint(run), "--run_dir", tmp_path / "test")
    assert results(tmp_path / "test") == results(run)
    assert MVCNN.load_from_checkpoint(checkpoint(run)).factor == 3
    found = load_network(checkpoint(run))(torch.rand(1, 2, 1, 32, 32), "features", "view_features")
    torch.testing.assert_close(found["features"], 3 * found["view_features"].mean(1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pooling": Mix(4)}, "Give its class"),
        ({"pooling": "absent.Pool"}, "--import absent.py"),
        ({"pooling": {"class_path": Mix, "init_args": {"widht": 1}}}, "Did you mean 'width'"),
        ({"pooling": nn.Identity}, r"must turn \[B, V, C"),
        ({"pooling": dict}, "not a subclass of Module"),
        ({"heads": {"logits": Fill}}, "cannot be named"),
        ({"heads": {"fill": Fill}}, "trains fill, which none of its losses reaches"),
        ({"heads": {"fill": Fill}, "stages": {"a": Stage(1, 1, ["backbone"])}}, "No stage trains"),
        (
            {
                "losses": {"own": Centres},
                "stages": {"a": Stage(1, 1, losses={"classification": 1})},
            },
            "No stage weighs",
        ),
        ({"stages": {"a": Stage(1, 1, losses={"overlap": 1})}}, "this model has no"),
        ({"stages": {"a": Stage(1, 1, part_lr={"poolling": 1})}}, "Did you mean 'pooling'"),
    ],
)
def test_a_mistake_is_named_before_any_training(arguments, message):
    with pytest.raises(InputError, match=message):
        MVCNN("test_resnet", **arguments).build(ToyShapes(image_size=32).spec)


@pytest.mark.parametrize("classes", ["[car, mug]", "[car, chair, mug]", "[chair, mug]"])
def test_fine_tuning_matches_classes_by_name(classes, mvcnn_run, tmp_path, capsys):
    options = {
        "model.start_from": checkpoint(mvcnn_run),
        "data.classes": classes,
        "data.rig": "ring2",
    }
    options |= {"model.stages": "{shapes: {epochs: 1, lr: 0, train: [classifier]}}"}
    old, new = (
        load_network(checkpoint(mvcnn_run)),
        load_network(checkpoint(fit("mvcnn", tmp_path, options))),
    )
    before, after = (
        dict(zip(each.spec.classes, each.classifier[1].weight, strict=True)) for each in (old, new)
    )
    for name, row in after.items():
        assert [key for key in before if torch.equal(before[key], row)] == [name] * (name in before)
    assert_same_weights(new.backbone.state_dict(), old.backbone.state_dict())
    said = capsys.readouterr().err
    assert "backbone: copied" in said
    assert ("anew for the classes car" in said) == ("car" in classes)


def test_fine_tuning_to_another_image_size_runs_finished_stages_again(tmp_path, capsys):
    options = ONE_EPOCH | {"model.backbone": "test_vit"}
    first = fit("mvcnn", tmp_path / "first", options)
    larger = {
        "model.start_from": checkpoint(first),
        "data.image_size": TINY_DATA["data.image_size"] + 16,
    }
    second = fit("mvcnn", tmp_path / "second", options | larger)
    assert "position embedding resized" in capsys.readouterr().err
    step = (
        weights(second)["backbone.net.cls_token"] - weights(first)["backbone.net.cls_token"]
    ).abs()
    assert 0 < step.max() < 0.01


def test_another_task_takes_the_backbone_and_another_backbone_is_refused(
    mvcnn_run, tmp_path, capsys
):
    options = {"model.start_from": checkpoint(mvcnn_run), "trainer.fast_dev_run": "true"}
    with pytest.raises(InputError, match="for the backbone test_resnet"):
        fit("mvcnn", tmp_path / "other", options | {"model.backbone": "test_vit"})
    run = fit("multi_task", tmp_path / "run", options)
    said = capsys.readouterr().err
    assert "backbone: copied" in said
    assert "decoder: made anew" in said
    assert not (run / "results.json").exists()
