"""The two networks of the papers that timm lacks, with the attributes that timm's models have."""

from collections import OrderedDict

from torch import Tensor, nn
from torchvision.models import AlexNet, AlexNet_Weights

DESCRIPTOR_WIDTH = 4096


class SixBySix(nn.AdaptiveAvgPool2d):
    """Lets the linear layers take any image size. At 224 pixels it steps aside, as its gradient
    has no deterministic form on a GPU."""

    def __init__(self) -> None:
        super().__init__(6)

    def forward(self, features: Tensor) -> Tensor:
        return features if features.shape[-1] == 6 else super().forward(features)


class PaperCNN(nn.Sequential):
    """Table 1 of the LMPF paper up to fc7. At 224 pixels, `conv5` gives 512 x 6 x 6."""

    def __init__(self, channels: int) -> None:
        super().__init__(
            OrderedDict(
                conv1=_convolution(channels, 96, size=11, stride=2, pool=True),
                conv2=_convolution(96, 256, size=5, stride=2, pool=True),
                conv3=_convolution(256, 512),
                conv4=_convolution(512, 512),
                conv5=_convolution(512, 512, pool=True),
                flatten=nn.Sequential(SixBySix(), nn.Flatten()),
                fc6=nn.Sequential(nn.Linear(512 * 6 * 6, DESCRIPTOR_WIDTH), nn.ReLU()),
                fc7=nn.Sequential(
                    nn.Dropout(), nn.Linear(DESCRIPTOR_WIDTH, DESCRIPTOR_WIDTH), nn.ReLU()
                ),
            )
        )
        stages = ["conv1", "conv2", "conv3", "conv4", "conv5", "fc6"]
        self.feature_info = [{"module": name} for name in stages]
        self.pretrained_cfg = {"mean": (0.0,) * 3, "std": (0.5,) * 3}
        # With no normalisation layers, PyTorch's default start lets the signal fade away.
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")


def _convolution(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, pool: bool = False
) -> nn.Sequential:
    pooling = nn.MaxPool2d(2) if pool else nn.Identity()
    # ReLU and max commute, and pooling first leaves a quarter of the work.
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, padding=1), pooling, nn.ReLU())


class HeadlessAlexNet(AlexNet):
    """TL-Net's image network, up to fc7."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.features[0] = nn.Conv2d(channels, 64, kernel_size=11, stride=4, padding=2)
        self.avgpool = SixBySix()
        self.classifier[6] = nn.Identity()
        self.feature_info = [{"module": f"features.{layer}"} for layer in (2, 5, 7, 9, 12)]
        weights = AlexNet_Weights.IMAGENET1K_V1
        self.pretrained_cfg = {
            "url": weights.url,
            "mean": weights.transforms().mean,
            "std": weights.transforms().std,
            "first_conv": "features.0",
            "classifier": "classifier.6",
            "num_classes": 1000,
        }


CLASSIC_CNNS = {"lmpf_cnn": PaperCNN, "alexnet": HeadlessAlexNet}
