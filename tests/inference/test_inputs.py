import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from layouts import mesh_of, write_folders, write_r2n2
from PIL import Image

from shapelight.datamodules import DataSpec, Needs, ShapeFolder, ShapeNet
from shapelight.geometry import render
from shapelight.inference.inputs import rendered_images, training_views
from shapelight.inference.photos import find_object, object_image
from shapelight.models.preprocess import COLOUR_BACKGROUND, preprocess
from shapelight.pictures.cutout import cut_out

SPEC = DataSpec([], "ring3", "y", 80, True, 64, None, 32)


def first_test_shape(data):
    batch = preprocess(data.fetch("test", [0], Needs()), data.spec)
    return data.shapes("test")[0], batch["images"][0]


def box(image):
    rows, columns = np.nonzero((image - COLOUR_BACKGROUND).abs().amax(0).numpy() > 0.1)
    return np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]]) / 64


@pytest.mark.parametrize(
    ("options", "reframe"), [({}, True), ({"view_size": 48}, True), ({"crop": 0.9}, False)]
)
def test_a_data_sets_renderings_become_the_images_of_its_tests(tmp_path, options, reframe):
    write_r2n2(tmp_path, count=5, views=1)
    for path in tmp_path.rglob("*.png"):
        Image.open(path).resize((137, 137)).save(path)
    data = ShapeNet(root=tmp_path, image_size=32, **options)
    shape, images = first_test_shape(data)
    assert torch.equal(object_image(find_object(shape.pictures[0]), data.spec, reframe), images[0])


def test_a_data_sets_meshes_get_the_random_cameras_of_its_tests(tmp_path):
    write_folders(tmp_path)
    data = ShapeFolder(root=tmp_path, rig="random3", image_size=32, view_size=40, crop=0.8)
    shape, images = first_test_shape(data)
    views = training_views(tmp_path / shape.mesh, data.spec)
    assert torch.equal(rendered_images(views, data.spec), images)


@pytest.mark.parametrize("size", [(80, 80), (300, 120)])
@pytest.mark.parametrize(("crop", "share"), [(None, 0.875), (0.93, 0.75), (0.5, 0.875)])
def test_an_object_off_centre_is_framed_whatever_the_models_crop(tmp_path, size, crop, share):
    photo = Image.new("RGB", size, "white")
    photo.paste("red", (4, 6, 24, 46))
    photo.save(tmp_path / "photo.png")
    low, high = box(object_image(find_object(tmp_path / "photo.png"), replace(SPEC, crop=crop)))
    assert (low + high) / 2 == pytest.approx(0.5, abs=0.02)
    assert high - low == pytest.approx([share / 2, share], abs=0.05)


def test_a_colour_model_sees_a_whole_grey_mesh_on_its_own_background():
    views = render(mesh_of("chair_0"), "ring3", 80)
    images = rendered_images(views, replace(SPEC, crop=0.5))
    assert images.shape == (3, 3, 64, 64)
    assert torch.equal(images[:, 0], images[:, 2])
    assert torch.allclose(images[:, :, [0, -1]], torch.tensor(COLOUR_BACKGROUND))
    assert np.ptp(box(images[0]), axis=0).max() > 0.8


def test_help_does_without_torch():
    modules = ", ".join(
        f"shapelight.commands.{name}"
        for name in ("reconstruct", "classify", "index", "search", "export")
    )
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_light_part_beside_a_dark_one_keeps_its_outline(tmp_path):
    cutout = Image.new("RGBA", (500, 500))
    cutout.paste((200, 200, 200, 255), (100, 20, 400, 480))
    cutout.paste((0, 0, 0, 255), (106, 26, 394, 474))
    white = Image.alpha_composite(Image.new("RGBA", cutout.size, "white"), cutout)
    assert (np.asarray(cut_out(white))[250, 101:106, 3] == 255).all()


def test_a_highlight_is_object_and_a_gap_of_its_size_is_not():
    rows, columns = np.indices((120, 120))
    grey = (270 - 5 * np.hypot(rows - 40, columns - 40)).clip(100, 255).astype(np.uint8)
    grey[80:88, 80:88] = 255
    picture = Image.fromarray(np.pad(grey, 10, constant_values=255)).convert("RGBA")
    alpha = np.asarray(cut_out(picture))[10:, 10:, 3]
    assert (alpha[40, 40], alpha[84, 84]) == (255, 0)
