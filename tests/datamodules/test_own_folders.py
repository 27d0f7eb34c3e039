"""Folders as people keep them: read as meant, or refused with the cause."""

import os
import shutil

import numpy as np
import pytest
from layouts import contents, mesh_of, write_folders, write_shape
from PIL import Image

from shapelight.datamodules import ModelNet, Needs, ShapeFolder
from shapelight.geometry import Mesh, render, write_mesh
from shapelight.support.errors import InputError

FLAT = "{cls}/{name}.off"
PATTERNS = ["{split}/{cls}/{name}.off", "{cls}/{split}/{name}.off", "all/{split}/{cls}/{name}.off"]


def counts(root, **settings):
    described = ShapeFolder(root=root, val_fraction=0, **settings).describe()
    return {
        name: [part[name] for part in described["counts"].values()] for name in described["classes"]
    }


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ({"train": 3, "eval": 2}, [3, 0, 2]),
        ({"Train": 3, "holdout": 2}, [3, 0, 2]),
        ({"train": 3, "eval": 1, "test": 2}, [3, 1, 2]),
        ({"train_set": 3, "dev": 1, "held-out": 2}, [3, 1, 2]),
        ({"train": 5, "valid": 1}, [3, 1, 2]),
        ({"test": 2}, [0, 0, 2]),
    ],
    ids=str,
)
def test_the_parts_go_by_their_usual_names(tmp_path, pattern, folders, expected):
    assert counts(write_folders(tmp_path, pattern, **folders)) == {
        "chair": expected,
        "table": expected,
    }


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("others", [{}, {"test": 1}])
def test_a_part_of_an_unknown_name_is_refused(tmp_path, pattern, others):
    write_folders(tmp_path, pattern, train=2, unseen=1, **others)
    with pytest.raises(InputError, match="unseen: it lies beside a train folder"):
        counts(tmp_path)


def test_the_released_rules_still_read_what_they_read(tmp_path):
    write_folders(tmp_path, PATTERNS[0], train=2, eval=1)
    assert list(counts(tmp_path, rules_version=1)) == ["eval", "train"]


def test_one_class_may_be_spelt_in_several_ways(tmp_path):
    places = [
        "train/bolt",
        "test/Bolt",
        "train/Tu\u0308r",
        "test/T\u00fcr",
        os.fsdecode(b"test/\xd6se"),
    ]
    for number, place in enumerate(places):
        write_shape(tmp_path / place / f"chair_{number}.off")
    assert counts(tmp_path) == {"T\u00fcr": [1, 0, 1], "\\xd6se": [0, 0, 1], "bolt": [1, 0, 1]}


def test_a_shape_on_both_sides_is_refused_with_the_list(tmp_path, capsys):
    write_folders(tmp_path, train=2, test=1)
    shutil.copy(tmp_path / "chair/train/chair_0001.off", tmp_path / "chair/test/renamed.off")
    write_shape(tmp_path / "table/test/again.stl", "table_0002")
    with pytest.raises(InputError, match=r"groups \(2\) are on more than one side") as raised:
        counts(tmp_path)
    for name in ("chair_0001.off (train)", "renamed.off (test)", "table_0002.off", "again.stl"):
        assert name in str(raised.value)
    assert counts(tmp_path, allow_copies=True)["table"] == [2, 0, 2]
    assert "2 of its shapes on more than one side" in capsys.readouterr().err
    assert len(ModelNet(root=tmp_path).shapes("test")) == 4
    assert "2 of its shapes on more than one side" in capsys.readouterr().err


def test_a_drawn_split_keeps_twins_together_but_not_mirror_images(tmp_path):
    for number in range(10):
        for suffix in ("obj", "stl"):
            write_shape(tmp_path / "chair" / f"chair_{number}.{suffix}")
    for seed in range(4):
        data = ShapeFolder(root=tmp_path, split_seed=seed)
        sides = [
            {shape.id[:-4] for shape in data.shapes(split)} for split in ("train", "val", "test")
        ]
        assert list(map(len, sides)) == [6, 2, 2]

    corners, faces = np.random.default_rng(0).random((4, 3)), np.array([[0, 1, 2], [1, 2, 3]])
    write_mesh(Mesh(corners, faces), tmp_path / "hands/train/left/a.off")
    write_mesh(Mesh(corners * [-1, 1, 1], faces), tmp_path / "hands/test/right/a.off")
    assert counts(tmp_path / "hands") == {"left": [1, 0, 0], "right": [0, 0, 1]}


def test_small_classes_and_unused_photos_are_named(tmp_path, capsys):
    write_folders(tmp_path, train=2, test=2)
    write_folders(tmp_path, classes=("lamp",), test=2)
    write_folders(tmp_path, classes=("mug",), train=1, test=1)
    Image.new("RGB", (4, 4)).save(tmp_path / "chair/train/photo.jpg")
    counts(tmp_path)
    said = capsys.readouterr().err
    assert "no training shapes, so no model can learn them: lamp\n" in said
    assert "too few shapes to train and test on: mug (1 train, 1 test)\n" in said
    assert f"photos need a Manifest): {tmp_path}/chair/train/photo.jpg" in said


def test_a_dead_link_to_a_class_is_refused(tmp_path):
    (write_folders(tmp_path, FLAT, train=2) / "lamp").symlink_to("/nowhere/lamps")
    with pytest.raises(InputError, match="lamp: it links to /nowhere/lamps"):
        counts(tmp_path)


def test_each_format_has_its_own_up_axis_unless_one_is_given(tmp_path):
    mesh = mesh_of("chair_1")
    write_mesh(mesh, tmp_path / "test/chair/own.glb")
    write_mesh(
        Mesh(mesh.vertices[:, [0, 2, 1]] * [1, -1, 1], mesh.faces), tmp_path / "test/chair/z.off"
    )

    def upright(**settings):
        data = ShapeFolder(root=tmp_path, view_size=32, rig="ring3", **settings)
        views = data.fetch("test", [0, 1], Needs())["views"][:, :, 0].numpy()
        return ((views > 0) != (render(mesh, "ring3", 32) > 0)).mean((1, 2, 3)) < 0.005

    assert upright().tolist() == [True, True]
    assert upright(up="z").tolist() == [False, True]
    assert upright(up="y").tolist() == [True, False]


def test_a_fraction_of_one_tests_everything(tmp_path):
    data = ShapeFolder(root=write_folders(tmp_path, FLAT, train=3), test_fraction=1)
    assert [side for side, _ in contents(data, Needs(views=0)).values()] == ["test"] * 6
