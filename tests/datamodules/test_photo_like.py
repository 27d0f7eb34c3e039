import numpy as np
import pytest
import torch

from shapelight.datamodules import Needs, PhotoLike, ToyShapes
from shapelight.datamodules.sampler import Request
from shapelight.geometry.relaxed_surface import relaxed_scene
from shapelight.support.errors import InputError


def toys(**settings):
    sizes = {"shapes_per_class": 6, "image_size": 32, "rig": "random2"}
    return ToyShapes(classes=["chair"], photo_like=PhotoLike(**settings), **sizes)


def shot(count, **settings):
    data = toys(**settings)
    return data.photo_like.shot(data.shapes("train")[0], data.spec, 0, count, False)


def test_training_photos_follow_from_the_seed_and_the_epoch():
    data, needs = toys(), Needs(views=1)
    data.prepare(needs)
    dataset = data.train_dataloader().dataset
    first, again, later = (dataset[Request([0, 1], needs, (0, n))]["views"] for n in (0, 0, 1))
    assert first.shape == (2, 1, 4, 64, 64)
    assert torch.equal(first, again) and not torch.equal(first, later)


def test_other_settings_do_not_get_the_cached_photos():
    photos, silhouettes = (
        toys(silhouettes=share).fetch("test", [0], Needs())["views"] for share in (0, 1)
    )
    assert len(silhouettes.unique()) == 2 and len(photos.unique()) > 50


def test_cameras_span_the_elevations_and_favour_the_front():
    rig = shot(500, elevations=(-10, 20, 60), front=90).rig
    elevations, azimuths = np.array([(each.elevation, each.azimuth) for each in rig]).T
    assert -10 <= elevations.min() < 0 and 50 < elevations.max() <= 60
    assert 0.7 < (np.sin(np.radians(azimuths)) > 0).mean() < 0.9
    assert np.ptp([each.field_of_view for each in rig]) > 40


def test_rough_masks_lose_and_gain_but_are_never_empty():
    clean, rough = (shot(1, silhouettes=0, rooms=0, rough_masks=share) for share in (0, 1))
    true = clean.views(64)[0, 3] > 0
    masks = np.stack([rough.views(64)[0, 3] > 0 for _ in range(60)])
    lost, gained = ((each.sum((1, 2)) / true.sum()) for each in (true & ~masks, masks & ~true))
    assert lost.max() > 0.4 and gained.max() > 0.05 and masks.any((1, 2)).all()
    assert np.median(lost) < 0.4


def test_a_room_fills_a_box_that_mostly_holds_the_whole_shape():
    true = shot(1, silhouettes=1).views(64)[0, 3] > 0
    roomy = shot(1, silhouettes=0, rooms=1)
    frames = np.stack([roomy.views(64)[0, 3] > 0 for _ in range(40)])
    assert (frames == frames.any(1)[:, None] & frames.any(2)[:, :, None]).all()
    shown = (frames & true).sum((1, 2)) / true.sum()
    assert 0.3 < np.mean(shown == 1) < 0.8 and shown.min() > 0.2


def test_a_grids_steps_are_smoothed_and_a_thin_bar_stays():
    x, y, _ = np.indices((16, 16, 16))
    scene = relaxed_scene(x + y < 16, 0)
    points = (scene.vertices - scene.from_grid[:3, 3]) / scene.from_grid[0, 0] * 8
    slope = points[(abs(points) < 5).all(1)]
    assert len(slope) and np.ptp(slope[:, 0] + slope[:, 1]) < 0.1

    bar = np.zeros((16, 16, 16), bool)
    bar[8, :, 8] = True
    sides = np.ptp(relaxed_scene(bar, 0.35).vertices, axis=0)
    assert 0.1 < 16 * sides[0] / sides[1] < 0.5


@pytest.mark.parametrize("settings", [{"elevations": (60, 20, 0)}, {"silhouettes": 30}])
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=f"photo_like.{next(iter(settings))}"):
        PhotoLike(**settings)
