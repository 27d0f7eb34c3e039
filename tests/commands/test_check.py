"""`check`, and `test` on data that the model has not met."""

import json
import os
import shutil

import pytest
from layouts import write_folders, write_shape
from PIL import Image
from runs import TINY, checkpoint, flags, lightning, results

from shapelight.support.errors import InputError

FLAT = "{cls}/{name}.off"


def own(root):
    return "--data=ShapeFolder", f"--data.root={root}"


def evaluated(run, folder, *options):
    lightning("test", "--ckpt_path", checkpoint(run), "--run_dir", folder, *options)
    return results(folder), json.loads((folder / "split.json").read_text())


def test_check_names_all_that_is_wrong_in_one_go(tmp_path, capsys):
    root = write_folders(tmp_path / "parts", train=3, test=2)
    write_shape(root / "lamp/test/lamp_1.off")
    write_shape(root / "chair/test/again.stl", "chair_0001")
    shutil.copy(root / "table/test/table_0004.off", root / "table/test/twice.off")
    (root / "table/train/cut.off").write_text("OFF\n3 1 0\n")
    (root / "table/train/table.step.zip").touch()
    command = "check", "--config=best/multi_task", *own(root), "--data.val_fraction=0"
    with pytest.raises(InputError, match="stop for the bad files and the copies across the split"):
        lightning(*command, "--json", "--run_dir", tmp_path / "checked")
    report = json.loads(capsys.readouterr().out)

    assert report["counts"]["train"] == {"chair": 3, "lamp": 0, "table": 3}
    assert report["mirror"] is None
    assert report["small_classes"][0].endswith("learn them: lamp")
    assert report["copies_across_splits"] == [
        {f"{root}/chair/train/chair_0001.off": "train", f"{root}/chair/test/again.stl": "test"}
    ]
    assert [len(files) for files in report["copies_within_splits"]] == [2]
    assert [cause.partition(":")[0] for cause in report["bad"]] == [f"{root}/table/train/cut.off"]
    assert list(report["unused"]) == [f"{root}/table/train/table.step.zip"]
    assert len(Image.open(report["contact_sheet"]).convert("L").getcolors()) > 100

    lightning(*command, "--data.skip_bad=true", "--data.allow_copies=true")
    printed = capsys.readouterr().out
    assert ["in", "all", "6", "0", "7"] in map(str.split, printed.splitlines())
    assert all(name in printed for name in ("again.stl", "twice.off", "cut.off", "step.zip"))


@pytest.mark.parametrize("options", [[], ["--data.classes=[no, 1.10]"]])
def test_names_that_yaml_would_take_for_other_things(tmp_path, monkeypatch, capsys, options):
    monkeypatch.chdir(tmp_path)
    write_folders(tmp_path / "2024", FLAT, ("no", "yes", "1.10"), train=1)
    (tmp_path / "own.yaml").write_text(
        "data: {class_path: ShapeFolder, root: 2024, classes: [no, 1.10], image_size: 16}"
    )
    lightning("check", "--config=quickstart/mvcnn", "--config=own.yaml", *options, "--json")
    assert json.loads(capsys.readouterr().out)["classes"] == ["1.10", "no"]


def test_new_data_may_have_some_classes_and_unknown_ones(mvcnn_run, tmp_path, capsys):
    known = write_folders(tmp_path / "known", "test/" + FLAT, ("lamp", "mug"), test=4)
    (known / "test/mug").rename(known / "test/Mug")
    metrics, _ = evaluated(mvcnn_run, tmp_path / "first", *own(known))
    assert {key for key in metrics if key.startswith("test/accuracy/")} == {
        "test/accuracy/lamp",
        "test/accuracy/mug",
    }

    mixed = write_folders(tmp_path / "mixed", FLAT, ("lamp", "mug", "bed"), test=4)
    more, split = evaluated(mvcnn_run, tmp_path / "second", *own(mixed))
    assert (split["split"], len(split["ids"]["test"])) == ("all", 12)
    assert more["test/accuracy"] == metrics["test/accuracy"]
    assert "test/map/bed" in more
    assert "so no accuracy counts them: bed\n" in capsys.readouterr().err
    _, split = evaluated(mvcnn_run, tmp_path / "third", *own(mixed), "--data.test_fraction=0.2")
    assert len(split["ids"]["test"]) == 6


def test_a_run_on_own_folders_keeps_its_split_and_takes_a_latin_1_name(tmp_path):
    name = os.fsdecode(b"St\xfchle")
    root = write_folders(tmp_path / "parts", FLAT, ("lamp", "chair"), train=8)
    (root / "chair").rename(root / name)
    for path in sorted((root / name).iterdir()):
        path.rename(path.with_name(name + path.name))
    run = tmp_path / "run"
    small = {key: value for key, value in TINY["mvcnn"].items() if key != "data.shapes_per_class"}
    options = flags(small | {"data.classes": "[lamp, 'St\\xfchle']"})
    lightning("fit", "--config=quickstart/mvcnn", *own(root), *options, "--run_dir", run)
    assert "test/accuracy/St\\xfchle" in results(run)
    metrics, _ = evaluated(run, tmp_path / "again")
    assert metrics["test/map"] == results(run)["test/map"]

    for number in (20, 21):
        write_shape(tmp_path / f"lamps/lamp/lamp_{number}.off")
    _, split = evaluated(run, tmp_path / "lamps-tested", f"--data.root={tmp_path}/lamps")
    assert split["ids"]["test"] == ["lamp/lamp_20", "lamp/lamp_21"]

    renamed = write_folders(tmp_path / "renamed", "test/{cls}/new-{name}.off", ("lamp",), test=8)
    with pytest.raises(InputError, match=r"trained on 4 of this data's test shapes.*lamp/new-"):
        evaluated(run, tmp_path / "renamed-tested", f"--data.root={renamed}")
