import shutil

import numpy as np
import pytest
from layouts import contents, mesh_of, write_folders, write_mcgill, write_shape, write_views

from shapelight.datamodules import McGill, ModelNet, Needs, ShapeFolder
from shapelight.geometry import read_mesh, render, voxelize
from shapelight.support.errors import InputError

SMALL = {"view_size": 32}


def test_modelnet_serves_the_upright_meshes_of_its_official_split(tmp_path):
    data = ModelNet(root=write_folders(tmp_path), resolution=16, **SMALL)
    batch = data.fetch("test", [4], Needs(voxels=True))
    mesh = read_mesh(tmp_path / "table/test/table_0008.off", up="z")
    assert data.shapes("test")[4].id == "table/table_0008"
    assert batch["label"].tolist() == [1]
    assert np.array_equal(batch["views"][0, :, 0], render(mesh, "ring12", 32))
    assert np.array_equal(batch["voxels"][0], voxelize(mesh, 16))
    described = data.describe()
    assert (described["source"], described["split"]) == ("ModelNet meshes", "official")
    assert [counts["chair"] for counts in described["counts"].values()] == [4, 2, 3]


@pytest.mark.parametrize("root", [".", "ModelNet10", "ModelNet10/chair"])
def test_a_root_one_level_off_and_clutter_do_no_harm(tmp_path, root):
    clean = contents(ModelNet(root=write_folders(tmp_path / "clean"), **SMALL))
    top = write_folders(tmp_path / "data/ModelNet10")
    write_folders(tmp_path / "data/other", classes=("lamp",))
    write_shape(top / "__MACOSX/chair/train/chair_0001.off")
    (top / "chair/train/._chair_0001.off").write_bytes(b"\0\5")
    (top / "chair/.DS_Store").write_bytes(b"\0")
    assert contents(ModelNet(root=tmp_path / "data" / root, **SMALL)) == clean


def test_version_picks_between_two_modelnets(tmp_path):
    write_folders(tmp_path / "ModelNet10", classes=("chair", "table"))
    write_folders(tmp_path / "ModelNet40", classes=("airplane", "chair"))
    assert ModelNet(root=tmp_path, version=10).spec.classes == ["chair", "table"]
    assert ModelNet(root=tmp_path).spec.classes == ["airplane", "chair"]
    assert ModelNet(root=tmp_path, classes="plane").spec.classes == ["airplane"]


@pytest.mark.parametrize(
    "name",
    [
        "{name}_{view:03}.png",
        "{name}.obj.shaded_v{view:03}.png",
        "{name}.obj_whiteshaded_v{view:04}.png",
        "{name}_{view}.PNG",
    ],
)
def test_prerendered_views_come_in_the_order_of_their_numbers(tmp_path, name):
    data = ModelNet(root=write_views(tmp_path, "{cls}/{split}/" + name, train=1, test=1), **SMALL)
    assert [shape.id for shape in data.shapes("test")] == ["chair/chair_0002", "table/table_0002"]
    views = data.fetch("test", [0], Needs())["views"][0, :, 0]
    written = render(mesh_of("chair_0002"), "ring12", 32).astype(float)
    nearest = np.abs(views.numpy()[:, None] - written).mean((2, 3)).argmin(1)
    assert nearest.tolist() == list(range(12))
    assert not data.spec.colour


def test_views_in_one_flat_folder_take_their_class_from_their_names(tmp_path):
    write_views(tmp_path, "{name}_{view:03}.jpg", ("car", "night_stand"), views=20, train=2)
    data = ModelNet(root=tmp_path, **SMALL)
    assert data.spec.classes == ["car", "night_stand"]
    assert data.fetch("test", [0, 1], Needs())["views"].shape == (2, 20, 1, 32, 32)


def test_prerendered_views_cannot_give_grids_or_lack_a_view(tmp_path):
    write_views(tmp_path, train=1, test=1)
    with pytest.raises(InputError, match="also needs voxel grids"):
        ModelNet(root=tmp_path, **SMALL).prepare(Needs(voxels=True))
    (tmp_path / "table/test/table_0002_007.png").unlink()
    with pytest.raises(InputError, match=r"table_0002.*lacks view 7"):
        ModelNet(root=tmp_path, **SMALL).prepare(Needs())


@pytest.mark.parametrize(
    ("pattern", "root"),
    [
        ("{split}/{cls}/{name}.off", "."),
        ("{split}/{cls}/{name}.off", "train"),
        ("my shapés/{split}/{cls}/{name}.off", "."),
        ("my shapés/{cls}/{split}/{name}.OFF", "."),
    ],
)
def test_own_folders_keep_their_three_splits(tmp_path, pattern, root):
    counts = {"train": 3, "val": 1, "test": 2}
    clean = ShapeFolder(root=write_folders(tmp_path / "clean", **counts), **SMALL)
    data = ShapeFolder(root=write_folders(tmp_path / "own", pattern, **counts) / root, **SMALL)
    assert contents(data) == contents(clean)
    assert data.describe()["split"] == "folders"
    assert data.describe()["ids"]["val"] == ["chair/chair_0004", "table/table_0004"]


@pytest.mark.parametrize("root", ["..", ".", "chair"])
def test_own_folders_without_splits_get_seeded_ones(tmp_path, root):
    top = write_folders(tmp_path / "own", "{cls}/{name}.off", ("chair", "train"), train=20)
    described = ShapeFolder(root=top / root).describe()
    assert described["split"] == "seeded"
    assert described["counts"] == {
        split: {"chair": n, "train": n} for split, n in {"train": 14, "val": 2, "test": 4}.items()
    }


def test_no_file_is_lost_to_a_repeated_name_or_an_odd_place(tmp_path):
    for number, place in enumerate(["train/a.off", "train/a.obj", "test/a.off", "train/old/a.off"]):
        write_shape(tmp_path / "chair" / place, f"chair_{number}")
    stray = write_shape(tmp_path / "stray.off")
    data = ShapeFolder(root=tmp_path, **SMALL)
    assert len({served[-1] for served in contents(data).values()}) == 4
    assert data.describe()["unused"] == [str(stray)]


def test_up_turns_own_meshes(tmp_path):
    data = ShapeFolder(root=write_folders(tmp_path), up="y", **SMALL)
    views = data.fetch("test", [0], Needs())["views"][0, :, 0]
    assert np.array_equal(views, render(read_mesh(data.shapes("test")[0].mesh), "ring12", 32))
    assert data.spec.up == "y"


def test_mcgill_as_distributed_equals_its_class_folders(tmp_path):
    nested = write_mcgill(tmp_path / "data/McGill/articulated", ("Ants", "teddy"))
    write_mcgill(tmp_path / "data/McGill/non-articulated", ("cups",))
    for loose, name in {"Ants": "ants", "teddy": "teddies"}.items():
        shutil.copytree(nested / loose / f"{loose}Ply", tmp_path / "flat" / name)
    flat = McGill(root=tmp_path / "flat", **SMALL)
    assert flat.describe()["counts"]["test"] == {"ants": 4, "teddies": 4}
    assert flat.fetch("test", [0], Needs())["views"].shape[1] == 24
    for root in (tmp_path / "data", nested, nested / "Ants"):
        assert contents(McGill(root=root, **SMALL)) == contents(flat)
    everything = McGill(root=tmp_path / "data", articulated=False)
    assert everything.spec.classes == ["ants", "cups", "teddies"]
    assert McGill(root=tmp_path / "data", classes=["teddy", "cup"]).spec.classes == [
        "cups",
        "teddies",
    ]


@pytest.mark.parametrize(
    ("kind", "advice"),
    [(ModelNet, "data.download"), (McGill, "write to its authors"), (ShapeFolder, "CLASS/NAME")],
)
@pytest.mark.parametrize("root", [None, "missing", "."])
def test_a_wrong_root_says_what_was_expected(tmp_path, kind, advice, root):
    data = kind(root=root and tmp_path / root)
    with pytest.raises(InputError, match=advice):
        data.prepare(Needs())


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_folders(tmp_path / "own")
    ShapeFolder(root="~/own", cache_dir="~/cache").prepare(Needs(views=0))
    assert list((tmp_path / "cache").rglob("*.arrow"))
