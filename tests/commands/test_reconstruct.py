import sys
from unittest import mock

import numpy as np
import pytest
import torch
from drawn import clutter
from finders import MiddleFinder
from layouts import mesh_of
from PIL import Image
from pillow_heif import register_heif_opener
from runs import checkpoint, lightning

from shapelight.datamodules import Needs, ToyShapes
from shapelight.geometry import read_mesh, render
from shapelight.inference import Reconstructor
from shapelight.lightning_modules import MGNet
from shapelight.models.preprocess import preprocess
from shapelight.pictures.finding import OUTLINE_COLOUR
from shapelight.support.errors import InputError

# The tiny model is barely trained.
LOW = 0.02


@pytest.fixture
def reconstruct(mgnet_run, tmp_path):
    def run(*arguments):
        common = "--ckpt_path", checkpoint(mgnet_run), "--out", tmp_path / "out"
        lightning("reconstruct", "--threshold", LOW, *common, *arguments)
        return sorted(path.name for path in (tmp_path / "out").iterdir())

    return run


def draw(path, name="chair_0"):
    (grey,) = render(mesh_of(name), "ring1", 96)
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.dstack([grey, (grey > 0) * np.uint8(255)])).save(path)
    return path


def test_a_data_sets_view_gives_the_probabilities_of_its_test(mgnet_run, tmp_path):
    module = MGNet.load_from_checkpoint(checkpoint(mgnet_run))
    data = ToyShapes(
        classes=["chair", "lamp"], shapes_per_class=14, rig="ring3", image_size=32, view_size=40
    )
    batch = preprocess(data.fetch("test", [0, 5], Needs(views=1)), data.spec)
    with torch.no_grad():
        expected = module(batch["images"][:, 0]).numpy()
    mesh = data.shapes("test")[0].mesh
    lightning("render", mesh, "--rig=ring3", "--size=40", "--up=y", "--out", tmp_path)

    shape = Reconstructor(checkpoint(mgnet_run), LOW)(min(tmp_path.glob("*.png")))
    assert np.array_equal(shape.image, batch["images"][0, 0])
    assert np.allclose(shape.probabilities, expected[0], atol=1e-6)
    assert not np.allclose(shape.probabilities, expected[1], atol=1e-6)


def test_good_pictures_are_done_under_their_own_names_beside_a_bad_one(reconstruct, tmp_path):
    draw(tmp_path / "a" / "x.png"), draw(tmp_path / "b" / "x.png", "lamp_0")
    (tmp_path / "a" / "bad.jpg").write_text("no picture")
    with pytest.raises(InputError, match=r"(?s)1 of 3 files.*bad\.jpg"):
        reconstruct(tmp_path / "a", tmp_path / "b")
    out = tmp_path / "out"
    assert len(read_mesh(out / "x.glb").faces) and len(read_mesh(out / "x-2.glb").faces)
    assert (out / "x.preview.png").read_bytes() != (out / "x-2.preview.png").read_bytes()


def test_previews_neither_replace_pictures_nor_become_inputs(reconstruct, tmp_path):
    before = draw(tmp_path / "out" / "x.png").read_bytes()
    for _ in range(2):
        assert reconstruct(tmp_path / "out", "--format=npy") == ["x.npy", "x.png", "x.preview.png"]
    assert (tmp_path / "out" / "x.png").read_bytes() == before


def test_a_cluttered_photo_needs_its_mask_where_no_finder_can_be_had(reconstruct, tmp_path):
    cutout, folder = Image.open(draw(tmp_path / "plain.png")), tmp_path / "photos"
    folder.mkdir()
    photo = Image.fromarray(np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype="u1"))
    photo.paste(cutout, mask=cutout)
    photo.save(folder / "x.png")
    cutout.getchannel("A").save(folder / "x_mask.png")
    with pytest.raises(InputError, match="--mask"):
        reconstruct(folder)
    names = reconstruct(folder, tmp_path / "plain.png", "--mask", tmp_path, "--format=binvox")
    assert names == ["plain.binvox", "plain.preview.png", "x.binvox", "x.preview.png"]
    plain, masked = (np.asarray(Image.open(tmp_path / "out" / name)) for name in names[1::2])
    assert np.array_equal(plain[:, 256:], masked[:, 256:])
    outlines = [(each[:, :256] == OUTLINE_COLOUR).all(2) for each in (plain, masked)]
    assert outlines[0].sum() > 200 and np.array_equal(*outlines)


def test_the_object_is_found_or_picked_unless_a_mask_is_given(reconstruct, tmp_path):
    photo, finder = tmp_path / "x.png", mock.Mock(side_effect=MiddleFinder())
    clutter((90, 90)).save(photo)

    def outlined(*options):
        reconstruct(photo, "--force", *options)
        taken = np.asarray(Image.open(tmp_path / "out" / "x.preview.png"))[:, :256]
        return np.array(Image.fromarray((taken == OUTLINE_COLOUR).all(2)).getbbox()) * 90 / 256

    with mock.patch("shapelight.inference.photos.find_mask", finder):
        assert np.allclose(outlined(), (30, 30, 60, 60), atol=1)
        assert np.allclose(outlined("--box", "10,20,50,80"), (10, 20, 50, 80), atol=1)
        outlined("--point", "[9, 45]")
        assert finder.call_args.args[2] == pytest.approx([0.1, 0.5])
        outlined("--point", "9,45", "--mask", draw(tmp_path / "mask.png"))
        assert finder.call_count == 3
    with pytest.raises(InputError, match="'left' is no box or point"):
        outlined("--point", "left")


def test_many_pictures_give_the_shapes_of_each_alone(multi_task_run, tmp_path, monkeypatch):
    for module in ("reconstructor", "fast"):
        monkeypatch.setattr(f"shapelight.inference.{module}.FEWEST_TO_LIGHTEN", 2)
    paths = [draw(tmp_path / f"{name}.png", name) for name in ("chair_0", "lamp_0", "mug_0")]
    paths.insert(1, tmp_path / "absent.png")
    reconstructor = Reconstructor(checkpoint(multi_task_run), LOW)
    results = list(reconstructor.each(dict.fromkeys(paths), lambda *given: given))
    assert "absent.png" in str(results.pop(1))
    for path, shape in results:
        alone = reconstructor(path)
        assert np.array_equal(shape.image, alone.image)
        assert np.abs(shape.probabilities - alone.probabilities).max() < 0.02


@pytest.mark.parametrize("name", ["x.glb", "x.preview.png"])
def test_a_file_of_other_content_is_replaced_only_by_force(reconstruct, tmp_path, name):
    picture, own = draw(tmp_path / "out" / "x.png"), tmp_path / "out" / name
    own.write_text("mine")
    with pytest.raises(InputError, match=f"{name}.*--force"):
        reconstruct(picture)
    assert own.read_text() == "mine"
    reconstruct(picture, "--force")
    assert own.read_bytes() != b"mine"


def test_an_empty_prediction_says_what_to_do(reconstruct, tmp_path):
    with pytest.raises(InputError, match=r"no shape.*Lower --threshold"):
        reconstruct(draw(tmp_path / "x.png"), "--threshold=0.99999999")
    assert not (tmp_path / "out").exists()


def test_unfit_checkpoints_are_refused(reconstruct, mgnet_run, mvcnn_run, tmp_path):
    picture = draw(tmp_path / "x.png")
    with pytest.raises(InputError, match="past stage 1"):
        reconstruct(picture, "--ckpt_path", checkpoint(mgnet_run, "stage-1"))
    with pytest.raises(InputError, match="has no decoder"):
        reconstruct(picture, "--ckpt_path", checkpoint(mvcnn_run))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_show_opens_the_viewer_or_says_why_not(reconstruct, tmp_path, monkeypatch, capsys):
    picture = draw(tmp_path / "x.png")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "x.glb" in reconstruct(picture, "--show")
    assert "no display" in capsys.readouterr().err

    monkeypatch.setenv("DISPLAY", "mocked")
    with mock.patch("open3d.visualization.Visualizer") as viewer:
        reconstruct(picture, "--show")
    (shown,) = viewer().add_geometry.call_args.args
    assert len(shown.triangles) == len(read_mesh(tmp_path / "out" / "x.glb").faces)
    viewer().run.assert_called_once()


@pytest.mark.parametrize("run", ["mgnet_run", "multi_task_run"])
def test_fused_pictures_give_one_shape_in_any_order(run, request, tmp_path):
    model = checkpoint(request.getfixturevalue(run))
    pictures = [draw(tmp_path / "in" / f"{name}.png", name) for name in ("a_0", "b_0", "c_0")]
    options = "--ckpt_path", model, "--threshold", LOW, "--format=npy", "--out", tmp_path / "out"
    lightning("reconstruct", tmp_path / "in", "--fuse", *options)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "a_0-fused.npy",
        "a_0-fused.preview.png",
    }

    reconstructor = Reconstructor(model, LOW)
    fused, alone = reconstructor.fuse(pictures), [reconstructor(path) for path in pictures]
    assert np.array_equal(np.load(tmp_path / "out" / "a_0-fused.npy"), fused.grid())
    backwards = reconstructor.fuse(pictures[::-1])
    assert np.allclose(fused.probabilities, backwards.probabilities, atol=1e-6)
    assert not any(np.allclose(fused.probabilities, one.probabilities, atol=1e-5) for one in alone)
    assert np.array_equal(fused.image[:, :32, 32:], alone[1].image)


def test_one_bad_picture_stops_a_fusion(reconstruct, tmp_path):
    good = draw(tmp_path / "a" / "x.png")
    with pytest.raises(InputError, match=r"(?s)1 of 2 files.*absent\.png"):
        reconstruct(good, tmp_path / "absent.png", "--fuse")
    assert not (tmp_path / "out").exists()


def test_a_folders_phone_pictures_are_read_and_raw_ones_are_named(reconstruct, tmp_path, capsys):
    picture = Image.open(draw(tmp_path / "in" / "a.png"))
    register_heif_opener()
    for name in ("b.avif", "c.HEIC"):
        picture.save(tmp_path / "in" / name)
    (tmp_path / "in" / "d.cr2").touch()
    assert reconstruct(tmp_path / "in")[::2] == ["a.glb", "b.glb", "c.glb"]
    assert "d.cr2" in capsys.readouterr().err
