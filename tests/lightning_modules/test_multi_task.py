"""One backbone for both tasks."""

import csv

import numpy as np
import pytest
import timm
import torch
from layouts import write_shape
from runs import checkpoint, fit, lightning, results, weights
from safetensors.torch import save_file

from shapelight.datamodules import ToyShapes
from shapelight.geometry import read_mesh
from shapelight.inference import Classifier, Describer, ShapeIndex
from shapelight.inference.inputs import rendered_images, training_views
from shapelight.lightning_modules import MVCNN, MultiTask, Stage
from shapelight.reports.report import make_tables
from shapelight.reports.runs import find_runs
from shapelight.support.errors import InputError

STEM = "backbone.net.conv1.0.weight"


def test_one_fit_gives_the_figures_and_files_of_both_tasks(multi_task_run, mgnet_run, mvcnn_run):
    both = results(multi_task_run).keys()
    assert both >= results(mgnet_run).keys() | results(mvcnn_run).keys() | {"test/fused_f_score"}
    pictures = {path.name for path in multi_task_run.glob("pictures/test_*")}
    assert pictures >= {"test_reconstructions.png", "test_retrieval.png"}
    with (multi_task_run / "metrics.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["val/score"])
    headlines = [float(row[f"val/{name}"]) for name in ("map", "iou@0.3", "fused_iou@0.3")]
    assert float(row["val/score"]) == pytest.approx(np.mean(headlines), abs=1e-5)


@pytest.mark.parametrize(
    ("stage", "backbone_moves"),
    [
        ("losses: {classification: 1}, train: [backbone, classifier]", True),
        ("losses: {overlap: 1}, train: [backbone, decoder]", True),
        ("losses: {overlap: 1}, train: [image_encoder, decoder]", False),
    ],
)
def test_each_task_trains_the_one_backbone(multi_task_run, tmp_path, stage, backbone_moves):
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "unused.safetensors")
    options = {
        "model.start_from": checkpoint(multi_task_run, "last"),
        "model.pretrained": tmp_path / "unused.safetensors",
        "model.weight_decay": 0,
        "model.stages": f"{{next: {{epochs: 1, lr: 1e-3, views: 1, {stage}}}}}",
    }
    after = weights(fit("multi_task", tmp_path / "run", options))
    step = (after[STEM] - weights(multi_task_run)[STEM]).abs().max()
    assert (0 < step < 0.05) if backbone_moves else step == 0


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit", "test_convnext"])
def test_one_pass_of_the_backbone_gives_what_a_pass_for_each_head_would(backbone):
    spec = ToyShapes(image_size=32).spec
    network = MultiTask(backbone, feature_map=-2, decoder_width=4).build(spec).network.eval()
    images, passes = torch.rand(2, 3, 1, 32, 32), []
    first = next(each for each in network.backbone.modules() if isinstance(each, torch.nn.Conv2d))
    first.register_forward_hook(lambda *_: passes.append(1))
    together = network(images)
    assert len(passes) == 1
    features = network.pooling(network.backbone(images.flatten(0, 1)).unflatten(0, (2, 3)))
    torch.testing.assert_close(together["logits"], network.classifier(features)[0])
    alone = network(images[:, :1], "probabilities")
    torch.testing.assert_close(together["probabilities"], alone["probabilities"])


def test_its_checkpoint_classifies_and_searches_as_it_was_tested(
    multi_task_run, tmp_path, monkeypatch
):
    monkeypatch.setenv("SHAPELIGHT_FLOAT32", "1")
    best, mesh = checkpoint(multi_task_run), write_shape(tmp_path / "meshes" / "chair_0.off")
    module = MVCNN.load_from_checkpoint(best)
    images = rendered_images(training_views(mesh, module.spec), module.spec)
    with torch.no_grad():
        logits, features = module.network(images[None], "logits", "features").values()
    assert max(Classifier(best)(mesh).values()) == pytest.approx(float(logits.softmax(1).max()))
    described = Describer.from_checkpoint(best).describe_query(read_mesh(mesh)).descriptor
    torch.testing.assert_close(
        torch.tensor(described), features[0] / features.norm(), atol=1e-4, rtol=1e-3
    )

    write_shape(tmp_path / "meshes" / "mug_0.off")
    lightning("index", tmp_path / "meshes", "--out", tmp_path / "index", "--ckpt_path", best)
    copy = write_shape(tmp_path / "copy.obj", "chair_0")
    same, other = ShapeIndex(tmp_path / "index").search_mesh(copy)
    assert (same.name, same.distance) == ("chair_0.off", pytest.approx(0, abs=1e-3))
    assert (other.name, other.distance > 0.01) == ("mug_0.off", True)


def test_predict_writes_both_kinds(multi_task_run, tmp_path):
    lightning("predict", "--ckpt_path", checkpoint(multi_task_run), "--run_dir", tmp_path)
    ids = np.load(tmp_path / "predictions" / "test.npz")["ids"]
    assert len(ids) == 9
    assert all((tmp_path / "predictions" / "test" / f"{one}.binvox").exists() for one in ids)


def test_what_does_not_suit_it_is_refused():
    with pytest.raises(InputError, match="needs `views`"):
        MultiTask(stages={"all": Stage(1, 1e-3)})
    with pytest.raises(InputError, match=r"needs model\.lift"):
        MultiTask(stages={"all": Stage(1, 1e-3, ["backbone"], {"camera": 1}, views=1)})


def test_the_report_has_it_in_the_tables_of_both_tasks(multi_task_run):
    tables = {table.name: table for table in make_tables(find_runs([multi_task_run]))}
    figures = results(multi_task_run)
    assert tables["4"].rows[-1].cells[-1].mean == pytest.approx(figures["test/iou@0.3"], abs=1e-6)
    assert tables["pooling"].rows[0].cells[0].mean == figures["test/svm_accuracy"]


def test_it_validates_from_the_start_and_is_used_only_once_both_tasks_have_trained(tmp_path):
    classes = "{epochs: 1, lr: 1e-3, views: 1, train: [classifier], losses: {classification: 1}}"
    options = {"model.lift": "false", "trainer.num_sanity_val_steps": 1}
    stages = f"{{classes: {classes}, both: {{epochs: 1, lr: 1e-3, views: 1}}}}"
    run = fit("multi_task", tmp_path, options | {"model.stages": stages})
    assert results(run).keys() >= {"test/map", "test/iou@0.3"}
    with pytest.raises(InputError, match="decoder has not trained"):
        Classifier(checkpoint(run, "stage-1"))
