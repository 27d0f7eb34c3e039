import pytest
import timm
import torch
from safetensors.torch import save_file

from shapelight.models import Backbone
from shapelight.support.errors import InputError


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_a_local_file_of_colour_weights_serves_grey_images_of_another_size(name, tmp_path):
    source = timm.create_model(name)
    save_file(source.state_dict(), tmp_path / "weights.safetensors")
    backbone = Backbone(name, 1, 32)
    backbone.load_pretrained(tmp_path / "weights.safetensors")
    first = f"{source.pretrained_cfg['first_conv']}.weight"
    expected = source.state_dict()[first].sum(1, keepdim=True)
    torch.testing.assert_close(backbone.net.state_dict()[first], expected)


def test_alexnet_takes_torchvisions_weights(tmp_path):
    from torchvision.models import alexnet

    source = alexnet().state_dict()
    save_file(source, tmp_path / "alexnet.safetensors")
    backbone = Backbone("alexnet", 1, 64)
    backbone.load_pretrained(tmp_path / "alexnet.safetensors")
    assert torch.equal(backbone.net.classifier[4].weight, source["classifier.4.weight"])


@pytest.mark.parametrize("content", [None, b"", b"not weights"])
def test_weights_that_cannot_be_had_name_the_ways_out(content, tmp_path):
    file = None if content is None else tmp_path / "weights.pth"
    if file:
        file.write_bytes(content)
    with pytest.raises(InputError, match=r"(?s)local file.*another backbone.*pretrained false"):
        Backbone("test_resnet", 3, 32).load_pretrained(file)


@pytest.mark.parametrize("name", ["resnet188", "resnet18.a1_in2k", "hf-hub:someone/resnet18"])
def test_only_built_in_architectures_are_built(name):
    with pytest.raises(InputError, match="Unknown backbone"):
        Backbone(name, 3, 32)


def test_se_resnet_computes_what_timms_own_does():
    backbone, plain = (
        Backbone("legacy_seresnet18", 3, 32).eval(),
        timm.create_model("legacy_seresnet18", num_classes=0),
    )
    plain.eval().load_state_dict(backbone.net.state_dict())
    images = torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(backbone.net(images), plain(images), atol=1e-4, rtol=1e-4)


def test_feature_maps_are_timms_and_the_later_layers_can_go(tmp_path):
    source = timm.create_model("test_resnet").eval()
    save_file(source.state_dict(), tmp_path / "weights.safetensors")
    backbone = Backbone("test_resnet", 3, 32)
    backbone.drop_layers_after(-2)
    backbone.load_pretrained(tmp_path / "weights.safetensors")
    images = torch.rand(2, 3, 32, 32)
    _, maps = source.forward_intermediates((images - backbone.mean) / backbone.std)
    torch.testing.assert_close(backbone.eval().features(images, -2), maps[:-1])
    assert not any("layer4" in name for name in backbone.state_dict())
    with pytest.raises(InputError, match="no feature map 9"):
        backbone.features(images, 9)
