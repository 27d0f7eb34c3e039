"""Every benchmark runs at a tiny size, so that none rots. No time is judged."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import layouts
import pytest
import torch
from PIL import Image
from runs import checkpoint, lightning

from shapelight import callbacks
from shapelight.geometry import read_mesh, voxelize, write_binvox, write_mesh

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))

from benchmarks import measure, table  # noqa: E402

# Each script's arguments, and something that it prints at its end.
SCRIPTS = {
    "agreement": ("{data} --every 9", "silhouettes"),
    "busy_cores": (
        "quickstart/mvcnn --data.shapes_per_class=5 --model.backbone=test_resnet",
        r"default \| \d+ ms \| \d+ ms",
    ),
    "cache_scaling": ("{meshes} --copies 2 --size 32", r"\| 54 \|"),
    "duplicates": ("{meshes} --shapes 6 --sizes 10", r"(?s)Found \d of 6.*\| 10 \|"),
    "framing": ("{mgnet} --every 9 --threshold 0.01 --views 1 2", "True, 2 views"),
    "full_size": ("--count 2", r"(?s)3dmgnet` \| 6 \|.*lmpf` \| 8 \|"),
    "gpu_check": ("--device cpu", r"(?s)_gpu` \| runs.*GPU tests: 1 (skipped|passed).*IoU.*took"),
    "long_run_memory": (
        "mvcnn --trainer.max_epochs=5 --data.shapes_per_class=5 --model.backbone=test_resnet",
        "epoch 5: peak",
    ),
    "photos": ("{mgnet} {data}/samples --threshold 0.01", "Lowest IoU"),
    "ray_casting": ("{meshes}/chair/test out", ""),
    "reconstruct_speed": ("{mgnet} --pictures 2 --threshold 0.01", "each of 2 pictures"),
    "recipes": ("{meshes} --config {data}/tiny.yaml", "as fast"),
    "retrieval_memory": ("--shapes 200", "mAP"),
    "search": ("{index}", "2 of 2 copies.*(?s:.*)a picture"),
    "search_commands": ("{index} {mvcnn}", "one mesh"),
    "search_quality": ("unseen {meshes} --ckpt_path {mvcnn}", "index: nn"),
    "show_and_report": ("{mvcnn.parent.parent} {mvcnn}", "show best.ckpt"),
    "voxel_recipes": (
        "{data}/grids --model.backbone=test_resnet --model.pretrained=false "
        "--model.decoder_width=2 --data.image_size=32 --data.view_size=32 --data.batch_size=2",
        r"voxels_fast \| ",
    ),
    "svm_scaling": ("--classes 3 --width 8", r"\| 3 \|"),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Made-up files, where the benchmarks look for real ones."""
    root, chairs = tmp_path_factory.mktemp("data"), "03001627"
    meshes = layouts.write_folders(root / "ModelNet10", classes=("chair", "lamp", "mug"))
    mesh = read_mesh(next(meshes.glob("chair/*/*.off")))
    write_mesh(mesh, root / f"samples/ShapeNetCore/{chairs}/one/model.obj")
    write_binvox(voxelize(mesh), root / f"ShapeNetChairs/ShapeNetVox32/{chairs}/one/model.binvox")
    layouts.write_r2n2(root / "grids", count=4, views=1)
    r2n2 = layouts.write_r2n2(root / "samples/R2N2", count=1, views=2)
    picture = Image.open(next(r2n2.rglob("00.png")))
    (root / "samples/photos").mkdir()
    picture.convert("RGB").save(root / "samples/photos/one_rgb.png")
    picture.getchannel("A").save(root / "samples/photos/one_mask.png")
    stages = "{only: {epochs: 1, lr: 1e-3}}"
    model = f"{{class_path: MVCNN, backbone: test_resnet, pretrained: false, stages: {stages}}}"
    (root / "tiny.yaml").write_text(
        f"model: {model}\ndata: {{class_path: ModelNet, image_size: 32}}"
    )
    return root


@pytest.fixture(scope="module")
def index(data, tiny_weights):
    model = "--backbone=test_resnet", "--weights", tiny_weights
    lightning("index", data / "ModelNet10", "--out", data / "index", *model)
    return data / "index"


@pytest.fixture(autouse=True)
def tiny_and_in_this_process(monkeypatch, tmp_path):
    """A new process would import torch again, which takes longer than any tiny benchmark."""

    def command(program, *arguments):
        if program == measure.LIGHTNING:
            lightning(*arguments)
        else:
            subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)
        return 1.0, ""

    monkeypatch.setenv(measure.TINY, "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    for module in (measure, table):
        monkeypatch.setattr(module, "in_new_process", lambda work, *given: work(*given))
    monkeypatch.setattr(measure, "command", command)
    for owner, name in (callbacks.Pictures, "on_test_end"), (callbacks.Checkpoints, "_save"):
        monkeypatch.setattr(owner, name, getattr(owner, name))  # One of them puts clocks on these.
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)
    shutil.rmtree(tmp_path)


def test_every_script_is_listed():
    scripts = [path for path in ROOT.glob("benchmarks/*.py") if "__main__" in path.read_text()]
    assert {path.stem for path in scripts} == {*SCRIPTS, "table"}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script(name, data, request, monkeypatch, capsys):
    line, printed = SCRIPTS[name]
    places = {"data": data, "meshes": data / "ModelNet10"}
    for run in set(re.findall(r"{(mgnet|mvcnn)}", line)):
        places[run] = checkpoint(request.getfixturevalue(f"{run}_run"))
    if "{index}" in line:
        places["index"] = request.getfixturevalue("index")
    monkeypatch.setattr(sys, "argv", [name, *shlex.split(line.format(**places))])
    try:
        runpy.run_module(f"benchmarks.{name}", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        assert end.code in (0, 1), "Tiny data may miss a target, but must be accepted."
    assert re.search(printed, capsys.readouterr().out)
    assert printed or list(Path().rglob("*.png"))


@pytest.mark.parametrize(
    ("trial", "printed"), [("poses", "upright, all"), ("photos", "first"), ("few_shot", "AUROC")]
)
def test_a_trial_of_search(trial, printed, data, tiny_weights, monkeypatch, capsys):
    folder = data / "ModelNet10" if trial == "few_shot" else Path("own")
    for number in range(4):
        layouts.write_shape(Path(f"own/meshes/m{number}.off"), f"chair_{number}")
    Path("own/train.cla").write_text("PSB 1\n2 4\na 0 2\n0\n1\nb 0 2\n2\n3\n")
    Path("own/photos.csv").write_text("image,mesh\n" + "one.png,meshes/m0.off\n" * 2)
    shutil.copy(next(data.rglob("00.png")), "own/one.png")
    model = "--backbone=test_resnet", f"--weights={tiny_weights}"
    monkeypatch.setattr(sys, "argv", ["search_quality", trial, str(folder), *model])
    runpy.run_module("benchmarks.search_quality", run_name="__main__", alter_sys=True)
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize("group", table.GROUPS)
def test_a_group_of_the_table(group, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["table", group])
    table.main()
    assert re.search(r"\| [\d.]+ m?s \|", capsys.readouterr().out)
