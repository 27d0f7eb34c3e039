"""The head, the decoder and the mirror averaging of best/photos."""

import numpy as np
import pytest
import torch

from shapelight.models import Architecture, DataSpec, ShapeNetwork
from shapelight.models.attention_head import AttentionHead
from shapelight.models.components import Recipe
from shapelight.models.eigenshapes import COMPONENT_SCALE, Eigenshapes
from shapelight.models.image_encoder import Encoding
from shapelight.models.view_fusion import ViewFusion
from shapelight.models.view_pooling import POOLINGS


@pytest.mark.parametrize(("count", "spanned"), [(30, 5), (3, 2), (1, 0)])
def test_eigenshapes_start_from_the_mean_and_the_principal_components(count, spanned):
    grids = torch.rand(count, 4, 4, 4, generator=torch.Generator().manual_seed(0)) < 0.4
    decoder = Eigenshapes(4, 5)
    decoder.start_from_grids(grids.byte())
    rows = grids.flatten(1).double().numpy()
    components = np.linalg.svd(rows - rows.mean(0))[2][:spanned]
    cosines = components @ decoder.weight.detach().numpy()[:, :spanned] / COMPONENT_SCALE
    assert abs(cosines) == pytest.approx(np.eye(spanned), abs=1e-4)
    mean = decoder(torch.zeros(1, 5)).sigmoid()[0]
    torch.testing.assert_close(mean, grids.float().mean(0), atol=0.004, rtol=0)
    assert decoder.weight.isfinite().all()


def test_attention_starts_at_the_centre_and_is_random_in_training_only():
    torch.manual_seed(0)
    maps = torch.randn(2, 12, 9, 9, requires_grad=True)
    head = AttentionHead([maps], 7)
    assert not head([maps]).code.equal(head([maps]).code)
    code = head.eval()([maps]).code
    torch.testing.assert_close(code, head([100 * maps]).code)
    code.square().sum().backward()
    weights = maps.grad.abs().mean((0, 1))
    assert weights[4, 4] > 5 * weights[0, 0]


@pytest.mark.parametrize("pooling", POOLINGS)
def test_fusing_copies_keeps_a_code_that_is_not_standardised(pooling):
    code = 0.2 * torch.randn(1, 16) + 1
    fusion = ViewFusion(Recipe.of(pooling, "fusion", POOLINGS), 16, 1)
    torch.testing.assert_close(fusion(Encoding(code.repeat(3, 1)), 3).code, code, atol=1e-3, rtol=0)


@pytest.mark.parametrize("axis", ["x", "z", None])
def test_mirror_averaging_follows_the_axis_that_training_mirrored(axis):
    torch.manual_seed(0)
    parts = Architecture("test_resnet", decoder="eigenshapes", code_size=4, mirror_averaging=True)
    network = ShapeNetwork(
        parts, DataSpec([], "", "y", 32, False, 32, None, 32, mirror=axis)
    ).eval()
    images = torch.rand(2, 1, 1, 32, 32)
    with torch.no_grad():
        plain, mirrored = (
            network(each, "grid_logits")["grid_logits"] for each in (images, images.flip(-1))
        )
        expected = (plain + mirrored.flip({"x": 1, "z": 3}[axis])) / 2 if axis else plain
        torch.testing.assert_close(network(images)["probabilities"], expected.sigmoid())
