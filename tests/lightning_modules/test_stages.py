"""What each stage trains, loads and validates."""

import csv
from dataclasses import replace

import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins import MixedPrecision
from runs import assert_same_weights, checkpoint, fit, lightning, results, weights

from shapelight.datamodules import Needs, ToyShapes
from shapelight.lightning_modules import MVCNN, MGNet, Stage
from shapelight.metrics import VoxelIoU
from shapelight.support.errors import InputError

AUTOENCODER = Stage(1, 1e-3, ["voxel_encoder", "decoder"], {"reconstruction": 0.9, "contour": 0.8})
IMAGE = Stage(1, 0.1, ["image_encoder"], {"code": 1})
STAGES = {"autoencoder": AUTOENCODER, "image": IMAGE, "joint": Stage(1, 2e-3)}
PARTS = ["voxel_encoder", "decoder", "backbone", "image_encoder"]


def toys():
    return ToyShapes(
        classes=["chair", "mug"], shapes_per_class=8, rig="ring3", image_size=32, batch_size=4
    )


def tiny(**arguments):
    settings = {"encoder_width": 4, "decoder_width": 4, "stages": STAGES} | arguments
    torch.manual_seed(0)
    return MGNet("test_resnet", pretrained=False, **settings)


def plain_trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(accelerator="cpu", **{"max_epochs": -1} | quiet | options)


def rows(folder):
    with (folder / "metrics.csv").open() as file:
        return list(csv.DictReader(file))


class Recorder(Callback):
    def __init__(self):
        self.states, self.keys, self.ran, self.steps = [], {}, {}, []

    def on_train_start(self, trainer, module):
        self.on_train_epoch_end(trainer, module)
        for name, part in module.parts.items():
            part.register_forward_hook(lambda *_, name=name: self._note(trainer, name))

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        self.keys[trainer.current_epoch] = set(batch)
        self.steps.append((trainer.optimizers[0].param_groups[0]["lr"], outputs))

    def on_train_epoch_end(self, trainer, module):
        self.states.append(
            {key: value.clone() for key, value in module.network.state_dict().items()}
        )

    def _note(self, trainer, name):
        if trainer.training:
            self.ran.setdefault(trainer.current_epoch, set()).add(name)


@pytest.fixture(scope="module", params=["sgd", "adamw"])
def recorded(request):
    recorder = Recorder()
    model = tiny(optimizer=request.param, weight_decay=0.1)
    plain_trainer(callbacks=[recorder]).fit(model, datamodule=toys())
    return recorder


def test_frozen_parts_stay_bit_identical_and_all_else_moves(recorded):
    learning = [{"voxel_encoder", "decoder"}, {"backbone", "image_encoder"}, set(PARTS)]
    assert len(recorded.states) == 4
    for before, after, parts in zip(recorded.states, recorded.states[1:], learning, strict=False):
        moved = {key for key in before if not torch.equal(before[key], after[key])}
        constants = {"backbone.mean", "backbone.std"}
        assert moved == {key for key in before if key.split(".")[0] in parts} - constants
        assert any(key.endswith("running_mean") for key in moved)


def test_each_stage_loads_and_computes_only_what_it_needs(recorded):
    assert ["images" in keys for keys in recorded.keys.values()] == [False, True, True]
    assert list(recorded.ran.values()) == [
        {"voxel_encoder", "decoder"},
        {"voxel_encoder", "backbone", "image_encoder"},
        set(PARTS),
    ]


def test_eq8_weighs_the_three_losses_at_the_stages_rate(recorded):
    rate, step = recorded.steps[-1]
    total = step["code_loss"] + 0.9 * step["reconstruction_loss"] + 0.8 * step["contour_loss"]
    assert step["loss"].item() == pytest.approx(total.item())
    assert (recorded.steps[0][0], rate) == (1e-3, 2e-3)


def test_a_cosine_stage_warms_up_and_falls_to_zero():
    stage = Stage(10, 2.0, schedule="cosine")
    assert [stage.lr_at(done) for done in (0.05, 0.1, 0.55, 1)] == pytest.approx([1, 2, 1, 0])


def test_a_trapezoid_stage_rises_stays_and_falls_in_a_line():
    stage = Stage(10, 2.0, schedule="trapezoid")
    rates = [stage.lr_at(done) for done in (0.015, 0.03, 0.4, 0.7, 1)]
    assert rates == pytest.approx([1, 2, 2, 1, 0])


def test_lmpf_weights_learn_without_decay():
    model = MVCNN("test_resnet", False, stages={"all": Stage(1, 1e-2)}, weight_decay=0.5)
    trainer = plain_trainer()
    trainer.fit(model, datamodule=toys())
    pooling = model.network.pooling.weights
    groups = trainer.optimizers[0].param_groups
    assert [g["weight_decay"] for g in groups if any(p is pooling for p in g["params"])] == [0]
    assert (pooling != torch.tensor([1, 0])).all()
    assert "test/svm_accuracy" in trainer.test(model, datamodule=toys(), verbose=False)[0]


def test_patience_ends_a_stage_and_not_the_fit():
    stuck = Stage(9, 0, ["classifier"], patience=2)
    model = MVCNN("test_resnet", False, stages={"stuck": stuck, "next": Stage(1, 1e-3)})
    trainer = plain_trainer()
    trainer.fit(model, datamodule=toys())
    assert (trainer.current_epoch, model.network.trained) == (
        4,
        {"backbone", "pooling", "classifier"},
    )


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (Stage(1, 1, ["decodr"]), "Did you mean 'decoder'"),
        (Stage(1, 1, losses={"contours": 1}), "Did you mean 'contour'"),
        (Stage(1, 1, losses={"code": 1}), "trains decoder, which none of its losses reaches"),
        (Stage(1, 1, losses={"code": 0}), "every loss 0"),
        (Stage(-1, 1), "epochs -1"),
    ],
)
def test_a_stage_that_cannot_work_is_refused(stage, message):
    with pytest.raises(InputError, match=message):
        tiny(stages={"only": stage})


def test_validation_follows_the_stage_and_best_is_from_images(mgnet_run):
    logged = rows(mgnet_run)
    assert [row["epoch"] for row in logged if row["val/autoencoder_iou@0.3"]] == ["0", "1"]
    scores = {int(r["epoch"]): float(r["val/iou@0.3"]) for r in logged if r["val/iou@0.3"]}
    assert list(scores) == [2, 3, 4, 5]
    best = max(reversed(scores), key=scores.get)
    assert torch.load(checkpoint(mgnet_run), weights_only=True)["epoch"] == best
    assert {"autoencoder/contour_loss", "image/code_loss", "joint/lr"} <= logged[0].keys()
    assert_same_weights(weights(mgnet_run, "stage-3"), weights(mgnet_run))


def test_a_checkpoint_of_stage_one_says_that_it_cannot_use_images(mgnet_run, tmp_path, capsys):
    first = checkpoint(mgnet_run, "stage-1")
    for command in ("test", "predict"):
        with pytest.raises(InputError, match="image encoder has not trained"):
            lightning(command, "--ckpt_path", first, "--run_dir", tmp_path / command)
    lightning("validate", "--ckpt_path", first, "--run_dir", tmp_path / "validate")
    assert "image encoder has not trained" in capsys.readouterr().err
    assert "val/autoencoder_iou@0.3" in results(tmp_path / "validate")


def test_another_image_encoder_starts_from_a_finished_stage_one(mgnet_run, tmp_path):
    options = {
        "model.start_from": checkpoint(mgnet_run, "stage-1"),
        "model.backbone": "test_vit",
        "model.stages.joint.epochs": 0,
        "trainer.max_epochs": 3,
    }
    folder = fit("3dmgnet", tmp_path, options)
    assert {row["epoch"] for row in rows(folder) if row["stage"]} == {"0", "1", "2"}
    assert {row["stage"] for row in rows(folder)} == {"2", ""}
    kept, first = (
        {key: value for key, value in each.items() if key.startswith(("voxel", "decoder"))}
        for each in (weights(folder), weights(mgnet_run, "stage-1"))
    )
    assert_same_weights(kept, first)


def test_missing_pretrained_weights_stop_the_fit(tmp_path):
    with pytest.raises(InputError, match="pretrained false"):
        fit("mvcnn", tmp_path, {"model.pretrained": "true"})
    assert not checkpoint(tmp_path, "last").exists()


def test_compiled_training_saves_plain_checkpoints(tmp_path, monkeypatch):
    graphs, compile_ = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda call, mode: compile_(call, backend=backend))
    options = {"model.compile": "true", "model.stages.joint.epochs": 0}
    folder = fit("3dmgnet", tmp_path / "compiled", options)
    assert len(graphs) == 2, "one for each stage"
    eager = fit("3dmgnet", tmp_path / "eager", options | {"model.compile": "false"})
    assert_same_weights(weights(folder), weights(eager))


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_steps_that_the_fp16_scaler_skips_leave_no_trace(optimizer):
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**16, backoff_factor=2.0**-8)
    stages = {"autoencoder": replace(AUTOENCODER, epochs=2, lr=1e-5)}
    model = tiny(optimizer=optimizer, stages=stages)
    trainer = plain_trainer(plugins=[MixedPrecision("16-mixed", "cpu", scaler)])
    # With this, uninitialised memory is NaN.
    torch.use_deterministic_algorithms(True)
    try:
        trainer.fit(model, datamodule=toys())
    finally:
        torch.use_deterministic_algorithms(False)
    assert scaler.get_scale() < 2.0**16
    assert all(each.isfinite().all() for each in model.parameters())


def test_lmpf_starts_where_it_is_told():
    model = MVCNN("test_resnet", False, lmpf_start=(0.25, 0.75))
    model.build(toys().spec)
    assert model.network.pooling.weights.tolist() == [0.25, 0.75]


def test_several_views_are_decoded_alone_and_together_and_teach_the_fusion():
    stage = Stage(1, 1e-2, ["image_encoder", "decoder"], {"overlap": 1, "camera": 1}, views=3)
    model, sizes = tiny(lift=True, fusion="lmpf", optimizer="muon", stages={"all": stage}), []
    trainer = plain_trainer(limit_val_batches=0)
    model.build(toys().spec).network.decoder.register_forward_hook(
        lambda *all: sizes.append(len(all[2]))
    )
    trainer.fit(model, datamodule=toys())
    assert set(sizes) == {4 * 3 + 4}
    assert all((each != 0.5).all() for each in model.network.image_encoder.fusion.parameters())


def test_the_fused_figures_are_those_of_the_first_views(tmp_path):
    options = {"model.lift": "true", "model.stages.joint.losses.camera": 100}
    run = fit("3dmgnet", tmp_path / "run", options)
    assert "test/fused_iou@0.3" not in results(run)
    lightning(
        "test", "--ckpt_path", checkpoint(run), "--model.fused_views=2", "--run_dir", tmp_path
    )

    model = MGNet.load_from_checkpoint(checkpoint(run))
    sizes = {"rig": "ring3", "image_size": 32, "view_size": 40}
    data = ToyShapes(classes=model.spec.classes, shapes_per_class=14, **sizes)
    batch = data.on_after_batch_transfer(data.fetch("test", range(9), Needs(voxels=True)), 0)
    for prefix, views in ("", 1), ("fused_", 2):
        iou = VoxelIoU()
        iou.update(model(batch["images"][:, :views]), batch["voxels"])
        for name, value in iou.compute().items():
            assert results(tmp_path)[f"test/{prefix}{name}"] == pytest.approx(
                float(value), abs=1e-4
            )


def test_grids_of_64_are_learned_and_written(tmp_path):
    stages = "{only: {epochs: 1, lr: 1e-3, losses: {code: 1, overlap: 1, camera: 1}}}"
    options = {"data.resolution": 64, "model.stages": stages, "data.shapes_per_class": 5}
    run = fit("3dmgnet", tmp_path, options | {"model.lift": "true"})
    assert 0 < results(run)["test/mean_shape_iou@0.3"] < 1
    model = MGNet.load_from_checkpoint(checkpoint(run))
    assert model(torch.rand(1, 1, 32, 32)).shape == (1, 64, 64, 64)


def test_a_stages_last_epoch_is_validated_however_rare_validations_are(tmp_path):
    options = {"trainer.check_val_every_n_epoch": 4, "model.stages.shapes.epochs": 3}
    validated = [row["epoch"] for row in rows(fit("mvcnn", tmp_path, options)) if row["val/map"]]
    assert validated == ["1", "3", "4"]


def test_true_cameras_guide_less_and_less_and_never_reach_a_validation():
    lifting = Stage(4, 1e-3, ["image_encoder", "decoder"], {"overlap": 1, "camera": 1})
    stages = {"autoencoder": AUTOENCODER, "first": lifting, "more": replace(lifting, epochs=1)}
    guidance, given_in_validation = {}, set()

    class Spy(Callback):
        def on_train_start(self, trainer, module):
            def note(_, inputs):
                if trainer.training:
                    guidance[trainer.current_epoch] = float(inputs[2])
                else:
                    given_in_validation.add(len(inputs))

            module.network.image_encoder.head.register_forward_pre_hook(note)

    trainer = plain_trainer(callbacks=[Spy()], limit_train_batches=1)
    trainer.fit(tiny(lift=True, stages=stages), datamodule=toys())
    assert guidance == pytest.approx({1: 11 / 15, 2: 7 / 15, 3: 3 / 15, 4: 0, 5: 0})
    assert given_in_validation == {1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lift": True}, "lift needs a stage that has the `camera` loss"),
        ({"stages": {"one": replace(AUTOENCODER, views=2)}}, "none of its losses uses images"),
        ({"fused_views": 0}, "use a positive number"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        tiny(**arguments)
