import numpy as np
import pytest
import torch
from drawn import SIDE, chair, clutter, on, wide
from PIL import Image

from shapelight.models.batch import DataSpec
from shapelight.models.preprocess import to_images
from shapelight.pictures.finding import read_object
from shapelight.pictures.reading import read_view
from shapelight.support.errors import InputError

SLAT, GAP, CUSHION = (25, 50), (31, 50), (66, 65)


def read_photo(path, size, colour, mask=None, reframe=True, detail=1):
    return read_object(path, mask).view(size, colour, reframe, detail)


def turned_exif():
    exif = Image.Exif()
    exif[274] = 6
    return exif


def image_of(path, colour=True, **options):
    view = torch.from_numpy(read_photo(path, 96, colour, **options))
    spec = DataSpec([], "ring12", "y", 96, colour, 64, None, 32)
    return to_images(view[None, None], spec)


def distance(first, second):
    return (first - second).abs().mean().item()


def test_an_rgba_view_of_the_right_size_is_untouched(save):
    pixels = np.random.default_rng(0).integers(256, size=(20, 20, 4), dtype=np.uint8)
    view = read_view(save(Image.fromarray(pixels)), 20, colour=True)
    assert np.array_equal(view, pixels.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("background", "shade"), [((0, 0, 0, 0), 0), ((255,) * 4, 30), ((0, 0, 0, 255), 200)]
)
@pytest.mark.parametrize("box", [(10, 5, 30, 25), (0, 6, 40, 40)], ids=["inside", "overflowing"])
def test_a_grey_view_is_zero_on_the_background_alone(save, background, shade, box):
    picture = Image.new("RGBA", (40, 40), background)
    picture.paste((shade, shade, shade, 255), box)
    expected = Image.new("L", (40, 40))
    expected.paste(max(shade, 1), box)
    assert np.array_equal(read_view(save(picture), 40, colour=False)[0], expected)


def test_views_keep_their_framing_and_are_padded_to_a_square(save):
    picture = Image.new("RGBA", (80, 40))
    picture.paste("red", (0, 0, 40, 40))
    red, _, _, alpha = read_view(save(picture), 20, colour=True)
    assert Image.fromarray(alpha > 127).getbbox() == (0, 5, 10, 15)
    # Without premultiplying, the transparent black would darken the edge.
    assert red[alpha > 0].min() == 255


@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (2, 900)])
def test_any_aspect_fits(save, size):
    path = save(Image.new("RGBA", size, (9, 9, 9, 200)))
    assert read_view(path, 16, False).any() and read_photo(path, 16, False).any()


def test_a_view_may_be_empty_or_cluttered(save):
    assert not read_view(save(Image.new("RGB", (30, 30), "white")), 16, False).any()
    assert read_view(save(clutter()), 16, True)[3].min() == 255


@pytest.mark.parametrize("colour", [True, False])
def test_one_picture_in_many_forms_gives_one_image(save, colour):
    white = on("white", chair())
    specked = on("white", wide(chair()))
    specked.paste("black", (40, 150, 42, 152))
    grain = np.random.default_rng(0).normal(0, 3, (200, 500, 3))
    noisy = Image.fromarray((np.asarray(on((60, 150, 200), wide(chair()))) + grain).astype("uint8"))
    forms = [
        save(white, "white.jpg", quality=85),
        save(chair().resize((4 * SIDE, 4 * SIDE)), "large.png"),
        save(white.resize((4 * SIDE, 4 * SIDE)), "large.jpg"),
        save(wide(chair()), "wide.png"),
        save(specked, "specked.jpg", quality=85),
        save(noisy, "noisy.png"),
        save(white.rotate(90), "turned.jpg", exif=turned_exif(), quality=85),
        save(white.convert("CMYK"), "cmyk.jpg", quality=85),
        save(white.quantize(64), "palette.png"),
        save(chair().quantize(64), "clear-palette.png"),
    ]
    expected = image_of(save(chair()), colour)
    distances = {path.name: distance(image_of(path, colour), expected) for path in forms}
    assert max(distances.values()) < 0.02, distances
    assert distance(expected.flip(-1), expected) > 0.06


def test_gaps_are_background_and_light_parts_are_object(save):
    view = read_view(save(on("white", chair()), "chair.jpg", quality=85), SIDE, False)[0]
    assert view[SLAT] > 0 and view[GAP] == 0 and view[CUSHION] > 225


def test_sixteen_bits_are_scaled_and_not_clipped(save):
    grey = on("white", chair()).convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert torch.equal(image_of(save(deep, "deep.png")), image_of(save(grey)))


@pytest.mark.parametrize("colour", [True, False])
@pytest.mark.parametrize(("size", "reframe"), [(SIDE, True), (64, False)])
def test_a_data_sets_own_picture_is_read_as_in_training(save, colour, size, reframe):
    for path in (save(chair()), save(on("white", chair()), "white.jpg")):
        photo = read_photo(path, size, colour, reframe=reframe)
        assert np.array_equal(photo, read_view(path, size, colour))


def test_masks_of_any_kind_find_the_object_in_a_turned_photo(save):
    cut = wide(chair())
    photo = Image.alpha_composite(clutter(cut.size).convert("RGBA"), cut).convert("RGB")
    path = save(photo.rotate(90, expand=True), "photo.jpg", exif=turned_exif(), quality=95)
    mask = cut.getchannel("A")
    masks = [
        save(mask, "upright.png"),
        save(mask.rotate(90, expand=True), "as-stored.png"),
        save(mask.rotate(90, expand=True), "tagged.png", exif=turned_exif()),
        save(mask.point(lambda level: level > 127), "ones.png"),
        save(Image.fromarray((np.asarray(mask) > 127).astype(np.uint16)), "deep-ones.png"),
        save(mask.resize((1000, 400)), "larger.png"),
        save(cut, "alpha.png"),
    ]
    expected = image_of(save(chair()))
    distances = {mask.name: distance(image_of(path, mask=mask), expected) for mask in masks}
    assert max(distances.values()) < 0.02, distances


@pytest.mark.parametrize(
    ("photo", "mask", "message"),
    [
        (clutter(), None, "not plain.*mask"),
        (Image.new("RGB", (50, 50), "white"), None, "no object"),
        (Image.new("RGBA", (50, 50)), None, "no object"),
        (clutter(), Image.new("L", (SIDE, SIDE)), r"mask\.png marks no object"),
        (clutter(), Image.new("L", (SIDE, 60), 255), "120 x 60, but its photo is 120 x 120"),
    ],
)
def test_a_photo_without_a_clear_object_is_explained(save, photo, mask, message):
    with pytest.raises(InputError, match=message):
        read_photo(save(photo), 64, True, mask and save(mask, "mask.png"))


@pytest.mark.parametrize("name", ["cut.png", "cut.jpg", "cut.webp", "cut.bmp"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
def test_a_file_cut_short_is_named(save, name, share):
    path = save(clutter(), name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_view(path, 64, True)


def test_the_pixel_limit_is_stated(save):
    with pytest.raises(InputError, match="more than 80,000,000 pixels"):
        read_photo(save(Image.new("1", (9000, 9000))), 64, True)
