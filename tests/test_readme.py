"""The README's commands, as they are printed."""

import json
import re
import shlex
from pathlib import Path

import layouts
from runs import flags, lightning, results

from shapelight.geometry import read_mesh

ROOT = Path(__file__).parents[1]
COMMANDS = [
    line.strip() for line in re.findall(r"^ {4}\S.*", (ROOT / "README.md").read_text(), re.M)
]
# For the one fit that needs a download and real data.
SHRUNK = {
    "data.download": "false",
    "data.image_size": 32,
    "model.backbone": "test_resnet",
    "model.pretrained": "false",
    "model.stages.shapes.epochs": 1,
}


def test_its_commands_train_a_good_model_and_use_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    layouts.write_folders(tmp_path / "data" / "ModelNet10")
    printed = {}
    for _, command, *arguments in (
        shlex.split(line, comments=True) for line in COMMANDS if line.startswith("lightning")
    ):
        shrunk = flags(SHRUNK) if "--data.download" in arguments else []
        lightning(command, *arguments, *shrunk)
        printed[command] = capsys.readouterr().out

    figures = results(tmp_path / "runs/demo")
    assert figures["test/map"] > 0.9
    assert figures["test/iou@0.3"] > 1.5 * figures["test/mean_shape_iou@0.3"]
    assert len(read_mesh(*tmp_path.glob("runs/shapes/*.glb")).faces) > 100
    assert printed["classify"].splitlines()[1].split()[1] == "chair"
    assert "chair_0007.off" in (tmp_path / "runs/results.html").read_text()
    assert "test/map" in json.loads(next(tmp_path.glob("runs/best/*/*/results.json")).read_text())


def test_its_other_commands_are_the_makefiles():
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    others = [shlex.split(line, comments=True) for line in COMMANDS if "lightning " not in line]
    assert others
    for words in others:
        assert words == ["source", ".venv/bin/activate"] or (words[0], words[1] in targets) == (
            "make",
            True,
        )
