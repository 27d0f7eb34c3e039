import numpy as np
import pytest
import torch
from drawn import clutter
from finders import write_finder

from shapelight.models import object_finder
from shapelight.models.object_finder import (
    PATCHES,
    POINTS_ON,
    consensus,
    find_mask,
    prompts,
    rough_map,
)
from shapelight.support.errors import InputError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(object_finder.FOLDER_VARIABLE, str(tmp_path))
    object_finder.load_finder.cache_clear()
    yield tmp_path
    object_finder.load_finder.cache_clear()


def a_cross():
    """Its arms reach the border, further from the centre than much of the background lies."""
    cross = torch.zeros(PATCHES, PATCHES, dtype=torch.bool)
    cross[7:15, :19] = cross[2:, 7:15] = True
    return cross


def test_the_rough_map_follows_likeness_and_not_distance():
    generator = torch.Generator().manual_seed(0)
    looks, kinds = torch.randn(3, 64, generator=generator), torch.arange(PATCHES**2) // 242
    kinds[a_cross().flatten()] = 2
    features = looks[kinds] + 0.3 * torch.randn(PATCHES**2, 64, generator=generator)
    assert torch.equal(rough_map(features) > 0.5, a_cross())


def test_prompts_are_columns_and_rows_on_and_off_the_object():
    boxes, points = prompts(a_cross().float())
    assert torch.allclose(boxes * PATCHES, torch.tensor([0.0, 2, 19, 22]), atol=1e-4)
    columns, rows = (points * PATCHES).long().unbind(2)
    on = a_cross()[rows, columns]
    assert on[:, :POINTS_ON].all() and not on[:, POINTS_ON:].any()


def test_a_sure_mask_of_the_background_is_passed_over():
    right = 8 * a_cross().float() - 4
    masks = torch.stack([-9 * right, right, right.roll(1, 0), right, -9 * right])
    found = consensus(masks, torch.tensor([1, 0.6, 0.6, 0.6, 1]), a_cross().float())
    assert torch.equal(found > 0, a_cross())


def test_models_in_a_users_folder_give_the_same_mask_each_time(folder):
    write_finder(folder)
    picture = clutter((90, 50))
    for given in ({}, {"box": (0.1, 0.2, 0.8, 0.9)}, {"point": (0.3, 0.4)}):
        first, second = (find_mask(picture, **given) for _ in range(2))
        assert first.size == picture.size and first == second
    assert set(np.unique(find_mask(picture))) == {0, 255}


def test_missing_models_are_named_with_the_remedies(folder):
    with pytest.raises(InputError, match=r"(?s)is not a folder.*--mask.*SHAPELIGHT_FINDER"):
        find_mask(clutter())
