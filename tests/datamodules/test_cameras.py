"""Random poses, and the cameras that say where a shape's grid lies in its images."""

import layouts
import numpy as np
import pytest
import torch
from PIL import Image

from shapelight.datamodules import Augmentation, ModelNet, Needs, PhotoLike, ShapeNet, ToyShapes
from shapelight.datamodules.sampler import Request
from shapelight.geometry import Mesh, r2n2_cameras, read_binvox, render_grid
from shapelight.geometry.scene import Scene
from shapelight.models.cameras import cell_centres, project
from shapelight.models.preprocess import COLOUR_BACKGROUND, to_images
from shapelight.support.errors import InputError

NEEDS = Needs(views=2, voxels=True, cameras=True)
STRONG = Augmentation(crop=0.2, background=0, colour=0, roll=180, reframe=0.5, mirror="x")
SIZE = 48


def toys(**settings):
    sizes = {"shapes_per_class": 6, "image_size": SIZE, "view_size": 96, "rig": "ring3"}
    return ToyShapes(classes=["chair", "mug"], **sizes | settings)


def training_batch(data, epoch=0, needs=NEEDS, count=4):
    data.prepare(needs)
    return data.train_dataloader().dataset[Request(list(range(count)), needs, (0, epoch))]


def assert_voxels_lie_on_silhouettes(data, batch):
    batch = data.on_after_batch_transfer(batch, 0)
    background = COLOUR_BACKGROUND if data.spec.on_light_grey else 0
    shown = ((batch["images"] - background).abs().amax(2) > 0.02).float()
    for silhouettes, cameras, grid in zip(shown, batch["cameras"], batch["voxels"], strict=True):
        places = project(cameras, cell_centres(32)[:, grid.flatten() > 0])
        for silhouette, pixels in zip(silhouettes, ((places + 1) * SIZE / 2).long(), strict=True):
            covered = torch.zeros(SIZE, SIZE)
            column, row = pixels[:, ((pixels >= 0) & (pixels < SIZE)).all(0)]
            covered[row, column] = 1
            both = torch.stack([covered, silhouette])
            grown = torch.nn.functional.max_pool2d(both, 5, 1, 2).flip(0)
            assert ((both * grown).sum((1, 2)) / both.sum((1, 2))).min() > 0.98


@pytest.mark.parametrize("random_poses", [False, True])
@pytest.mark.parametrize("crop", [None, 0.9])
def test_a_meshs_voxels_project_onto_its_images(random_poses, crop):
    data = toys(random_poses=random_poses, crop=crop, augment=STRONG)
    assert_voxels_lie_on_silhouettes(data, data.fetch("test", [0, 1], NEEDS))
    for epoch in range(3):
        assert_voxels_lie_on_silhouettes(data, training_batch(data, epoch))


@pytest.fixture
def shapenet(tmp_path):
    """Renderings from the cameras that their metadata names."""
    root = layouts.write_r2n2(tmp_path / "shapenet", count=4, views=2)
    random = np.random.default_rng(0)
    for path in root.glob("ShapeNetVox32/*/*/model.binvox"):
        folder = root / "ShapeNetRendering" / path.parts[-3] / path.parts[-2] / "rendering"
        rows = random.uniform((0, 25, 0, 0.65, 25), (360, 30, 0, 0.95, 25), (2, 5))
        np.savetxt(folder / "rendering_metadata.txt", rows)
        path.write_bytes(path.read_bytes().replace(b"scale 1\n", b"scale 0.6\n"))
        for view, grey in enumerate(
            render_grid(read_binvox(path), r2n2_cameras(rows), 137, scale=0.6)
        ):
            rgba = np.dstack([grey // 2] * 3 + [np.uint8(255) * (grey > 0)])
            Image.fromarray(rgba).save(folder / f"{view:02}.png")
    return root


@pytest.mark.parametrize("from_grids", [False, True])
def test_shapenets_voxels_project_onto_its_images(shapenet, from_grids):
    data = ShapeNet(
        root=shapenet, views_from_grids=from_grids, image_size=SIZE, view_size=137, augment=STRONG
    )
    data.val_fraction = 0
    assert_voxels_lie_on_silhouettes(data, training_batch(data))


@pytest.mark.parametrize("content", ["", "0 25 0 0.8 25\n", "a b c d\ne f g h\n", "0 25\n0 25\n"])
def test_missing_cameras_are_named(shapenet, content):
    next(shapenet.rglob("rendering_metadata.txt")).write_text(content)
    ShapeNet(root=shapenet).prepare(Needs(voxels=True))
    with pytest.raises(InputError, match=r"rendering_metadata\.txt: it lacks a camera"):
        ShapeNet(root=shapenet).prepare(NEEDS)


def test_poses_are_new_in_each_epoch_and_fixed_for_the_test():
    aligned, first, second = toys(), toys(random_poses=True), toys(random_poses=True)
    everything = Needs()
    epochs = [training_batch(first, epoch, everything)["views"] for epoch in (0, 1)]
    assert torch.equal(epochs[0], training_batch(second, 0, everything)["views"])
    assert (epochs[0] != epochs[1]).flatten(2).any(2).all()
    tests = [data.fetch("test", [0, 1], everything)["views"] for data in (aligned, first, second)]
    assert (tests[0] != tests[1]).flatten(2).any(2).all()
    assert torch.equal(tests[1], tests[2])
    assert aligned.describe()["ids"] == first.describe()["ids"]
    assert aligned.describe()["source"] != first.describe()["source"]


def test_poses_are_rotations_drawn_evenly():
    scene = Scene.of_mesh(Mesh(np.eye(3), np.array([[0, 1, 2]])))
    random = np.random.default_rng(0)
    turns = np.stack([scene.turned(random).from_grid[:3, :3] for _ in range(1000)])
    turns /= np.cbrt(np.linalg.det(turns))[:, None, None]
    assert np.allclose(turns @ turns.transpose(0, 2, 1), np.eye(3))
    assert np.abs(turns.mean(0)).max() < 0.07
    assert np.abs((turns**2).mean(0) - 1 / 3).max() < 0.04


def test_ready_made_views_cannot_be_turned(tmp_path):
    root = layouts.write_views(tmp_path / "views")
    with pytest.raises(InputError, match="cannot be turned"):
        ModelNet(root=root, random_poses=True).prepare(Needs())


def test_reframed_training_images_are_those_of_a_photo():
    still = {"crop": 0, "background": 0, "colour": 0}
    data = toys(crop=0.9, augment=Augmentation(**still, reframe=0.5))
    batch = training_batch(data, needs=Needs())
    images = data.on_after_batch_transfer(batch, 0)["images"]
    cropped, framed = (
        (images - to_images(batch["views"], data.spec, reframe)).abs().flatten(2).amax(2) < 1e-4
        for reframe in (False, True)
    )
    assert cropped.any() and framed.any()
    assert (cropped ^ framed).all()


@pytest.mark.parametrize("from_grids", [False, True])
def test_voxels_project_onto_made_up_photos(from_grids, shapenet):
    settings = {"photo_like": PhotoLike(rooms=0, rough_masks=0), "augment": STRONG}
    grids = {"root": shapenet, "views_from_grids": True, "image_size": SIZE, "rig": "random2"}
    data = ShapeNet(**grids | settings) if from_grids else toys(**settings)
    assert_voxels_lie_on_silhouettes(data, data.fetch("test", [0, 1], NEEDS))
    assert_voxels_lie_on_silhouettes(data, training_batch(data, count=2))
