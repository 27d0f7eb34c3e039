"""Configs and options as people type them."""

import subprocess

import layouts
import pytest
from runs import LIGHTNING, lightning

from shapelight.commands.cli import ShapeCLI
from shapelight.support.errors import InputError

TYPED = """\
# Mine
model:
  class_path: MGNet
  init_args:
    stages:
      only: {epochs: 1, lr: 1e-4}
data:
  class_path: ShapeNet
  init_args:
    root: ~/shapes
    classes: [03001627, 02691156]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_as_people_type_and_save_it(encoding, newline, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    layouts.write_r2n2(tmp_path / "shapes", count=1, views=1)
    (tmp_path / "mine.yaml").write_text(TYPED, encoding, newline=newline)
    cli = ShapeCLI("fit", ["--config", "~/mine.yaml"])
    assert cli.model.schedule.stages["only"].lr == 1e-4
    assert sorted(cli.datamodule.spec.classes) == ["chair", "plane"]
    assert cli.config.name == "mine"


def stages(*arguments):
    return ShapeCLI("fit", ["--config", "paper/3dmgnet", *arguments]).model.schedule.stages


def test_a_stage_is_changed_added_or_replaced_by_name(tmp_path):
    changed = stages("--model.stages.joint.losses.contour", "0.5", "--model.stages.image.epochs=3")
    assert changed["joint"].losses == {"code": 1, "reconstruction": 0.9, "contour": 0.5}
    assert [stage.epochs for stage in changed.values()] == [150, 3, 150]

    (tmp_path / "more.yaml").write_text("model: {stages: {polish: {epochs: 2, lr: 1e-6}}}")
    assert list(stages("--config", str(tmp_path / "more.yaml"))) == [*changed, "polish"]
    assert list(stages("--model.stages", "{only: {epochs: 2, lr: 1e-6}}")) == ["only"]
    assert list(stages("--config", "paper/direct_2d_3d")) == ["direct"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config", "quickstart/mvcn"], "Did you mean 'quickstart/mvcnn'"),
        (["--modl.pooling", "max"], "Did you mean 'model'"),
        (["--model.poling", "max"], "Did you mean 'pooling'"),
        (["--model.pooling", "lmfp"], "Did you mean 'lmpf'"),
        (["--model.backbone", "resnet_18"], "Did you mean 'resnet18'"),
        (["--model.stages.shapes.epoch", "3"], "Did you mean 'epochs'"),
        (["--model.stages.shape.epochs", "3"], "Did you mean 'shapes'"),
        (["--model.stages.shapes.schedule", "cos"], "Did you mean 'cosine'"),
        (["--model.dropout", "1.5"], "dropout is 1.5"),
        (["--data", "Modelnet"], "Did you mean 'ModelNet'"),
        (["--data.augment.color", "0.1"], "Did you mean 'colour'"),
        (["--data.classes", "chiar"], "Did you mean 'chair'"),
        (["--data.batch_size", "many"], r"data\.batch_size.*int.*many"),
        (["--data", "ModelNet", "--data.root", "nowhere"], "nowhere"),
        (["--trainer.device", "2"], "Did you mean 'devices'"),
        (["--trainer.accelerator", "abacus"], "abacus"),
        (["--trainer.precision", "bf16-true"], "bf16-mixed"),
        (["--trainer.devices", "two"], "trainer"),
        (["--model.stages", "{}"], "at least one stage"),
        (["--model.stages.shapes.views", "7"], "asks for 7 views"),
        (["--model.pooling=max", "--model.stages.shapes.train=[pooling]"], "no weights"),
        (["--run_dir"], "needs a value"),
    ],
)
def test_a_mistake_gets_a_short_message(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message) as raised:
        lightning("fit", "--config", "quickstart/mvcnn", *arguments)
    assert len(str(raised.value).splitlines()) <= 3
    assert not list(tmp_path.glob("runs/*/*/*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no settings"),
        ("model:\n\tclass_path: MGNet", "not valid YAML"),
        ("model: {class_path: MGNet, init_args: {backbon: x}}", "Did you mean 'backbone'"),
        ("model: {class_path: MGNet, init_args: {stages: [a]}}", "not a list"),
        ("model: MGNet\nmodel: MVCNN", "model.*twice"),
    ],
)
def test_a_mistake_in_a_file_names_the_file(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"(?s)mine\.yaml.*{message}"):
        lightning("fit", "--config", tmp_path / "mine.yaml")


def test_the_program_prints_a_mistake_without_a_traceback():
    done = subprocess.run([LIGHTNING, "fitt"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("error: Unknown command 'fitt'. Did you mean 'fit'?")


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["--help"], "--run_dir"),
        (["--model.help", "MVCNN"], "pool_after"),
        (["--model.help", "MultiTask"], "SGD's momentum"),
        (["--config", "cpu/mvcnn_mcgill", "--print_config"], "isocube24"),
        (["--config", "paper/3dmgnet", "--print_config"], "epochs: 150"),
    ],
)
def test_help_needs_no_data(arguments, shown, capsys):
    with pytest.raises(SystemExit, match="0"):
        lightning("fit", *arguments)
    assert shown in capsys.readouterr().out


@pytest.mark.parametrize("name", ["2024", "2024.10", "2024-01-05", "2024_01", "007"])
def test_a_root_that_looks_like_a_number_is_a_folders_name(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    layouts.write_folders(tmp_path / name, train=1, test=1)
    (tmp_path / "own.yaml").write_text(f"data: {{class_path: ShapeFolder, root: {name}}}")
    lightning("prepare", "--config", "quickstart/mvcnn", "--config", "own.yaml")
    lightning("prepare", "--config", "quickstart/mvcnn", "--data=ShapeFolder", "--data.root", name)
    assert capsys.readouterr().out == "2 train, 0 val, 2 test shapes\n" * 2
