"""Any image network as a function from images to feature vectors."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from timm.layers import Attention
from timm.models import VisionTransformer, load_pretrained, load_state_dict
from timm.models.senet import SEModule
from torch import Tensor, nn

from ..support.errors import InputError, unknown_choice
from .classic_cnns import CLASSIC_CNNS
from .components import Component, Recipe

# Below it, strided convolutions meet maps of one pixel, where bf16 gradients are wrong on a CPU.
SMALLEST_IMAGE = 32
PROBE_SEED = 0x5EED_CAFE
FEW_TOKENS = 256


def check_backbone(name: Component) -> Recipe | None:
    """The recipe of a user's class. Names must be built in, so that none needs the network."""
    architecture, _, tag = str(name).partition(".")
    if name in list(CLASSIC_CNNS) or timm.is_model(architecture):
        if tag and name not in (tagged := timm.list_pretrained(f"{architecture}.*")):
            raise unknown_choice("backbone", str(name), [architecture, *tagged])
        return None
    if not isinstance(name, str) or tag.rpartition(".")[2][:1].isupper():
        return Recipe.of(name, "backbone")
    raise unknown_choice("backbone", architecture, [*CLASSIC_CNNS, *timm.list_models()])


def unfuse_attention(network: nn.Module) -> None:
    """On a CPU and a few hundred tokens in bfloat16, two plain products beat the fused kernel."""
    for vit in network.modules():
        if type(vit) is VisionTransformer and vit.patch_embed.num_patches <= FEW_TOKENS:
            for layer in vit.modules():
                if type(layer) is Attention and layer.qkv.weight.is_cpu:
                    vars(layer)["fused_attn"] = False


class _ChannelsLastSE(SEModule):
    """SE-ResNet's attention. timm's mean hands back gradients in the other memory layout, and
    adding those up takes an eighth of a step."""

    def forward(self, features: Tensor) -> Tensor:
        means = features.sum((2, 3), keepdim=True) / features[0, 0].numel()
        return features * self.sigmoid(self.fc2(self.relu(self.fc1(means))))


class Backbone(nn.Module):
    """Images [N, C, S, S] in [0, 1] to features [N, width], normalised as the weights expect.

    Args:
        name: A timm model, `lmpf_cnn` or `alexnet`, which starts at random until
            `load_pretrained`; or a user's class.
        channels: C, 1 or 3.
        image_size: S.

    Attributes:
        norms_maps: Whether feature maps pass through the network's last norm, if it has one.
    """

    norms_maps = False
    mean: Tensor
    std: Tensor

    def __init__(self, name: Component, channels: int, image_size: int) -> None:
        super().__init__()
        self.recipe = check_backbone(name)
        if image_size < SMALLEST_IMAGE:
            raise InputError(f"data.image_size is {image_size}; use {SMALLEST_IMAGE} or more.")
        self.name = self.recipe.kind.__name__ if self.recipe else str(name)
        self.channels, self.image_size = channels, image_size
        self.net = self._create()
        self.net.to(memory_format=torch.channels_last)
        for layer in self.net.modules():
            if type(layer) is SEModule:
                layer.__class__ = _ChannelsLastSE
        expected = getattr(self.net, "pretrained_cfg", {"mean": [0.0] * 3, "std": [1.0] * 3})
        for statistic in ("mean", "std"):
            values = torch.tensor(expected[statistic]).view(-1, 1, 1)
            self.register_buffer(statistic, values if channels == 3 else values.mean(0, True))
        self.width = self.example()[0].shape[1]

    @property
    def stages(self) -> list[str]:
        """The submodules of `net` through which all of the signal passes, in order."""
        listed = [stage["module"] for stage in getattr(self.net, "feature_info", [])]
        return listed or [name for name, _ in self.net.named_children()]

    def forward(self, images: Tensor) -> Tensor:
        return self.net(self._normalised(images))

    def features(self, images: Tensor, last_map: int | None) -> list[Tensor]:
        """The feature maps [N, C, H, W] up to `last_map` (-1 is the last), or the pooled output."""
        if last_map is None:
            return [self(images)]
        return self._intermediates(images, last_map, stop_early=True, intermediates_only=True)

    def features_and_output(
        self, images: Tensor, last_map: int | None
    ) -> tuple[list[Tensor], Tensor]:
        """`features` and `forward`, from one pass."""
        if last_map is None:
            output = self(images)
            return [output], output
        last, maps = self._intermediates(images, last_map)
        return maps, self.net.forward_head(last)

    def output_and_last_map(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """`forward`, and the map [N, width, H, W] that it comes from, or else itself as a map."""
        if not hasattr(self.net, "forward_features"):
            output = self(images)
            return output, output[..., None, None]
        last = self.net.forward_features(self._normalised(images))
        output = self.net.forward_head(last)
        if last.ndim == 3:  # Tokens, of which the last are the patches.
            side = math.isqrt(last.shape[1] - getattr(self.net, "num_prefix_tokens", 0))
            last = last[:, -side * side :].unflatten(1, (side, side)).movedim(-1, 1)
        elif self._is_channels_last(last):
            last = last.movedim(-1, 1)
        return output, last if last.shape[1] == self.width else output[..., None, None]

    def pooled(self, images: Tensor, pooling: Callable[[Tensor], Tensor], stage: str) -> Tensor:
        """Images [B, V, C, S, S] to [B, width]: MVCNN's CNN1 up to `stage`, then its CNN2."""

        def pool(_stage: nn.Module, _inputs: object, features: Tensor) -> Tensor:
            channels = -1 if self._is_channels_last(features) else 1
            views = features.movedim(channels, 1).unflatten(0, images.shape[:2])
            return pooling(views).movedim(1, channels)

        # A hook cuts any architecture in two without knowing how it is put together.
        with self.net.get_submodule(stage).register_forward_hook(pool):
            return self(images.flatten(0, 1))

    def width_after(self, stage: str | None) -> int:
        """The channels that leave one of `stages`, or the whole backbone."""
        if stage is None:
            return self.width
        if stage not in self.stages:
            raise unknown_choice(f"stage of {self.name}", stage, self.stages)
        seen: list[Tensor] = []
        with self.net.get_submodule(stage).register_forward_hook(lambda *all: seen.append(all[2])):
            self.example()
        return seen[0].shape[-1 if self._is_channels_last(seen[0]) else 1]

    @torch.no_grad()
    def example(self, last_map: int | None = None) -> list[Tensor]:
        """The `features` of one black image, for their sizes."""
        self.eval()
        try:
            return self.features(torch.zeros(1, self.channels, *[self.image_size] * 2), last_map)
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f"The backbone {self.name} cannot take images of {self.image_size} pixels: "
                f"{error}\nChange --data.image_size."
            ) from error
        finally:
            self.train()

    def map_number(self, place: int) -> int:
        """A feature map's place from the start, which stays when later layers are dropped."""
        if not hasattr(self.net, "forward_intermediates"):
            raise InputError(f"{self.name} gives no feature maps. Choose another backbone.")
        count = len(self.stages)
        if not -count <= place < count:
            raise InputError(f"{self.name} has no feature map {place}. Try -1 or -2.")
        return place % count

    def drop_layers_after(self, last_map: int) -> None:
        self.net.prune_intermediate_layers(self._maps(last_map))

    def load_pretrained(self, file: Path | None = None) -> None:
        """Loads the published weights, or those in `file`. A user's class has no published ones."""
        if self.recipe and not file:
            return
        try:
            weights = self._pretrained_weights(file)
            self.net.load_state_dict({name: weights[name] for name in self.net.state_dict()})
        except Exception as error:  # Hubs, files and formats each fail in their own way.
            cause = (str(error).splitlines() or [type(error).__name__])[0][:160]
            raise InputError(
                f"Could not load pretrained weights for {self.name} from "
                f"{file or 'the model hub'}: {cause}\n"
                "Give a local file (--model.pretrained FILE), choose another backbone "
                "(--model.backbone NAME), or start at random (--model.pretrained false). "
                "A run's checkpoint goes to --model.start_from."
            ) from error

    def _intermediates(self, images: Tensor, last_map: int, **options: bool) -> Any:
        options |= {"norm": True} if self.norms_maps else {}
        return self.net.forward_intermediates(
            self._normalised(images), self._maps(last_map), **options
        )

    def _normalised(self, images: Tensor) -> Tensor:
        # `to`, unlike `contiguous`, also restrides images of one channel.
        return ((images - self.mean) / self.std).to(memory_format=torch.channels_last)

    def _is_channels_last(self, features: Tensor) -> bool:
        return features.ndim == 3 or getattr(self.net, "output_fmt", None) == "NHWC"

    def _maps(self, last: int) -> list[int]:
        return list(range(self.map_number(last) + 1))

    def _create(self, **options: Any) -> Any:
        if self.recipe:
            return self.recipe.make(channels=self.channels, image_size=self.image_size)
        if self.name in CLASSIC_CNNS:
            return CLASSIC_CNNS[self.name](self.channels)
        if timm.get_pretrained_cfg_value(self.name, "fixed_input_size"):
            options["img_size"] = self.image_size
        return timm.create_model(self.name, in_chans=self.channels, num_classes=0, **options)

    def _pretrained_weights(self, file: Path | None) -> dict[str, Tensor]:
        if file is None:
            return self._create_pretrained(None).state_dict()
        if self.recipe:
            return load_state_dict(str(file))
        # timm passes over what a file lacks. From one seed, such weights equal the random ones.
        made = []
        for create in (self._create, partial(self._create_pretrained, file)):
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(PROBE_SEED)
                made.append(create().state_dict())
        for name, weight in self.net.named_parameters():
            if weight.ndim > 1 and weight.std() > 0 and made[0][name].equal(made[1][name]):
                raise KeyError(f"the file has no weights for {name}")
        return made[1]

    def _create_pretrained(self, file: Path | None) -> nn.Module:
        source = {"file": str(file)} if file else {}
        if self.name not in CLASSIC_CNNS:
            return self._create(pretrained=True, pretrained_cfg_overlay=source)
        net = self._create()
        described = {"architecture": self.name, "num_classes": 0} | net.pretrained_cfg | source
        load_pretrained(net, described, num_classes=0, in_chans=self.channels)
        return net
