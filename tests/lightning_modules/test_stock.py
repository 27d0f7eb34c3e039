"""Lightning's and torch's own optimizers, schedules, callbacks and tools."""

import csv

import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch import callbacks as stock
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.tuner import Tuner
from runs import assert_same_weights, checkpoint, fit, lightning, results, weights
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.optim import lr_scheduler

from shapelight.callbacks import Checkpoints
from shapelight.datamodules import ToyShapes
from shapelight.lightning_modules import MVCNN, MGNet, Stage
from shapelight.models import load_network

STEPS = 2
AUTOENCODER = {"train": ["voxel_encoder", "decoder"], "losses": {"reconstruction": 1}}


class Seen(Callback):
    def __init__(self):
        self.lrs = []

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.lrs.append(optimizer.param_groups[0]["lr"])


def toys():
    return ToyShapes(
        classes=["chair", "mug"], shapes_per_class=8, rig="ring2", image_size=32, batch_size=4
    )


def mvcnn(kind=MVCNN, **arguments):
    torch.manual_seed(0)
    return kind("test_resnet", False, **arguments)


def mgnet(**stages):
    return MGNet("test_resnet", False, encoder_width=4, decoder_width=4, stages=stages)


def trainer(*callbacks, **options):
    saves = any(isinstance(each, stock.Checkpoint) for each in callbacks)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options = quiet | {"max_epochs": -1, "enable_checkpointing": saves} | options
    return Trainer(accelerator="cpu", callbacks=list(callbacks), num_sanity_val_steps=0, **options)


def lrs_of(model, *callbacks, **options):
    trainer(seen := Seen(), *callbacks, **options).fit(model, datamodule=toys())
    return seen.lrs


@pytest.mark.parametrize("name", ["Adagrad", "RMSprop", "LBFGS", "timm.optim.Lion"])
def test_any_optimizer_trains_through_the_stages(name):
    stages = {"first": Stage(1, 1e-3, ["classifier"]), "second": Stage(1, 1e-4)}
    optimizer = {"class_path": name, "init_args": {"max_iter": 1} if name == "LBFGS" else {}}
    model = mvcnn(optimizer=optimizer, stages=stages)
    assert lrs_of(model) == [1e-3] * STEPS + [1e-4] * STEPS
    assert type(model.trainer.optimizers[0]).__name__ == name.split(".")[-1]
    assert model.network.pooling.weights.tolist() != [1, 0]


@pytest.mark.parametrize(
    ("kind", "arguments", "passed", "by_step"),
    [
        (lr_scheduler.MultiStepLR, {"milestones": [1, 2]}, {}, False),
        (lr_scheduler.CosineAnnealingLR, {}, {"T_max": 3}, False),
        (lr_scheduler.OneCycleLR, {}, {"max_lr": 0.01, "total_steps": 3 * STEPS}, True),
    ],
)
def test_a_scheduler_gives_its_own_rates_in_each_stage_and_on_resuming(
    kind, arguments, passed, by_step, tmp_path
):
    optimizer = torch.optim.AdamW([torch.zeros(1)], 0.01)
    scheduler, expected = kind(optimizer, **arguments, **passed), []
    for _ in range(3 * STEPS if by_step else 3):
        expected += [optimizer.param_groups[0]["lr"]] * (1 if by_step else STEPS)
        optimizer.step()
        scheduler.step()
    stage = Stage(3, 0.01, schedule={"class_path": kind, "init_args": arguments})
    stages = {"first": stage, "second": stage}
    first = lrs_of(mvcnn(stages=stages), Checkpoints(), default_root_dir=tmp_path, max_epochs=5)
    last = checkpoint(tmp_path, "last")
    trainer(rest := Seen()).fit(mvcnn(stages=stages), datamodule=toys(), ckpt_path=last)
    assert first + rest.lrs == pytest.approx(2 * expected)


def test_a_plateau_lowers_the_rate():
    schedule = {"class_path": "ReduceLROnPlateau", "init_args": {"patience": 0}}
    # The classifier's weights do not change the descriptors, so the score stays.
    model = mvcnn(stages={"all": Stage(4, 0.1, ["classifier"], schedule=schedule)})
    assert lrs_of(model)[::STEPS] == pytest.approx([0.1, 0.1, 0.01, 0.001])


def test_each_part_can_have_its_own_rate():
    stage = Stage(1, 1e-3, part_lr={"pooling": 0.25, "backbone": 0})
    model = mvcnn(stages={"all": stage}).build(toys().spec)
    before = {key: each.clone() for key, each in model.network.state_dict().items()}
    trainer(limit_train_batches=1).fit(model, datamodule=toys())
    steps = {k: (each - before[k]).abs().max() for k, each in model.network.state_dict().items()}
    # Adam's first step is as long as the learning rate.
    assert float(steps["pooling.weights"]) == pytest.approx(0.25, rel=1e-3)
    assert float(steps["classifier.1.weight"]) == pytest.approx(1e-3, rel=1e-3)
    assert not any(steps[key] for key in steps if key.startswith("backbone"))


class OwnOptimizer(MVCNN):
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.0123)


def test_an_overridden_optimizer_keeps_its_rate():
    assert (
        lrs_of(mvcnn(OwnOptimizer, stages={"all": Stage(2, 1e-3, schedule="cosine")}))
        == [0.0123] * 4
    )


def test_the_options_of_lightnings_command_line_work(tmp_path):
    options = {"optimizer": "torch.optim.RMSprop", "optimizer.lr": 0.004, "optimizer.alpha": 0.5}
    options |= {"lr_scheduler": "StepLR", "lr_scheduler.step_size": 1, "trainer.max_epochs": 3}
    options |= {"trainer.logger": "TensorBoardLogger", "trainer.logger.save_dir": tmp_path / "tb"}
    run = fit("mvcnn", tmp_path / "run", options)
    lightning("fit", "--ckpt_path", checkpoint(run, "last"))
    saved = torch.load(checkpoint(run, "last"), weights_only=True)
    (group,) = saved["optimizer_states"][0]["param_groups"]
    assert (group["alpha"], group["lr"]) == (0.5, pytest.approx(0.0004))
    tags = EventAccumulator(str(next(tmp_path.glob("tb/*/*")))).Reload().Tags()
    assert {"val/map", "shapes/loss", "test/accuracy"} <= set(tags["scalars"])
    assert "test/confusion" in tags["images"]


def test_the_rate_finder_sets_the_stages_rate_and_leaves_the_start_alone(mvcnn_run, tmp_path):
    stages = {"tune": Stage(1, 1e-3, ["classifier"])}
    model = mvcnn(stages=stages, start_from=str(checkpoint(mvcnn_run)))
    data = ToyShapes(
        classes=["car", "table"], shapes_per_class=8, rig="ring2", image_size=32, batch_size=4
    )
    fitting = trainer(seen := Seen(), default_root_dir=tmp_path)
    found = Tuner(fitting).lr_find(
        model, datamodule=data, num_training=20, early_stop_threshold=None
    )
    assert len(found.results["lr"]) == 20
    fitting.fit(model, datamodule=data)
    assert seen.lrs == [found.suggestion()] * STEPS
    backbone = load_network(checkpoint(mvcnn_run)).backbone
    assert_same_weights(model.network.backbone.state_dict(), backbone.state_dict())


def test_stock_callbacks_may_watch_a_later_stages_key(tmp_path):
    model = mgnet(first=Stage(2, 1e-3, **AUTOENCODER), second=Stage(9, 1e-3), third=Stage(9, 1e-4))
    saver = stock.ModelCheckpoint(tmp_path, monitor="val/iou@0.3", mode="max")
    stopper = stock.EarlyStopping("val/iou@0.3", min_delta=1, patience=1, mode="max")
    logger, monitor = CSVLogger(tmp_path), stock.LearningRateMonitor("step")
    lrs = lrs_of(model, saver, stopper, monitor, logger=logger, log_every_n_steps=1)
    assert lrs == [1e-3] * 4 * STEPS + [1e-4] * 2 * STEPS
    assert 0 <= saver.best_model_score <= 1
    assert load_network(saver.best_model_path).untrained == []
    with next(tmp_path.glob("*/*/metrics.csv")).open() as file:
        logged = [row["lr-SGD/model-weights"] for row in csv.DictReader(file)]
    assert [float(each) for each in logged if each] == lrs


def test_a_misspelt_key_is_still_an_error():
    with pytest.raises(RuntimeError, match="val/mapp"):
        lrs_of(mvcnn(stages={"all": Stage(1, 1e-3)}), stock.EarlyStopping("val/mapp"))


def test_averaged_weights_are_saved_tested_and_resumed(mvcnn_run, tmp_path):
    averaging = {"trainer.callbacks+": "EMAWeightAveraging", "trainer.callbacks.decay": 0.5}
    whole = fit("mvcnn", tmp_path / "whole", averaging)
    saved = torch.load(checkpoint(whole, "last"), weights_only=True)
    plain = weights(mvcnn_run)
    assert torch.equal(
        saved["current_model_state"]["network.pooling.weights"], plain["pooling.weights"]
    )
    assert not torch.equal(weights(whole)["pooling.weights"], plain["pooling.weights"])
    for epochs in (3, 4):
        options = averaging | {"trainer.max_epochs": epochs, "ckpt_path": "last"}
        resumed = fit("mvcnn", tmp_path / "resumed", options)
    assert_same_weights(weights(resumed), weights(whole))
    assert results(resumed) == results(whole)


def test_stochastic_weight_averaging_takes_over_the_rate():
    averaging = stock.StochasticWeightAveraging(
        0.5, swa_epoch_start=2, annealing_epochs=1, device="cpu"
    )
    model = mvcnn(stages={"all": Stage(3, 1e-3)})
    assert lrs_of(model, averaging, max_epochs=3)[::STEPS][:3] == pytest.approx([1e-3, 1e-3, 0.5])
    assert averaging.n_averaged == 2
