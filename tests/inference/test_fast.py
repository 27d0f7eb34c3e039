import pytest
import timm
import torch
from torch import nn

from shapelight.inference import fast, lightening
from shapelight.support.errors import InputError

CPU = torch.device("cpu")


def with_statistics(network):
    torch.manual_seed(0)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            for values in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                values.data.uniform_(0.5, 1.5)
    return network.eval()


def norms(network):
    return sum(isinstance(each, nn.BatchNorm2d | nn.BatchNorm3d) for each in network.modules())


class Branching(nn.Module):
    """Its convolution feeds more than the BatchNorm, and its last layer leaves autocast."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.last = nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4), nn.Linear(4, 4)

    def forward(self, images):
        maps = self.conv(images)
        with torch.autocast("cpu", enabled=False):
            return self.last((self.norm(maps) + maps).float().mean((2, 3)))


@pytest.mark.parametrize(("half", "tolerance"), [(False, 1e-4), (True, 0.03)])
@pytest.mark.parametrize(
    ("make", "shape", "left"),
    [
        (lambda: timm.create_model("test_resnet"), (2, 3, 32, 32), 0),
        (lambda: timm.create_model("test_efficientnet"), (2, 3, 32, 32), 0),
        (lambda: nn.Sequential(nn.ConvTranspose3d(3, 5, 2), nn.BatchNorm3d(5)), (2, 3, 4, 4, 4), 0),
        (Branching, (2, 3, 8, 8), 1),
    ],
)
def test_a_lightened_copy_gives_the_same_outputs(make, shape, left, half, tolerance, monkeypatch):
    monkeypatch.setattr(lightening, "has_bfloat16", lambda device: half)
    network = with_statistics(make())
    example, other = torch.rand(2, *shape)
    expected = network(other)
    light = lightening.lightened(network, lambda copy: copy(example))
    with lightening.half_precision(CPU):
        assert (light(other) - expected).norm() < tolerance * expected.norm()
    assert norms(light) == left
    assert torch.equal(network(other), expected)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [(1, 1), (2, 2), (1, 3)])
def test_a_convolution_on_few_pixels_becomes_a_matrix(size, stride, monkeypatch):
    monkeypatch.setenv("SHAPELIGHT_FLOAT32", "1")
    network = with_statistics(nn.Sequential(nn.Conv2d(3, 5, 3, stride, 1), nn.BatchNorm2d(5)))
    example, other = torch.rand(2, 4, 3, *size)
    light = lightening.lightened(network, lambda copy: copy(example))
    assert not any(isinstance(layer, nn.Conv2d) for layer in light.modules())
    torch.testing.assert_close(light(other), network(other))


def test_half_precision_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("SHAPELIGHT_FLOAT32", "1")
    assert not lightening.has_bfloat16(CPU)


@pytest.mark.parametrize("threads", [1, 3])
def test_batches_keep_the_order_and_go_on_past_bad_items(threads):
    def prepare(number):
        if number % 7 < 3:
            raise InputError(str(number))
        return number

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    outcomes = list(fast.in_batches(range(100), prepare, lambda batch: [-n for n in batch], 3))
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert list(map(str, outcomes)) == [str(n if n % 7 < 3 else -n) for n in range(100)]
    assert after == threads
