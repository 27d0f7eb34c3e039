"""The spatial code, the fusion of views and the class centres, beside plain loops."""

import itertools

import pytest
import torch
from torch.nn import functional

from shapelight.models import (
    ClassCentres,
    Encoding,
    LiftingHead,
    ViewFusion,
    VolumeDecoder,
    camera_loss,
)
from shapelight.models.cameras import cell_centres, lift
from shapelight.models.components import Recipe
from shapelight.models.image_encoder import standardise
from shapelight.models.view_pooling import LMPF
from shapelight.models.volume_unet import VolumeUNet

MAPS = [torch.zeros(1, 3, 8, 8), torch.zeros(1, 5, 4, 4)]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def random_cameras(count):
    cameras = torch.rand(count, 3, 4) * 0.4 - 0.2
    cameras[:, 2, 3] = 1
    return cameras


def test_each_voxel_takes_the_features_of_its_pixel():
    features, cameras = torch.randn(2, 4, 8, 8), random_cameras(2)
    lifted = lift(features, cameras, LiftingHead(MAPS, 4, 6, 7).points, 2).movedim(1, 4)
    cells, along_x, along_z = lifted.unflatten(4, (3, 4, 2, 2, 2)).unbind(4)
    assert torch.equal(along_x[:, 0], cells[:, 1]) and torch.equal(
        along_z[:, :, :, 0], cells[:, :, :, 1]
    )
    for x, y, z in itertools.product(range(4), repeat=3):
        seen = cameras @ torch.tensor([(x - 1.5) / 2, (y - 1.5) / 2, (z - 1.5) / 2, 1])
        pixel = (seen[:, :2] / seen[:, 2:])[:, None, None]
        expected = functional.grid_sample(features, pixel, align_corners=False)[:, :, 0, 0]
        found = cells[:, x // 2, y // 2, z // 2, :, x % 2, y % 2, z % 2]
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


def test_only_the_chosen_mirror_images_are_lifted():
    features, cameras, points = torch.randn(2, 4, 8, 8), random_cameras(2), cell_centres(3)
    cells, along_y = lift(features, cameras, points, 3, "y").chunk(2, dim=1)
    assert torch.equal(cells, lift(features, cameras, points, 3, ""))
    assert torch.equal(along_y, cells.flip(3))


def test_the_true_camera_counts_only_as_far_as_it_guides():
    head = LiftingHead(MAPS, 8, 6, 7).eval()
    maps = [torch.randn(2, *each.shape[1:]) for each in MAPS]
    alone, true = head(maps), random_cameras(2)
    torch.testing.assert_close(head(maps, true, 0.0).volume, alone.volume)
    guided = head(maps, true, 1.0)
    assert not torch.allclose(guided.volume, alone.volume)
    assert torch.equal(guided.cameras, alone.cameras)


def test_the_camera_loss_is_a_distance_in_the_image():
    true = torch.tensor([[[1.0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]])
    moved = true + torch.tensor([[0, 0, 0, 0.3], [0, 0, 0, 0.4], [0, 0, 0, 0]])
    assert float(camera_loss(torch.stack([moved, true], 1), true)) == pytest.approx(0.25)


@pytest.mark.parametrize("resolution", [32, 64])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [(VolumeDecoder, {}), (VolumeUNet, {"voxel_features": 2, "mirrors": "y", "neck": 3})],
)
def test_the_decoder_takes_a_code_with_or_without_its_volume(kind, settings, resolution):
    maps = [torch.randn(2, *each.shape[1:]) for each in MAPS]
    code, volume, _ = LiftingHead(MAPS, resolution, 2, 7, **settings)(maps)
    decoder = kind(resolution, 2, 7)
    assert decoder(code).shape == decoder(code, volume).shape == (2, *[resolution] * 3)
    assert not torch.allclose(decoder(code), decoder(code, volume))


def test_fusion_is_lmpf_over_each_shapes_own_views():
    fusion, views = (
        ViewFusion(Recipe(LMPF), 5, 4),
        Encoding(standardise(torch.randn(6, 5)), torch.randn(6, 4, 2, 2, 2)),
    )
    with torch.no_grad():
        fusion.volumes.weights.copy_(torch.tensor([0.2, 0.9]))
    fused = fusion(views, 3)
    for shape, (codes, volumes) in enumerate(zip(*(x.split(3) for x in views[:2]), strict=True)):
        torch.testing.assert_close(
            fused.volume[shape], 0.2 * volumes.amax(0) + 0.9 * volumes.mean(0)
        )
        code = codes.amax(0) + codes.mean(0)
        standardised = (code - code.mean()) / code.std(correction=0)
        torch.testing.assert_close(fused.code[shape], standardised, atol=1e-3, rtol=0)
    assert fusion(views, 1) is views


@pytest.mark.parametrize("classes", [3, 10, 40])
def test_the_smoothed_loss_is_least_where_shapes_lie_on_their_centres(classes):
    head, simplex = ClassCentres(classes, classes).eval(), torch.eye(classes) - 1 / classes
    head.centres.data = simplex
    logits, descriptors = head(simplex)
    smoothed = 0.9 * torch.eye(classes) + 0.1 / classes
    torch.testing.assert_close(logits.softmax(1), smoothed)
    torch.testing.assert_close(descriptors, functional.normalize(simplex))


def test_descriptors_gather_by_class_and_keep_their_order_within_it():
    head = ClassCentres(8, 2).eval()
    head.centres.data = torch.eye(8)[:2]
    own = 0.5 * functional.pad(functional.normalize(torch.randn(6, 6)), (2, 0))
    features = functional.normalize(torch.eye(8)[0] + own)
    _, descriptors = head(features)
    shrinking = torch.pdist(descriptors) / torch.pdist(features)
    assert shrinking.max() < 0.6
    assert shrinking.std() < 1e-4
    torch.testing.assert_close(descriptors.norm(dim=1), torch.ones(6))
