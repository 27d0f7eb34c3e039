from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from shapelight.datamodules import Augmentation, DataSpec
from shapelight.models.batch import DRAWS_PER_VIEW
from shapelight.models.preprocess import preprocess, to_images

GREY = DataSpec(["a"], "ring1", "y", 48, colour=False, image_size=16, crop=None, resolution=4)
COLOUR = replace(GREY, colour=True)
NONE = Augmentation(crop=0, background=0, colour=0)


def batch(channels, count=16):
    """Random objects of 14 x 10 pixels, each in another place."""
    generator = torch.Generator().manual_seed(0)
    views = torch.zeros(count, 2, channels, 48, 48, dtype=torch.uint8)
    for at, shape in enumerate(views):
        patch = shape[..., at : at + 14, 2 * at : 2 * at + 10]
        patch[:] = torch.randint(128, 256, patch.shape, generator=generator)
    return {
        "views": views,
        "voxels": torch.randint(2, (count, 4, 4, 4), generator=generator, dtype=torch.uint8),
        "draws": torch.rand(count, 2, DRAWS_PER_VIEW, generator=generator),
    }


def naive_blend(view):
    scaled = view / 255
    if len(view) == 1:
        return torch.where(view > 0, 0.25 + 0.75 * scaled, 0)
    return scaled[:3] * scaled[3] + 240 / 255 * (1 - scaled[3])


@pytest.mark.parametrize(("spec", "channels"), [(GREY, 1), (COLOUR, 4)])
def test_objects_are_framed_and_blended_wherever_they_lie(spec, channels):
    views = batch(channels)["views"]
    for at, (view, image) in enumerate(zip(views[:, 0], to_images(views, spec)[:, 0], strict=True)):
        framed = functional.pad(view[:, at : at + 14, 2 * at : 2 * at + 10], (3, 3, 1, 1))
        torch.testing.assert_close(image, naive_blend(framed), atol=1e-4, rtol=0)


def test_a_fixed_crop_is_the_centre():
    views = batch(4)["views"]
    image = to_images(views, replace(COLOUR, crop=1 / 3))[10, 0]
    torch.testing.assert_close(image, naive_blend(views[10, 0, :, 16:32, 16:32]), atol=1e-4, rtol=0)


def test_an_empty_view_is_background():
    assert (to_images(torch.zeros(1, 1, 1, 8, 8, dtype=torch.uint8), GREY) == 0).all()


@pytest.mark.parametrize(("axis", "dimension"), [("x", 0), ("z", 2)])
def test_a_mirrored_image_comes_with_a_mirrored_grid(axis, dimension):
    given = batch(4)
    plain = to_images(given["views"], COLOUR)
    changed = preprocess(given, COLOUR, replace(NONE, mirror=axis))
    mirrored = []
    for at, grid in enumerate(given["voxels"]):
        mirrored.append(not torch.equal(changed["voxels"][at], grid))
        expected = (plain[at].flip(-1), grid.flip(dimension)) if mirrored[-1] else (plain[at], grid)
        torch.testing.assert_close(changed["images"][at], expected[0], atol=1e-4, rtol=0)
        assert torch.equal(changed["voxels"][at], expected[1])
    assert 0 < sum(mirrored) < len(mirrored)


@pytest.mark.parametrize(("spec", "channels"), [(GREY, 1), (COLOUR, 4)])
@pytest.mark.parametrize("change", ["crop", "background", "colour", "roll"])
def test_each_change_follows_from_the_dice_alone(spec, channels, change):
    given, augment = batch(channels), replace(NONE, **{change: 0.5})
    plain = to_images(given["views"], spec)
    images = preprocess(given, spec, augment)["images"]
    assert (images - plain).abs().max() > 0.01
    assert -1e-6 <= images.min() <= images.max() <= 1 + 1e-6
    alone = preprocess({key: value[3:4] for key, value in given.items()}, spec, augment)
    torch.testing.assert_close(alone["images"], images[3:4])
    if change == "colour":
        torch.testing.assert_close(images[..., 0, 0], plain[..., 0, 0], atol=1e-4, rtol=0)
    del given["draws"]
    assert torch.equal(preprocess(given, spec, augment)["images"], plain)
