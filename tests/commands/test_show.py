import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from runs import checkpoint, lightning, results, weights

from shapelight.support.errors import InputError


@pytest.fixture
def show(capsys):
    def show(path):
        capsys.readouterr()
        lightning("show", path, "--json")
        return json.loads(capsys.readouterr().out)

    return show


def test_a_checkpoint_tells_what_it_is_and_what_it_learned_from(mvcnn_run, show, capsys):
    facts, split = show(checkpoint(mvcnn_run)), json.loads((mvcnn_run / "split.json").read_text())
    assert (facts["task"], facts["model"]["backbone"]) == ("MVCNN", "test_resnet")
    assert (facts["classes"], facts["needs_import"]) == (["chair", "lamp", "mug"], [])
    assert facts["data"]["training_shapes"] == len(split["ids"]["train"])
    assert facts["weights"] == sum(each.numel() for each in weights(mvcnn_run, "best").values())
    assert facts["metrics"]["test/map"] == results(mvcnn_run)["test/map"]

    early = show(checkpoint(mvcnn_run, "stage-1"))
    assert (early["epochs"], early["finished_stages"]) == (2, ["single"])
    assert "val/map" in early["metrics"] and "test/map" not in early["metrics"]
    lightning("show", checkpoint(mvcnn_run))
    assert "\nclasses: chair, lamp, mug\n" in capsys.readouterr().out


def test_a_run_tells_whether_it_has_finished(mgnet_run, show, tmp_path):
    facts = show(mgnet_run)
    assert (facts["kind"], facts["state"], facts["shapes"]["test"]) == ("run", "finished", 9)
    assert facts["metrics"]["test/f_score"] == results(mgnet_run)["test/f_score"]
    shutil.copy(mgnet_run / "config.yaml", tmp_path)
    assert "unfinished" in show(tmp_path)["state"]


def test_files_of_the_first_release_open_without_torch(released, show):
    old = show(checkpoint(released / "multi_task"))
    assert (old["format_version"], old["task"]) == (1, "MultiTask")
    assert show(released / "mvcnn-half")["epochs"] == 3
    index = show(released / "mvcnn-index")
    assert (index["kind"], index["format_version"], index["shapes"]) == ("index", 1, 9)
    program = (
        "import sys; from shapelight.commands.main import run\n"
        "for path in sys.argv[1:]: run(['show', path])\n"
        "run(['report', path, '--baseline', 'LMPF']); sys.exit('torch' in sys.modules)"
    )
    paths = [released / "mvcnn-index", released / "mvcnn"]
    subprocess.run([sys.executable, "-c", program, *paths], check=True)


def test_nothing_that_a_checkpoint_names_is_imported_or_run(mvcnn_run, show, tmp_path, monkeypatch):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "theirs.py").write_text("raise SystemExit")
    content = torch.load(checkpoint(mvcnn_run), weights_only=True)
    content["shapelight"]["task"] = "theirs.Model"
    content["hyper_parameters"] |= {"pooling": {"class_path": "theirs.Pool"}, "extra": Call()}
    torch.save(content, tmp_path / "theirs.ckpt")
    assert show(tmp_path / "theirs.ckpt")["needs_import"] == ["theirs.Model", "theirs.Pool"]
    assert not (tmp_path / "ran").exists() and "theirs" not in sys.modules


def test_anything_else_is_explained(mvcnn_run, show, tmp_path):
    (tmp_path / "cut.ckpt").write_bytes(checkpoint(mvcnn_run).read_bytes()[:5000])
    torch.save({"weight": torch.zeros(2)}, tmp_path / "other.pt")
    torch.save({"shapelight": {}}, tmp_path / "empty.ckpt")
    for name, message in {
        "cut.ckpt": "cut short",
        "other.pt": "not a shapelight checkpoint",
        "empty.ckpt": "incomplete",
        "missing": "does not exist",
        ".": "is no checkpoint, run, study or index",
    }.items():
        with pytest.raises(InputError, match=message):
            show(tmp_path / name)
