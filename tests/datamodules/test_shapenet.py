import json
import shutil

import numpy as np
import pytest
import yaml
from layouts import contents, write_core, write_r2n2, write_split_file
from PIL import Image

from shapelight.datamodules import Needs, ShapeNet
from shapelight.geometry import read_binvox, write_binvox
from shapelight.support.errors import InputError

BOTH = Needs(voxels=True)
SMALL = {"view_size": 24, "rig": "random3"}
CHAIR = "03001627/id03"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_r2n2(tmp_path_factory.mktemp("r2n2"))


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data/ShapeNet")


def test_renderings_and_grids_come_as_they_are_on_disk(root):
    write_split_file(root / "ShapeNet.json", train=[0, 1, 2, 4], val=[9], test=[3, 5])
    data = ShapeNet(root=root)
    described = data.describe()
    assert (described["source"], described["split"]) == ("3D-R2N2 renderings", "pix2vox")
    assert described["ids"]["test"] == ["plane/id03", "plane/id05", "chair/id03", "chair/id05"]
    assert described["ids"]["val"] == ["plane/id09", "chair/id09"]
    assert len(described["unused"]) == 6
    assert (data.spec.colour, data.spec.view_size) == (True, 137)
    batch = data.fetch("test", [2], BOTH)
    picture = Image.open(root / "ShapeNetRendering" / CHAIR / "rendering/02.png")
    assert np.array_equal(batch["views"][0, 2].permute(1, 2, 0), picture)
    grid = read_binvox(root / "ShapeNetVox32" / CHAIR / "model.binvox")
    assert np.array_equal(batch["voxels"][0], grid)


def test_the_r2n2_rule_tests_on_the_last_fifth(root):
    write_split_file(root / "ShapeNet.json", train=[1], test=[0])
    ids = ShapeNet(root=root, split="r2n2", classes=["chair"]).describe()["ids"]
    assert ids["test"] == ["chair/id08", "chair/id09"]
    assert (len(ids["train"]), len(ids["val"])) == (6, 2)


def test_a_split_file_may_be_elsewhere_but_not_missing_or_broken(root, tmp_path):
    with pytest.raises(InputError, match=r"holds no ShapeNet\.json.*Pix2Vox"):
        ShapeNet(root=root, split="pix2vox").describe()
    path = write_split_file(tmp_path / "mine.json", train=[0], val=[1], test=[2])
    assert ShapeNet(root=root, split_file=path).shapes("test")[0].id == "plane/id02"
    path.write_text('{"plane": []}')
    with pytest.raises(InputError, match=r"mine\.json: not a Pix2Vox split file"):
        ShapeNet(root=root, split_file=path).describe()


@pytest.mark.parametrize("place", ["..", "ShapeNetRendering", "ShapeNetVox32/03001627"])
def test_a_root_one_level_off_does_no_harm(root, place):
    (root / "ShapeNetVox32/03001627/.ipynb_checkpoints").mkdir()
    assert contents(ShapeNet(root=root / place), BOTH) == contents(ShapeNet(root=root), BOTH)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("[03001627]", ["chair"]),
        ("3001627", ["chair"]),
        ("[chair, 02691156]", ["plane", "chair"]),
        ("[2691156]", ["plane"]),
        ("Airplane", ["plane"]),
    ],
)
def test_classes_may_be_typed_in_any_way(original, typed, expected):
    assert ShapeNet(root=original, classes=yaml.safe_load(typed)).spec.classes == expected


def test_an_unknown_class_gets_the_nearest(original):
    with pytest.raises(InputError, match="Did you mean 'chair'"):
        ShapeNet(root=original, classes=["chiar"]).describe()
    with pytest.raises(InputError, match="Unknown class '04256520'"):
        ShapeNet(root=original, classes=yaml.safe_load("[04256520]")).describe()


def test_grids_stand_in_for_renderings_only_on_request(root):
    with_renderings = contents(ShapeNet(root=root, views_from_grids=True, **SMALL))
    shutil.rmtree(root / "ShapeNetRendering")
    with pytest.raises(InputError, match="views_from_grids"):
        ShapeNet(root=root).describe()
    data = ShapeNet(root=root, views_from_grids=True, **SMALL)
    assert contents(data) == with_renderings
    assert (data.describe()["source"], data.spec.colour) == ("views of grids", False)


def test_both_core_versions_give_shapes_in_one_pose(tmp_path):
    def served(root, **settings):
        data = ShapeNet(root=root, rig="ring3", view_size=24, **settings)
        assert data.describe()["source"] == "ShapeNetCore meshes"
        return {name: arrays for name, (_, _, *arrays) in contents(data, BOTH).items()}

    first = served(write_core(tmp_path / "v1"))
    second = write_core(tmp_path / "v2", "models/model_normalized.obj")
    assert len(first) == 10
    assert served(second) == first
    assert served(second, rules_version=1)["chair/id00"] != first["chair/id00"]


def test_the_car_that_the_renderings_lack_is_left_out_and_named(root, capsys):
    car = "f9c1d7748c15499c6f2bd1c4e9adb41"
    for part in ("ShapeNetRendering", "ShapeNetVox32"):
        (root / part / "03001627").rename(root / part / "02958343")
    sides = {"train": ["id00", "id01"], "val": ["id02"], "test": ["id03", car]}
    (root / "ShapeNet.json").write_text(json.dumps([{"taxonomy_id": "02958343", **sides}]))
    data = ShapeNet(root=root)
    assert len(contents(data, Needs(voxels=True, cameras=True))) == 4
    assert (
        f"1 of 5 shapes that the data set lacks or has empty: car/{car}" in capsys.readouterr().err
    )
    assert len(data.skipped) == 1


def test_blank_renderings_and_grids_are_never_served(root):
    for path in (root / "ShapeNetRendering" / CHAIR).rglob("*.png"):
        Image.new("RGBA", (137, 137)).save(path)
    Image.new("RGBA", (137, 137)).save(root / "ShapeNetRendering/03001627/id04/rendering/00.png")
    write_binvox(np.zeros((32, 32, 32), bool), root / "ShapeNetVox32/03001627/id05/model.binvox")
    served = contents(ShapeNet(root=root, classes="chair"), BOTH)
    assert sorted(served) == [f"chair/id0{number}" for number in (0, 1, 2, 4, 6, 7, 8, 9)]


def test_many_blank_shapes_stop_a_run(root):
    for path in root.rglob("*.binvox"):
        write_binvox(np.zeros((32, 32, 32), bool), path)
    with pytest.raises(InputError, match="20 of 20 shapes have bad files"):
        ShapeNet(root=root).prepare(Needs(views=0, voxels=True))


def test_a_typed_split_file_is_read_as_meant_or_refused(root):
    typed = {"taxonomy_id": 3001627, "train": ["id00"], "valid": ["id01"], "Test": ["id02"]}
    (root / "ShapeNet.json").write_text(json.dumps([typed]))
    ids = ShapeNet(root=root).describe()["ids"]
    assert ids == {"train": ["chair/id00"], "val": ["chair/id01"], "test": ["chair/id02"]}
    (root / "ShapeNet.json").write_text(json.dumps([typed | {"Test": ["id00"]}]))
    with pytest.raises(InputError, match="03001627/id00 is in both train and test"):
        ShapeNet(root=root).describe()


def test_a_class_on_an_unmounted_disk_is_not_taken_for_absent(root):
    (root / "ShapeNetVox32/04256520").symlink_to("/nowhere/sofas")
    with pytest.raises(InputError, match="04256520: it links to /nowhere/sofas"):
        ShapeNet(root=root).describe()


def test_an_empty_root_gives_the_steps_to_register(tmp_path):
    with pytest.raises(InputError, match=r"register at https://shapenet\.org"):
        ShapeNet(root=tmp_path).describe()


def test_one_pass_names_missing_and_broken_views_grids_and_shapes(root):
    write_split_file(root / "ShapeNet.json", train=[0, 1, 2, 3], val=[4], test=[5, 42])
    chairs = root / "ShapeNetRendering/03001627"
    (chairs / "id00/rendering/01.png").unlink()
    (chairs / "id01/rendering/00.png").write_bytes(b"")
    (chairs / "id01/rendering/02.png").write_bytes(b"")
    (root / "ShapeNetVox32" / CHAIR / "model.binvox").unlink()
    with pytest.raises(InputError, match="4 of 7 shapes") as raised:
        ShapeNet(root=root, classes="chair").prepare(BOTH)
    for cause in ["lacks view 1", "id01/rendering/00", "id01/rendering/02", "id03/model", "id42"]:
        assert cause in str(raised.value)
    views_only = ShapeNet(root=root, classes="chair", skip_bad=True)
    assert sorted(contents(views_only)) == [f"chair/id0{number}" for number in (2, 3, 4, 5)]


def test_grids_of_another_resolution_are_refused(original):
    with pytest.raises(InputError, match="32 x 32 x 32, but resolution is 16"):
        ShapeNet(root=original, resolution=16).prepare(Needs(views=0, voxels=True))


def test_cached_renderings_take_little_more_room_than_noisy_pngs(root, empty_cache):
    random = np.random.default_rng(0)
    for path in sorted(root.rglob("*.png")):
        pixels = np.array(Image.open(path))
        # Real renderings are textured and antialiased, which ours are not.
        pixels[..., :3] += random.integers(0, 24, (137, 137, 3), np.uint8) * (pixels[..., 3:] > 0)
        Image.fromarray(pixels).save(path)
    ShapeNet(root=root).prepare(Needs())
    cached = sum(path.stat().st_size for path in empty_cache.rglob("*.arrow"))
    assert cached <= 1.5 * sum(path.stat().st_size for path in root.rglob("*.png"))
