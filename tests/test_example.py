"""examples/, outside the checkout and on the built wheel."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest
from runs import assert_same_weights, results, weights

ROOT = Path(__file__).parents[1]
FIT = (
    "fit --import mine.py --config mine.yaml --model.backbone test_resnet --data.count 12 "
    "--data.image_size 32 --data.batch_size 4 --model.stages.shapes.epochs 3 "
    "--trainer.accelerator cpu --trainer.precision 32-true"
)
BEST = "--ckpt_path run/checkpoints/best.ckpt"
COMMANDS = {
    "fit": f"{FIT} --run_dir run",
    "half": f"{FIT} --run_dir resumed --trainer.max_epochs 1",
    "resume": f"{FIT} --run_dir resumed --ckpt_path last",
    "test": f"test --import mine.py {BEST} --run_dir test --trainer.accelerator cpu",
    "classify": f"classify solids/cone_0.stl --import mine.py {BEST} --json",
    "index": f"index solids --import mine.py {BEST} --out index",
    "search": "search copy.stl --import mine.py --index index --json",
    "onnx": f"export --import mine.py {BEST} --out model.onnx",
    "report": "report run",
}
UNTRUSTING = {
    "test": f"test {BEST}",
    "resume": "fit --ckpt_path run/checkpoints/last.ckpt",
    "classify": f"classify solids/cone_0.stl {BEST}",
    "index": f"index solids {BEST} --out other",
    "search": "search other.stl --index index",
    "onnx": f"export {BEST} --out other.onnx",
}
# One process for many commands, as importing torch takes longer than any of them.
PROGRAM = """
import contextlib, io, json, shutil, sys, trimesh
import shapelight
from shapelight.commands.main import run
from shapelight.support.errors import InputError

printed = {"package": shapelight.__file__}
trimesh.creation.cylinder(1, 3).export("other.stl")
for name, line in json.loads(sys.argv[1]).items():
    if name == "search":
        shutil.copy("solids/cone_3.stl", "copy.stl")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            run(line.split())
        except InputError as error:
            print("error:", error)
    printed[name] = output.getvalue()
print(json.dumps(printed | {"imported": "mine" in sys.modules}))
"""


@pytest.fixture(scope="module")
def python(installed, tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("user") / "work")

    def run(*arguments, check=True):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(installed), "MASTER_ADDR": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout

    run.folder = folder
    return run


def test_it_goes_through_every_command(python, installed):
    printed, folder = json.loads(python("-c", PROGRAM, json.dumps(COMMANDS))), python.folder
    assert printed["package"].startswith(str(installed))
    assert [printed[name] for name in COMMANDS if printed[name].startswith("error")] == []
    error = results(folder / "run")["test/volume_error"]
    assert f"{error:.4f}" in printed["fit"]
    assert f"{error:.3f}" in printed["report"]
    assert_same_weights(weights(folder / "resumed"), weights(folder / "run"))
    assert results(folder / "test") == results(folder / "run")
    assert len(json.loads(printed["classify"])[0]["classes"]) == 3
    nearest = json.loads(printed["search"])[0]["matches"][0]
    assert (nearest["name"], nearest["distance"]) == ("cone_3.stl", pytest.approx(0, abs=1e-3))
    outputs = onnxruntime.InferenceSession(folder / "model.onnx").get_outputs()
    assert [each.name for each in outputs] == ["logits", "descriptors", "volume"]

    # The folder is on the path, so only our own restraint keeps the file from being imported.
    refused = json.loads(python("-c", PROGRAM, json.dumps(UNTRUSTING)))
    assert [name for name in UNTRUSTING if "--import mine.py" not in refused[name]] == []
    assert not refused["imported"]

    # Three batches of test shapes, so that one rank repeats one.
    python(
        installed / "bin/lightning",
        *FIT.split(),
        "--run_dir=two",
        "--trainer.devices=2",
        "--data.batch_size=2",
    )
    again = {"test": COMMANDS["test"].replace("run/", "two/").replace("dir test", "dir one")}
    python("-c", PROGRAM, json.dumps(again))
    assert results(folder / "two") == pytest.approx(results(folder / "one"))


def test_mypy_checks_it_against_the_installed_package(python):
    wrong = "from shapelight.datamodules import Shape\nShape(id=1, label=0)\n"
    (python.folder / "wrong.py").write_text(wrong)
    options = "--config-file", ROOT / "pyproject.toml", "--cache-dir", ROOT / ".mypy_cache"
    found = python("-m", "mypy", *options, "mine.py", "wrong.py", check=False)
    assert [line.split(":")[0] for line in found.splitlines() if "error:" in line] == ["wrong.py"]
