import pytest

from shapelight.pictures.masks import pair_masks
from shapelight.support.errors import InputError


@pytest.fixture
def files(tmp_path):
    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).touch()
        return [tmp_path / name for name in names]

    return make


@pytest.mark.parametrize(
    ("photo", "mask", "folder"),
    [
        ("a.jpg", "a_mask.png", "."),
        ("a_rgb.jpg", "a_mask.png", "."),
        ("a.jpg", "mask-a.png", "."),
        ("a.jpg", "cut/a.png", "cut"),
        ("images/a.jpg", "masks/a.png", "."),
    ],
)
def test_masks_among_the_inputs_are_matched_by_stem(files, tmp_path, photo, mask, folder):
    photo, mask, other = files(photo, mask, "ab.jpg")
    assert pair_masks([photo, mask, other], tmp_path / folder) == {photo: mask, other: None}


def test_a_folder_of_masks_keeps_its_photos_beside_inputs_from_elsewhere(files, tmp_path):
    photo, mask, other = files("in/a.jpg", "in/a_mask.png", "b.png")
    assert pair_masks([photo, mask, other], tmp_path / "in") == {photo: mask, other: None}


def test_masks_that_were_not_asked_for_are_left_out_aloud(files, capsys):
    photo, mask = files("a.jpg", "a_mask.png")
    assert pair_masks([photo, mask], None) == {photo: None}
    assert "a_mask.png" in capsys.readouterr().err
    assert pair_masks([mask], None) == {mask: None}


def test_one_stem_in_two_folders_takes_the_mask_in_the_folder_of_its_name(files, tmp_path):
    a, b, a_mask, b_mask = files("a/1.jpg", "b/1.jpg", "a/1_mask.png", "b/1_mask.png")
    assert pair_masks([a, b], tmp_path) == {a: a_mask, b: b_mask}


def test_doubtful_masks_are_refused(files, tmp_path):
    a, b, mask, _ = files("in/a.jpg", "in/a.png", "cut/a.png", "cut/a.bmp")
    with pytest.raises(InputError, match="one mask for 2 pictures"):
        pair_masks([a, b], mask)
    with pytest.raises(InputError, match="cannot be told from its photos"):
        pair_masks([a, b], tmp_path / "in")
    with pytest.raises(InputError, match="may be its mask"):
        pair_masks([a], tmp_path / "cut")
    with pytest.raises(InputError, match="does not exist"):
        pair_masks([a], tmp_path / "absent")
