import shutil

import pytest
from layouts import contents, write_folders

from shapelight.datamodules import Needs, ShapeFolder

FLAT = "{cls}/{name}.off"


def test_only_the_split_seed_chooses_the_split(tmp_path, monkeypatch):
    first = ShapeFolder(root=write_folders(tmp_path / "a", FLAT, train=12)).describe()["ids"]
    monkeypatch.setenv("PL_GLOBAL_SEED", "5")
    moved = shutil.move(tmp_path / "a", tmp_path / "b")
    assert ShapeFolder(root=moved).describe()["ids"] == first
    assert ShapeFolder(root=moved, split_seed=1).describe()["ids"] != first
    chairs = ShapeFolder(root=moved, classes="chair").describe()["ids"]["test"]
    assert chairs == [name for name in first["test"] if name.startswith("chair")]


def test_copies_stay_on_one_side_even_across_classes(tmp_path):
    write_folders(tmp_path, FLAT, train=10)
    for number, path in enumerate(sorted(tmp_path.glob("*/*.off"))):
        shutil.copy(path, tmp_path / ("chair", "table")[number % 2] / f"copy-{path.name}")
    for seed in range(5):
        ids = ShapeFolder(root=tmp_path, split_seed=seed).describe()["ids"]
        sides = [{name[-10:] for name in part} for part in ids.values()]
        assert all(sides)
        assert sum(map(len, sides)) == 20
        assert sum(map(len, ids.values())) == 40


@pytest.mark.parametrize(("count", "held"), [(1, 0), (2, 1), (3, 1), (4, 2), (10, 2), (30, 3)])
def test_validation_gets_two_of_each_class_that_can_spare_them(tmp_path, count, held):
    write_folders(tmp_path, train=count, test=1)
    assert ShapeFolder(root=tmp_path).describe()["counts"]["val"] == {"chair": held, "table": held}
    assert ShapeFolder(root=tmp_path, val_fraction=0).shapes("val") == []


def test_neither_needs_nor_skipped_files_move_a_shape(tmp_path):
    write_folders(tmp_path, FLAT, train=12)
    for name in ("chair_0003", "chair_0007", "chair_0008"):
        (tmp_path / "chair" / f"{name}.off").write_text(f"OFF\n# {name}\n")
    unread = contents(ShapeFolder(root=tmp_path), Needs(views=0))
    read = contents(ShapeFolder(root=tmp_path, view_size=16, skip_bad=True), Needs(voxels=True))
    assert len(read) == len(unread) - 3
    assert all(read[name][:2] == unread[name] for name in read)
