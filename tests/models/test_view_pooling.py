from functools import partial

import pytest
import torch

from shapelight.models import LMPF, Backbone, MaxPooling, MeanPooling
from shapelight.support.errors import InputError


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("shape", [(2, 1, 5), (3, 12, 4, 3, 3), (2, 5, 7, 4)])
def test_lmpf_spans_max_and_mean_pooling(shape):
    features = torch.randn(shape)
    assert torch.equal(LMPF()(features), MaxPooling()(features))
    assert torch.equal(LMPF()(features), features.max(1).values)
    assert torch.equal(LMPF(0, 1)(features), MeanPooling()(features))
    torch.testing.assert_close(LMPF(0, 1)(features), features.sum(1) / shape[1])


def test_lmpf_gradients_worked_out():
    layer = LMPF(0.5, 2)
    features = torch.tensor([[[1.0, 6.0], [3.0, 2.0]]], requires_grad=True)
    (layer(features) * torch.tensor([1.0, 10.0])).sum().backward()
    assert layer.weights.grad.tolist() == [3 + 60, 2 + 40]
    assert features.grad.tolist() == [[[1, 15], [1.5, 10]]]


def test_small_steps_of_the_weights_survive_bf16():
    with torch.autocast("cpu"):
        pooled = LMPF(1.001, 0)(torch.ones(1, 2, 1, dtype=torch.bfloat16))
    assert pooled.item() == pytest.approx(1.001)


@pytest.mark.parametrize(
    ("name", "size"),
    [("test_resnet", 32), ("test_vit", 32), ("test_convnext", 32), ("alexnet", 64)],
)
def test_pooling_after_any_stage_ignores_the_order_and_repeats_of_views(name, size):
    images = torch.rand(2, 3, 1, size, size)
    stages = Backbone(name, 1, size).stages
    for stage in stages[-1:] if name == "alexnet" else stages:
        backbone = Backbone(name, 1, size).eval()
        with torch.no_grad():
            alone = backbone(images[:, 0])
            encoder = partial(backbone.pooled, pooling=LMPF(0.7, 0.3), stage=stage)
            descriptors = encoder(images)
            assert descriptors.shape == (2, backbone.width)
            assert not torch.equal(descriptors, alone)
            torch.testing.assert_close(encoder(images[:, [2, 0, 1]]), descriptors)
            torch.testing.assert_close(encoder(images[1:]), descriptors[1:])
            torch.testing.assert_close(encoder(images[:, [0] * 5]), alone)


def test_the_papers_network_pools_512_by_6_by_6():
    pooling, seen = LMPF(), []
    pooling.register_forward_hook(lambda _, inputs, output: seen.append((*inputs, output)))
    encoder = partial(Backbone("lmpf_cnn", 1, 224).pooled, pooling=pooling, stage="conv5")
    with torch.no_grad():
        assert encoder(torch.rand(1, 2, 1, 224, 224)).shape == (1, 4096)
    assert [tuple(each.shape) for each in seen[0]] == [(1, 2, 512, 6, 6), (1, 512, 6, 6)]


def test_an_unknown_stage_lists_the_backbones_own():
    with pytest.raises(InputError, match="Did you mean 'layer4'"):
        Backbone("test_resnet", 1, 32).width_after("layer_4")
