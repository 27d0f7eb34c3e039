"""From made-up photos to a test on real ones."""

import json

import numpy as np
import pytest
from layouts import mesh_of, write_shape
from PIL import Image
from runs import checkpoint, flags, lightning

from shapelight.geometry import render, voxelize
from shapelight.geometry.pix3d_grid import pix3d_grid
from shapelight.inference import Reconstructor


def test_a_test_on_photos_gives_the_pix3d_iou_of_what_reconstruct_makes(tmp_path, monkeypatch):
    small = {
        "data": "ToyShapes",
        "data.classes": "[chair]",
        "data.shapes_per_class": 10,
        "data.batch_size": 2,
        "data.image_size": 32,
        "model.backbone": "test_resnet",
        "model.pretrained": "false",
        "model.stages.photos.epochs": 4,
        "model.stages.photos.lr": 0.003,
        "trainer.accelerator": "cpu",
    }
    lightning("fit", "--config", "best/photos", "--run_dir", tmp_path / "run", *flags(small))

    def red_pixels(picture, box, point):
        return Image.fromarray(np.uint8(255) * (np.asarray(picture) == (200, 0, 0)).all(2))

    monkeypatch.setattr("shapelight.models.object_finder.find_mask", red_pixels)
    monkeypatch.setattr("shapelight.inference.photos.find_mask", red_pixels)
    mesh = mesh_of("chair_0")
    grey = np.pad(render(mesh, "ring1", 96)[0], ((0, 10), (40, 0)))
    noise = np.random.default_rng(0).integers(1, 256, (*grey.shape, 3), np.uint8)
    Image.fromarray(np.where(grey[..., None], np.uint8([200, 0, 0]), noise)).save(
        tmp_path / "a.png"
    )
    write_shape(tmp_path / "a.obj", "chair_0")
    (tmp_path / "list.csv").write_text("image,mesh,class\na.png,a.obj,chair\n")
    model = checkpoint(tmp_path / "run")
    own = {"data": "Manifest", "data.root": tmp_path / "list.csv", "data.up": "y"}
    own |= {"data.test_fraction": 1, "run_dir": tmp_path / "tested"}
    lightning("test", "--ckpt_path", model, *flags(own))
    results = json.loads((tmp_path / "tested" / "results.json").read_text())

    shape = Reconstructor(model, 0.01)(tmp_path / "a.png")
    assert shape.image[:, 0, 0].tolist() == [0, 0, 0]
    # The noise around a found object is green in places. A given mask leaves only red.
    Image.fromarray(grey > 0).save(tmp_path / "mask.png")
    masked = Reconstructor(model, 0.01)(tmp_path / "a.png", tmp_path / "mask.png")
    assert shape.image[1].max() > 0.5 > 0.3 > masked.image[1].max()
    grids = pix3d_grid(shape.probabilities), pix3d_grid(voxelize(mesh, 128))
    predicted, true = (grid > results["test/pix3d_threshold"] for grid in grids)
    iou = (predicted & true).sum() / (predicted | true).sum()
    assert iou > 0 and results["test/pix3d_iou"] == pytest.approx(iou, abs=0.01)
