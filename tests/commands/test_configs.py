"""Every shipped config and every pair of module and data, shrunk and really run."""

import layouts
import pytest
import torch
import yaml
from fake_cuda import fake_cuda
from runs import flags, lightning, results, weights

from shapelight.commands.cli import ShapeCLI
from shapelight.commands.config import shipped_configs

SMALL = {
    "data.batch_size": 4,
    "data.image_size": 32,
    "trainer.accelerator": "cpu",
    "trainer.limit_train_batches": 1,
    "model.pretrained": "false",
}
SMALL_MODEL = {
    "MGNet": {"model.backbone": "test_resnet", "model.encoder_width": 4, "model.decoder_width": 4},
    "MVCNN": {"model.backbone": "test_resnet"},
    "MultiTask": {"model.backbone": "test_resnet", "model.decoder_width": 4},
}
HEADLINE = {"MGNet": "test/iou@0.3", "MVCNN": "test/svm_accuracy", "MultiTask": "test/f_score"}


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    shapenet = layouts.write_r2n2(folder / "shapenet", count=7, views=4)
    layouts.write_split_file(shapenet / "ShapeNet.json", train=[0, 1, 2], val=[3, 4], test=[5, 6])
    return {
        "ShapeNet": {"data.root": shapenet, "data.classes": "[plane, chair]"},
        "ModelNet": {"data.root": layouts.write_folders(folder / "modelnet")},
        "McGill": {"data.root": layouts.write_mcgill(folder / "mcgill")},
        "ShapeFolder": {"data.root": folder / "modelnet"},
        "ToyShapes": {"data.shapes_per_class": 6},
    }


@pytest.fixture(autouse=True)
def no_loss_plot(monkeypatch):
    """It reads only metrics.csv, and is slow."""
    monkeypatch.setattr("shapelight.reports.plots.plot_losses", lambda folder: None)


@pytest.mark.filterwarnings("ignore:'pin_memory'")
@pytest.mark.parametrize("config", shipped_configs())
def test_every_config_runs_all_its_stages_and_its_test_on_a_fake_card(config, roots, tmp_path):
    full = ShapeCLI("fit", ["--config", config])
    task, stages = type(full.model).__name__, full.model.schedule.stages
    options = SMALL | SMALL_MODEL[task] | roots[type(full.datamodule).__name__]
    options |= {f"model.stages.{name}.epochs": 1 for name in stages}
    if full.model.hparams.get("pool_after"):
        options["model.pool_after"] = "layer3"
    options["trainer.callbacks+"] = "rank_weights.SaveStart"
    with fake_cuda() as on_card:
        lightning("fit", "--config", config, "--run_dir", tmp_path, *flags(options | on_card))
    before = torch.load(tmp_path / "start.pt")
    for number, stage in enumerate(stages.values(), 1):
        after = weights(tmp_path, f"stage-{number}")
        changed = {key.split(".")[0] for key in after if not torch.equal(before[key], after[key])}
        trained = set(stage.train or (key.split(".")[0] for key in after))
        trained |= {"backbone"} if task == "MGNet" and "image_encoder" in trained else set()
        assert changed == trained - {part for part, lr in (stage.part_lr or {}).items() if not lr}
        before = after
    assert 0 <= results(tmp_path)[HEADLINE[task]] <= 1
    assert list(tmp_path.glob("pictures/test_*.png"))


@pytest.mark.parametrize(
    ("config", "data"),
    [
        ("cpu/3dmgnet_modelnet", "McGill"),
        ("cpu/mvcnn_modelnet", "ShapeNet"),
        ("best/mvcnn_any_pose", "ShapeFolder"),
    ],
)
def test_the_pairs_that_no_config_ships_fit_and_test(config, data, roots, tmp_path):
    task = "MGNet" if "3dmgnet" in config else "MVCNN"
    options = {"data": data} | SMALL | SMALL_MODEL[task] | roots[data]
    options |= {"model.stages": "{only: {epochs: 1, lr: 1e-3}}"}
    lightning("fit", "--config", config, "--run_dir", tmp_path, *flags(options))
    assert 0 <= results(tmp_path)[HEADLINE[task]] <= 1
    assert yaml.safe_load((tmp_path / "config.yaml").read_text())["data"]["class_path"].endswith(
        data
    )


@pytest.mark.parametrize(
    ("config", "backbone", "residual", "losses"),
    [
        ("tl_net", "alexnet", False, {"code": 1, "reconstruction": 0.9}),
        ("voxel_se_resnet", "legacy_seresnet101.in1k", False, {"code": 1, "reconstruction": 0.9}),
        ("voxel_residualnet", "legacy_seresnet101.in1k", True, {"code": 1, "reconstruction": 0.9}),
        (
            "3dmgnet",
            "legacy_seresnet101.in1k",
            True,
            {"code": 1, "reconstruction": 0.9, "contour": 0.8},
        ),
    ],
)
def test_the_ablations_have_the_papers_settings(config, backbone, residual, losses):
    cli = ShapeCLI("fit", ["--config", f"paper/{config}"])
    model, stages = cli.model.hparams, list(cli.model.schedule.stages.values())
    assert (model.backbone, model.residual, model.optimizer) == (backbone, residual, "sgd")
    assert [stage.lr for stage in stages] == [1e-4, 5e-4, 5e-5]
    assert (cli.model.schedule.epochs, stages[2].losses) == (400, losses)
    assert (cli.datamodule.batch_size, cli.datamodule.image_size) == (10, 224)
