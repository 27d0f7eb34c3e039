"""A left part is not a right one, so only data that is known to allow it is mirrored."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from layouts import write_folders

from shapelight.commands.config import Layers
from shapelight.datamodules import Augmentation, McGill, ModelNet, Needs, ShapeFolder
from shapelight.geometry import Mesh, write_mesh
from shapelight.support.errors import InputError

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("kind", "classes", "asked", "axis"),
    [
        (ModelNet, ("chair", "table"), "auto", "x"),
        (ModelNet, ("left", "right"), "auto", None),
        (ShapeFolder, ("chair", "table"), "auto", None),
        (ShapeFolder, ("chair", "table"), "z", "z"),
    ],
)
def test_only_data_that_is_known_to_allow_it_is_mirrored(tmp_path, kind, classes, asked, axis):
    def images(mirror):
        data = kind(root=tmp_path, augment=Augmentation(mirror=mirror), image_size=16)
        return data.on_after_batch_transfer(next(iter(data.train_dataloader())), 0)["images"]

    write_folders(tmp_path, classes=classes)
    assert images(asked).equal(images(axis))
    assert images(asked).equal(images(None)) == (axis is None)


def test_folders_that_begin_like_mcgills_are_not_taken_for_it(tmp_path):
    names = ["antenna", "handle_left", "handle_right"]
    write_folders(tmp_path, "{cls}/{name}.off", names, train=1)
    with pytest.raises(InputError, match="--data ShapeFolder"):
        McGill(root=tmp_path).describe()
    found = McGill(root=tmp_path, articulated=False)
    assert (found.spec.classes, found.collection.mirror) == (names, None)


def test_one_of_mcgills_names_among_others_is_not_mirrored(tmp_path, capsys):
    write_folders(tmp_path, "{cls}/{name}.off", ("hand", "left"), train=1)
    assert McGill(root=tmp_path).collection.mirror is None
    assert f"--data ShapeFolder): {tmp_path}/left/left_0001.off" in capsys.readouterr().err


def test_no_shipped_recipe_names_an_axis():
    files = [*ROOT.glob("[cse]*/**/*.yaml"), ROOT / "README.md", *ROOT.glob("docs/*.md")]
    setting = re.compile(r"mirror(?:: |=| )['\"]?([xz]|auto)\b")
    axes = {(path.name, axis) for path in files for axis in setting.findall(path.read_text())}
    assert ("mvcnn_any_pose.yaml", "auto") in axes
    assert {name for name, axis in axes if axis != "auto"} <= {"data.md"}  # It tells how to.


def test_the_recipe_for_own_meshes_keeps_a_parts_hand(tmp_path):
    """The foot of a letter L points the same way in every training image of it."""
    corners = np.array([[0, 0], [1, 0], [1, 3], [0, 3], [2, 0], [2, 1], [1, 1]], float)
    faces = np.array([[0, 1, 2], [0, 2, 3], [1, 4, 5], [1, 5, 6]])
    upright = np.stack([0 * corners[:, 0], corners[:, 1], -corners[:, 0]], axis=1)
    write_mesh(Mesh(upright, faces), tmp_path / "train/left/l.off")
    write_mesh(Mesh(upright * [1, 1, -1], faces), tmp_path / "train/right/l.off")
    layers = Layers()
    layers.add_file("best/mvcnn_any_pose")
    augment = Augmentation(**layers.config["data"]["augment"])
    data = ShapeFolder(root=tmp_path, up="y", rig="ring1", image_size=32, augment=augment)
    hands = set()
    for seed in range(12):
        batch = data.fetch("train", [0, 1], Needs(), seed)
        shown = data.on_after_batch_transfer(batch, 0)["images"][:, 0, 0] > 0.2
        columns = (shown * torch.arange(32.0)).sum(2)
        top, bottom = (
            c.sum(1) / s.sum((1, 2))
            for c, s in zip(columns.chunk(2, 1), shown.chunk(2, 1), strict=True)
        )
        hands.add(tuple((bottom > top).tolist()))
    assert hands == {(True, False)}
