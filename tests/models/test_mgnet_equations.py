"""Equations 3 to 7 of the 3DMGNet paper. Eq. 8 is with the stages, eq. 9 with the metrics."""

import math

import pytest
import torch
from torch.nn import functional

from shapelight.models import (
    Contours,
    VoxelDecoder,
    VoxelEncoder,
    code_loss,
    contour_loss,
    overlap_loss,
    reconstruction_loss,
)
from shapelight.models.voxel_decoder import LastDeconvolution
from shapelight.models.voxel_encoder import ResidualUnit, SqueezeExcitation


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def naive_contours(grids):
    """Turns each grid about y, tilts it, resamples it, and sums along z."""
    size = grids.shape[1]
    steps = (2 * torch.arange(size, dtype=grids.dtype) + 1) / size - 1
    points = torch.stack(torch.meshgrid(steps, steps, steps, indexing="ij"), dim=-1)
    views = []
    for elevation, rotation in (0, 45), (0, 90), (0, 135), (90, 90):
        ce, se = math.cos(math.radians(elevation)), math.sin(math.radians(elevation))
        cr, sr = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
        turn = torch.tensor([[cr, 0, sr], [0, 1, 0], [-sr, 0, cr]], dtype=grids.dtype)
        tilt = torch.tensor([[1, 0, 0], [0, ce, se], [0, -se, ce]], dtype=grids.dtype)
        sources = (points @ (turn @ tilt).T).flip(-1).expand(len(grids), -1, -1, -1, -1)
        turned = functional.grid_sample(grids[:, None], sources, align_corners=False)[:, 0]
        views.append((1 - torch.exp(-turned.sum(3))).transpose(1, 2).flip(1))
    return torch.stack(views, dim=1)


def test_eq3_adds_two_convolutions_to_the_input():
    unit, features = ResidualUnit(4).eval(), torch.randn(2, 4, 4, 4, 4)
    first, norm1, _, second, norm2, attention = unit.residual
    hidden = norm1(functional.conv3d(features, first.weight, padding=1)).relu()
    residual = attention(norm2(functional.conv3d(hidden, second.weight, padding=1)))
    torch.testing.assert_close(unit(features), features + residual)


def test_eq4_squeezes_by_the_maximum():
    attention, features = SqueezeExcitation(6), torch.randn(2, 6, 3, 3, 3)
    output = attention(features)
    for sample, scaled in zip(features, output, strict=True):
        maxima = torch.tensor([channel.max() for channel in sample])
        gates = attention.fc2(attention.fc1(maxima).relu()).sigmoid()
        for channel, gate, result in zip(sample, gates, scaled, strict=True):
            torch.testing.assert_close(result, channel * gate)


def test_eq5_sums_over_voxels_and_averages_over_shapes():
    probabilities = torch.tensor([[0.5, 0.25], [0.8, 0.1]]).view(2, 2, 1, 1)
    grids = torch.tensor([[1, 0], [1, 1]]).view(2, 2, 1, 1)
    expected = -(math.log(0.5 * 0.75) + math.log(0.8 * 0.1)) / 2
    assert reconstruction_loss(probabilities.logit(), grids).item() == pytest.approx(expected)


def test_eq6_is_the_mean_euclidean_distance():
    codes = torch.tensor([[3.0, 4.0], [5.0, 12.0]])
    assert code_loss(codes, torch.zeros(2, 2)).item() == pytest.approx(9)


def test_eq7_worked_out_for_one_voxel():
    grid = torch.zeros(1, 3, 3, 3)
    grid[0, 1, 1, 1] = 1
    # Square on, one ray meets it. At 45 degrees the middle ray also samples it twice with weight
    # a^2, and the rays beside that one once each.
    near = (1 - math.sqrt(0.5)) ** 2
    oblique = (1 - math.exp(-1 - 2 * near)) ** 2 + 2 * (1 - math.exp(-near)) ** 2
    expected = math.sqrt(2 * (1 - math.exp(-1)) ** 2 + 2 * oblique)
    contours = Contours(3)
    assert contour_loss(contours(grid), contours(0 * grid)).item() == pytest.approx(expected)


@pytest.mark.parametrize("size", [5, 8, 32])
def test_contours_equal_resampling_each_view(size):
    grids = torch.rand(2, size, size, size) * (torch.rand(2, size, size, size) < 0.1)
    torch.testing.assert_close(Contours(size)(grids), naive_contours(grids), atol=1e-5, rtol=0)


def test_contour_loss_passes_gradcheck():
    contours = Contours(4).double()
    grids, truth = torch.rand(2, 2, 4, 4, 4, dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda each: contour_loss(contours(each), contours(truth)), grids.requires_grad_()
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_distances_have_a_finite_gradient_at_zero(dtype):
    contours, grids = Contours(8), torch.rand(2, 8, 8, 8).to(dtype).requires_grad_()
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        projected = contours(grids)
        loss = contour_loss(projected, projected.detach()) + code_loss(grids, grids.detach())
    loss.backward()
    assert loss == 0
    assert (grids.grad == 0).all()
    assert torch.equal(projected, contours(grids.float()))


def test_last_deconvolution_equals_pytorchs():
    layer, features = LastDeconvolution(3), torch.randn(2, 3, 4, 4, 4)
    expected = functional.conv_transpose3d(features, layer.weight, layer.bias, 2, 1)
    torch.testing.assert_close(layer(features), expected)


@pytest.mark.parametrize("resolution", [32, 64])
def test_bf16_gradients_point_where_float32_ones_do(resolution):
    autoencoder = torch.nn.Sequential(VoxelEncoder(resolution, 8), VoxelDecoder(resolution, 8))
    grids = (torch.rand(3, *[resolution] * 3) < 0.2).float()
    gradients = []
    for mixed in (False, True, True):
        autoencoder.zero_grad()
        with torch.autocast("cpu", enabled=mixed):
            loss = reconstruction_loss(autoencoder(grids), grids)
        loss.backward()
        gradients.append([each.grad for each in autoencoder.parameters() if each.ndim == 5])
    for exact, *rough in zip(*gradients, strict=True):
        for each in rough:
            assert (each - exact).norm() < exact.norm()


def test_overlap_loss_is_one_minus_the_mean_soft_iou():
    probabilities = torch.tensor([[0.5, 0.5], [1.0, 0.0]]).view(2, 2, 1, 1)
    grids = torch.tensor([[1.0, 0.0], [1.0, 0.0]]).view(2, 2, 1, 1)
    assert overlap_loss(probabilities, grids).item() == pytest.approx((1 - 0.5 / 1.5) / 2)
