"""Data sets that a list describes: Manifest, Pix3D and PSB."""

import json
from dataclasses import replace

import numpy as np
import pytest
from layouts import contents, mesh_of, write_folders, write_shape
from PIL import Image
from scipy.io import savemat

from shapelight.datamodules import PSB, Manifest, Needs, Pix3D, ShapeFolder, ToyShapes
from shapelight.geometry import render, voxelize
from shapelight.geometry.pix3d_grid import pix3d_grid
from shapelight.support.errors import InputError

BOTH = Needs(voxels=True)
SMALL = {"image_size": 32, "rig": "ring2"}


def table(folder, *lines):
    (folder / "list.csv").write_text("\n".join(lines))
    return folder / "list.csv"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Two photos, on noise, of each of five chairs, with masks, meshes and Pix3D's grids."""
    root, generator = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number in range(5):
        mesh = mesh_of(f"chair_{number}")
        write_shape(root / f"{number}.obj", f"chair_{number}")
        grid = np.pad(voxelize(mesh, 64), 4).transpose(2, 0, 1)
        savemat(root / f"{number}.mat", {"voxel": grid.astype(np.uint8)})
        for view, grey in enumerate(render(mesh, "ring2", 48)):
            grey = np.pad(grey, ((0, 10), (40, 0)))
            noise = generator.integers(0, 256, (*grey.shape, 3), np.uint8)
            photo = np.where(grey[..., None], np.uint8([200, 0, 0]), noise)
            Image.fromarray(photo).save(root / f"{number}-{view}.png")
            Image.fromarray(grey > 0).save(root / f"{number}-{view}-mask.png")
    return root


def photo_rows(pattern):
    return [pattern.format(n=number, v=view) for number in range(5) for view in range(2)]


@pytest.mark.parametrize("header", ["mesh,class,split", "mesh,class"])
def test_a_manifest_serves_what_the_same_folders_do(tmp_path, header):
    pattern = "{cls}/{split}/{name}.off" if "split" in header else "{cls}/{name}.off"
    paths = sorted(write_folders(tmp_path, pattern).rglob("*.off"), reverse=True)
    parts = [path.relative_to(tmp_path).parts for path in paths]
    lines = [",".join(["/".join(each), *each[:-1]]) for each in parts]
    listed = Manifest(root=table(tmp_path, header, *lines), **SMALL)
    assert contents(listed, BOTH) == contents(ShapeFolder(root=tmp_path, **SMALL), BOTH)


def test_a_group_stays_on_one_side(tmp_path):
    names = [write_shape(tmp_path / f"chair_{number:02}.off").name for number in range(24)]
    lines = [f"{name},{'ab'[at % 2]},{at // 3}{'.0' * (at % 2)}" for at, name in enumerate(names)]
    path = table(tmp_path, "mesh,class,group", *lines)
    for seed in range(4):
        ids = Manifest(root=path, split_seed=seed).describe()["ids"]
        groups = [{int(name[-2:]) // 3 for name in part} for part in ids.values()]
        assert all(groups)
        assert sum(map(len, groups)) == 8
    path = table(tmp_path, "mesh,split,group", f"{names[0]},train,G", f"{names[1]},Test,g")
    with pytest.raises(InputError, match=r"chair_00.off \(train\), .*chair_01.off \(test\)"):
        Manifest(root=path).describe()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["mesh,class", "a.off,x", "b.off,"], "line 3: its class is empty"),
        (["mesh,class", "a.off,x", "b.off,#N/A"], "line 3: its class is empty"),
        (["mesh,Group ID", "a.off,1"], "'group id', but none called 'group'"),
        (["mesh,split", "a.off,tset"], "line 2: the split 'tset'"),
        (["mesh,class", "a.off,x", "a.off,y"], "line 3: line 2 has the same mesh"),
        (["image,mesh", "a.png,a.off", ",b.off"], "line 3: it has no image or mask"),
        (["mesh,class", "a.off,x"], "a.off: No such file"),
    ],
)
def test_a_mistake_in_a_manifest_is_named(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        Manifest(root=table(tmp_path, *lines)).prepare(Needs())


def test_no_id_leads_out_of_a_folder(tmp_path):
    path = table(tmp_path, "mesh,class", "../a.off,../x", "/b/a.off,../x", "b/a.off,../x")
    ids = [shape.id for shape in Manifest(root=path).collection.shapes]
    assert ids == ["x/a.off", "x/b/a.off-3", "x/b/a.off-4"]


@pytest.mark.parametrize("solid", ["voxels", "mesh"])
def test_photos_come_cut_out_with_their_shapes_which_stay_on_one_side(photos, solid):
    suffix = {"voxels": "mat", "mesh": "obj"}[solid]
    rows = photo_rows("{n}-{v}.png,{n}-{v}-mask.png,{n}." + suffix)
    data = Manifest(root=table(photos, f"image,mask,{solid}", *rows), up="y", **SMALL)
    chairs = [{name[-3] for name in part} for part in data.describe()["ids"].values()]
    assert list(map(len, chairs)) == [2, 1, 2]
    batch = data.fetch("test", [0], BOTH)
    red, green, _, alpha = batch["views"][0, 0].float()
    assert red[alpha > 200].mean() > 180 > 30 > green[alpha > 200].mean()
    true = voxelize(mesh_of(f"chair_{data.shapes('test')[0].id[-3]}"), 32)
    for served in batch["voxels"][0].numpy() > 0, batch["pix3d_voxels"][0].numpy() > 0.1:
        assert (served & true).sum() / (served | true).sum() > 0.75
    with pytest.raises(InputError, match="cameras are unknown"):
        data.prepare(Needs(cameras=True))


def test_masks_alone_are_silhouettes_in_the_tones_of_the_model(photos):
    rows = photo_rows("{n}-{v}-mask.png,{n}.mat")
    data = Manifest(root=table(photos, "mask,voxels", *rows), **SMALL)
    assert data.fetch("test", [0], BOTH)["views"].shape == (1, 1, 4, 32, 32)
    data.adapt_to(replace(ToyShapes(shapes_per_class=1, view_size=40).spec, classes=["chair"]))
    assert data.fetch("test", [0], BOTH)["views"].shape == (1, 1, 1, 40, 40)


def test_pix3d_tests_on_its_clear_chairs(photos):
    flaws = dict.fromkeys(["truncated", "occluded", "slightly_occluded"], False)
    entries = [
        {"img": f"{n}-0.png", "mask": f"{n}-0-mask.png", "voxel": f"{n}.mat", "category": "chair"}
        | flaws
        | change
        for n, change in enumerate([{}, {"slightly_occluded": True}, {"category": "bed"}, {}])
    ]
    (photos / "pix3d.json").write_text(json.dumps(entries))
    served = contents(Pix3D(root=photos, **SMALL), BOTH)
    assert {name: row[0] for name, row in served.items()} == {
        "chair/0-0": "test",
        "chair/3-0": "test",
    }
    assert len(Pix3D(root=photos, occluded=True, classes=["bed", "chair"]).shapes("test")) == 4


def test_pix3ds_form_of_a_grid_depends_on_neither_its_place_nor_its_size():
    slab = np.zeros((32, 32, 32), np.float32)
    slab[:, 8:24, 12:20] = 1
    large = np.pad(np.ones((96, 48, 24), bool), ((1, 31), (70, 10), (0, 104)))
    assert np.array_equal(pix3d_grid(np.roll(slab, 5, 1) + 0.05 * (1 - np.roll(slab, 5, 1))), slab)
    assert np.array_equal(pix3d_grid(large) > 0.5, slab > 0)
    assert not pix3d_grid(slab * 0.05).any()


def test_psb_follows_its_class_files(tmp_path, capsys):
    for model in range(5):
        write_shape(tmp_path / f"benchmark/db/0/m{model}/m{model}.off", f"chair_{model}")
    lists = tmp_path / "benchmark/classification/v1/base"
    lists.mkdir(parents=True)
    (lists / "train.cla").write_text("PSB 1\n2 2\nseat 0 0\nstool seat 2\n0\n3\n")
    (lists / "test.cla").write_text("PSB 1\n2 2\nbench 0 1\n1\nstool 0 1\n2\n")
    described = PSB(root=tmp_path, val_fraction=0).describe()
    assert described["ids"]["train"] == ["stool/m0", "stool/m3"]
    assert described["ids"]["test"] == ["bench/m1", "stool/m2"]
    assert "m4.off" in capsys.readouterr().err
    assert PSB(root=tmp_path, labels=lists / "train.cla").describe()["split"] == "seeded"
    assert PSB(root=tmp_path).collection.mirror == "x"
    own = write_shape(tmp_path / "own/m0.off").parent
    assert PSB(root=own, labels=lists / "train.cla").collection.mirror is None
    (tmp_path / "benchmark/db/0/m3/m3.off").unlink()
    with pytest.raises(InputError, match=r"db/0/m3/m3\.off: No such file"):
        PSB(root=tmp_path, **SMALL).prepare(Needs())
