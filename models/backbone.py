"""Any image network as a function from images to feature vectors."""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import load_pretrained
from timm.models.senet import SEModule
from torch import Tensor, nn

from ..support.errors import InputError, unknown_choice
from .classic_cnns import CLASSIC_CNNS

# Below it, strided convolutions meet maps of one pixel, where bf16 gradients are wrong on a CPU.
SMALLEST_IMAGE = 32


def check_backbone(name: str) -> None:
    """Refuses all but built-in architectures, so that building one never needs the network."""
    architecture, _, tag = name.partition(".")
    if name not in CLASSIC_CNNS and not timm.is_model(architecture):
        raise unknown_choice("backbone", architecture, [*CLASSIC_CNNS, *timm.list_models()])
    if tag and name not in (tagged := timm.list_pretrained(f"{architecture}.*")):
        raise unknown_choice("backbone", name, [architecture, *tagged])


class _ChannelsLastSE(SEModule):
    """SE-ResNet's attention. timm's mean hands back gradients in the other memory layout, and
    adding those up takes an eighth of a step."""

    def forward(self, features: Tensor) -> Tensor:
        means = features.sum((2, 3), keepdim=True) / features[0, 0].numel()
        return features * self.sigmoid(self.fc2(self.relu(self.fc1(means))))


class Backbone(nn.Module):
    """Images [N, C, S, S] in [0, 1] to features [N, width], normalised as the weights expect.

    Args:
        name: A timm model, `lmpf_cnn` or `alexnet`. It starts at random until `load_pretrained`.
        channels: C, 1 or 3.
        image_size: S.
        feature_map: Ends a timm model at this one of its feature maps (-1 is the last), and gives
            all of that map in place of the pooled features.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, name: str, channels: int, image_size: int, feature_map: int | None = None
    ) -> None:
        super().__init__()
        check_backbone(name)
        if image_size < SMALLEST_IMAGE:
            raise InputError(f"data.image_size is {image_size}; use {SMALLEST_IMAGE} or more.")
        self.name, self.channels, self.image_size = name, channels, image_size
        self.feature_map = feature_map
        self.net = self._create()
        if feature_map is not None and name in CLASSIC_CNNS:
            raise InputError(f"feature_map needs a timm backbone, which {name} is not.")
        self.net.to(memory_format=torch.channels_last)
        for layer in self.net.modules():
            if type(layer) is SEModule:
                layer.__class__ = _ChannelsLastSE
        for statistic in ("mean", "std"):
            values = torch.tensor(self.net.pretrained_cfg[statistic]).view(-1, 1, 1)
            self.register_buffer(statistic, values if channels == 3 else values.mean(0, True))
        self.width = self._measure_width()

    @property
    def stages(self) -> list[str]:
        """The submodules of `net` through which all of the signal passes, in order."""
        return [stage["module"] for stage in getattr(self.net, "feature_info", [])]

    def forward(self, images: Tensor) -> Tensor:
        normalised = (images - self.mean) / self.std
        # `to`, unlike `contiguous`, also restrides images of one channel.
        features = self.net(normalised.to(memory_format=torch.channels_last))
        return features if self.feature_map is None else features[0].movedim(1, -1).flatten(1)

    def load_pretrained(self, file: Path | None = None) -> None:
        """Loads the published weights, or those in `file`."""
        try:
            self.net.load_state_dict(self._create_pretrained(file).state_dict())
        except Exception as error:  # Hubs, files and formats each fail in their own way.
            cause = (str(error).splitlines() or [type(error).__name__])[0][:160]
            raise InputError(
                f"Could not load pretrained weights for {self.name} from "
                f"{file or 'the model hub'}: {cause}\n"
                "Give a local file (--model.pretrained FILE), choose another backbone "
                "(--model.backbone NAME), or start at random (--model.pretrained false)."
            ) from error

    def _create(self, **options: Any) -> Any:
        if self.name in CLASSIC_CNNS:
            return CLASSIC_CNNS[self.name](self.channels)
        if timm.get_pretrained_cfg_value(self.name, "fixed_input_size"):
            options["img_size"] = self.image_size
        if self.feature_map is None:
            return timm.create_model(self.name, in_chans=self.channels, num_classes=0, **options)
        options |= {"features_only": True, "out_indices": [self.feature_map]}
        try:
            return timm.create_model(self.name, in_chans=self.channels, **options)
        except (IndexError, AssertionError) as error:
            message = f"{self.name} has no feature map {self.feature_map}. Try -1 or -2."
            raise InputError(message) from error

    def _create_pretrained(self, file: Path | None) -> nn.Module:
        source = {"file": str(file)} if file else {}
        if self.name not in CLASSIC_CNNS:
            return self._create(pretrained=True, pretrained_cfg_overlay=source)
        net = self._create()
        described = {"architecture": self.name, "num_classes": 0} | net.pretrained_cfg | source
        load_pretrained(net, described, num_classes=0, in_chans=self.channels)
        return net

    @torch.no_grad()
    def _measure_width(self) -> int:
        self.eval()
        try:
            return self(torch.zeros(1, self.channels, self.image_size, self.image_size)).shape[1]
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f"The backbone {self.name} cannot take images of {self.image_size} pixels: "
                f"{error}\nChange --data.image_size."
            ) from error
        finally:
            self.train()
