import numpy as np
import pillow_heif
import pytest
from drawn import SIDE, chair, clutter, on, wide
from finders import MiddleFinder
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from shapelight.pictures.files import PICTURE_SUFFIXES
from shapelight.pictures.finding import read_object
from shapelight.support.errors import InputError
from shapelight.support.outputs import expand_inputs

LARGE = ImageEnhance.Brightness(chair()).enhance(0.5).resize((2 * SIDE, 2 * SIDE))
WHITE = on("white", LARGE)


def no_finder(*arguments):
    pytest.fail("alpha or the background should have settled it")


def taken(path, **options):
    return read_object(path, **{"finder": no_finder} | options).view(64, True)[3] > 127


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def with_alpha(picture, paint):
    alpha = Image.new("L", picture.size)
    paint(ImageDraw.Draw(alpha), (0, 0, picture.width - 1, picture.height - 1))
    clear = Image.new("RGBA", picture.size)
    clear.paste(picture, mask=alpha)
    return clear


def over(background):
    return Image.alpha_composite(background.convert("RGBA"), LARGE).convert("RGB")


def backdrop(levels):
    y, x = np.mgrid[-1 : 1 : 2j * SIDE, -1 : 1 : 2j * SIDE]
    return Image.fromarray((levels(x, y)[..., None] * [0.7, 0.85, 1]).astype(np.uint8))


FORMS = {
    "nearly_opaque.png": Image.merge("RGBA", [*WHITE.split(), Image.new("L", WHITE.size, 250)]),
    "rounded.png": with_alpha(WHITE, lambda pen, box: pen.rounded_rectangle(box, 30, 255)),
    "round.png": with_alpha(WHITE, lambda pen, box: pen.ellipse(box, 255)),
    "clear_margin.png": ImageOps.expand(WHITE.convert("RGBA"), (0, 40)),
    "letterbox.png": ImageOps.expand(WHITE, (0, 45)),
    "letterbox.jpg": ImageOps.expand(WHITE, (0, 45)),
    "pillarbox.jpg": ImageOps.expand(WHITE, (93, 0), (40, 40, 90)).resize((400, 225)),
    "thin_frame.png": ImageOps.expand(WHITE, 4),
    "one_bar.png": ImageOps.expand(WHITE, (0, 0, 0, 30)),
    "gradient.png": over(backdrop(lambda x, y: 200 - 45 * y)),
    "slanted.jpg": over(backdrop(lambda x, y: 200 + 25 * x - 25 * y)),
    "vignette.png": over(backdrop(lambda x, y: 250 - 35 * (x * x + y * y))),
    "web.jfif": WHITE,
    "phone.avif": WHITE,
    "iphone.HEIC": WHITE,
}


@pytest.mark.parametrize("name", FORMS)
def test_a_picture_as_it_is_really_saved_gives_its_twins_object(save, tmp_path, name):
    pillow_heif.register_heif_opener()
    path = save(FORMS[name], name, quality=92)
    assert expand_inputs([tmp_path], PICTURE_SUFFIXES) == [path]
    assert iou(taken(path), taken(save(LARGE))) > 0.9


@pytest.mark.parametrize("background", [(0, 0, 0, 0), "black", "white"])
@pytest.mark.parametrize("box", [(3, 3, 117, 117), (0, 30, 120, 90), (20, 10, 100, 110)])
def test_a_box_seen_from_the_front_is_no_frame(save, background, box):
    picture = Image.new("RGBA", (SIDE, SIDE), background)
    picture.paste("grey", box)
    picture.paste("darkred", (55, 58, 65, 62))
    assert read_object(save(picture)).box == box


def solid(picture=LARGE):
    return np.asarray(picture.getchannel("A")) > 127


def in_parts(*labels):
    bands = np.array(labels, np.uint8)[np.arange(2 * SIDE) * len(labels) // (2 * SIDE)]
    return Image.fromarray(solid() * bands[:, None])


def coloured(labels, colours):
    labels.putpalette(np.array(colours, np.uint8).tobytes())
    return labels


MASKS = {
    "inverted.png": Image.fromarray(~solid()),
    "inverted.jpg": Image.fromarray(~solid()).convert("L"),
    "white.jpg": Image.fromarray(solid()).convert("L"),
    "soft.png": LARGE.getchannel("A").filter(ImageFilter.GaussianBlur(1)),
    "inverted_ones.png": Image.fromarray(np.uint8(~solid())),
    "labels.png": in_parts(1, 2, 7),
    "far_labels.png": in_parts(1, 255),
    "palette.png": coloured(in_parts(1, 2), [(0, 0, 0), (0, 0, 128), (128, 128, 0)]),
    "labels_on_white.png": coloured(in_parts(1, 2), [(255,) * 3, (0, 0, 128), (250, 200, 0)]),
    "plotted.png": coloured(in_parts(1), [(68, 1, 84), (253, 231, 37)]),
    "rounded.png": with_alpha(
        Image.fromarray(~solid()).convert("RGB"), lambda pen, box: pen.rectangle(box, 254)
    ),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_of_any_polarity_or_labels_mark_one_object(save, name):
    photo = save(over(clutter(LARGE.size)), "photo.png")
    found = read_object(photo, save(MASKS[name], name), box=(0, 0, 9, 9), finder=no_finder)
    assert iou(solid(found.picture), solid()) > 0.97


def test_a_mask_that_is_cut_to_its_object_keeps_its_polarity(save):
    cabinet = Image.new("L", (80, 120))
    ImageDraw.Draw(cabinet).polygon([(-4, 0), (79, -3), (84, 100), (70, 122), (2, 121)], 255)
    tight = LARGE.getchannel("A").crop(LARGE.getbbox())
    for mask, stored in [(cabinet, cabinet), (tight, tight), (tight, ImageOps.invert(tight))]:
        found = read_object(save(clutter(mask.size)), save(stored, "mask.png"))
        assert iou(solid(found.picture), np.asarray(mask) > 127) > 0.99


def test_a_file_that_is_its_own_mask_is_a_white_silhouette(save):
    path = save(MASKS["inverted_ones.png"])
    assert np.array_equal(read_object(path, path).view(2 * SIDE, False)[0], 255 * solid())


def shadowed():
    shadow = Image.new("L", LARGE.size, 255)
    ImageDraw.Draw(shadow).ellipse((30, 150, 215, 215), 140)
    return over(shadow.filter(ImageFilter.GaussianBlur(9)))


@pytest.mark.parametrize(
    "picture",
    [clutter((240, 240)), shadowed(), ImageOps.expand(clutter((200, 200)), 20, "white")],
    ids=["cluttered", "shadowed", "mounted"],
)
def test_a_doubt_goes_to_the_finder(save, picture):
    assert read_object(save(picture), finder=MiddleFinder()).box == (80, 80, 160, 160)


def test_the_finder_sees_no_bars(save):
    finder, path = MiddleFinder(), save(ImageOps.expand(clutter((90, 94)), (0, 50)))
    assert read_object(path, finder=finder).box == (30, 82, 60, 112)
    assert finder.seen.size == (90, 90)


def test_a_box_and_a_point_are_in_pixels_of_the_whole_photo(save):
    finder, path = MiddleFinder(), save(wide(chair()).resize((2500, 1000)), "large.bmp")
    found = read_object(path, box=(1900, 100, 2100, 300), point=(2000, 200), finder=finder)
    assert found.picture.size == (1250, 500) and finder.seen.width < 150
    assert np.allclose(finder.point, 0.5)
    left, top, right, bottom = found.box
    assert 950 <= left < right <= 1050 and 50 <= top < bottom <= 150


@pytest.mark.parametrize(
    "prompts",
    [
        {"box": (0.1, 0.1, 0.9, 0.9)},
        {"box": (90, 10, 20, 50)},
        {"box": (200, 10, 300, 50)},
        {"box": (1, 2, 3)},
        {"point": (130, 5)},
        {"point": (0.5, 0.5)},
        {"point": (float("nan"), 5)},
        {"box": (10, 10, 50, 50), "point": (60, 20)},
    ],
)
def test_a_box_or_point_beside_the_picture_is_refused(save, prompts):
    with pytest.raises(InputError, match=r"picture\.png: the (box|point) .*Give"):
        read_object(save(clutter()), finder=no_finder, **prompts)
