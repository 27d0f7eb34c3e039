"""The README's commands, as they are printed."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

from runs import flags, lightning, results

from shapelight.geometry import read_mesh

ROOT = Path(__file__).parents[1]
COMMANDS = [
    line.strip() for line in re.findall(r"^ {4}\S.*", (ROOT / "README.md").read_text(), re.M)
]


def test_its_commands_train_a_good_model_and_use_it(tmp_path, monkeypatch, capsys, tiny_weights):
    monkeypatch.chdir(tmp_path)
    printed, offline = {}, {"index": flags({"backbone": "test_resnet", "weights": tiny_weights})}
    ours = (line for line in COMMANDS if line.startswith("lightning"))
    for line in takewhile(lambda line: "--data.download" not in line, ours):
        _, command, *arguments = shlex.split(line, comments=True)
        lightning(command, *arguments, *offline.get(command, ()))
        printed[command] = capsys.readouterr().out

    figures = results(tmp_path / "runs/demo")
    assert figures["test/map"] > 0.9
    assert figures["test/iou@0.3"] > 1.5 * figures["test/mean_shape_iou@0.3"]
    assert len(read_mesh(*tmp_path.glob("runs/shapes/*.glb")).faces) > 100
    assert printed["classify"].splitlines()[1].split()[1] == "chair"
    assert "chair_0007.off" in (tmp_path / "runs/results.html").read_text()


def test_its_other_commands_are_the_makefiles():
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    others = [shlex.split(line, comments=True) for line in COMMANDS if "lightning " not in line]
    assert others
    for words in others:
        assert words == ["source", ".venv/bin/activate"] or (words[0], words[1] in targets) == (
            "make",
            True,
        )
