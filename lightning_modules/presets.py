"""The two papers' models and their union, as arguments for ShapeModule."""

from pathlib import Path
from typing import Any, ClassVar, Self

from docstring_parser import combine_docstrings
from torch import Tensor

from ..models.components import Component
from .module import ShapeModule
from .stages import Stage

PAPER_LOSSES = {"code": 1.0, "reconstruction": 0.9, "contour": 0.8}
PAPER_STAGES = {
    "autoencoder": Stage(
        150, 1e-4, ["voxel_encoder", "decoder"], {"reconstruction": 0.9, "contour": 0.8}
    ),
    "image": Stage(100, 5e-4, ["image_encoder"], {"code": 1.0}),
    "joint": Stage(150, 5e-5, losses=PAPER_LOSSES),
}
MVCNN_STAGES = {"shapes": Stage(30, 1e-3)}
MULTI_TASK_STAGES = {"both": Stage(30, 1e-3, schedule="cosine", views=3)}


class Preset(ShapeModule):
    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: str | Path, *more: Any, **named: Any) -> Self:  # type: ignore[override]
        return cls.load(PRESETS, checkpoint_path, *more, **named)


class MVCNN(Preset):
    """A multi-view CNN with max, mean or learned view pooling.

    Args:
        backbone: A timm model, `lmpf_cnn` (the paper's own network), or your class.
        pretrained: Whether it starts from its published weights, or the file that holds them.
        pooling: How the views are merged: `lmpf`, `max`, `mean` or your class.
        lmpf_start: The first values of LMPF's weights for the maximum and the mean.
        pool_after: The backbone's stage after which they are, such as `layer3` or `blocks.5`.
            Null merges the backbone's outputs.
        classifier: `linear` is the paper's. `centres` learns descriptors of length 1 that gather
            by class, which retrieve better. It may also be your class, or null.
        dropout: The share of the descriptor that the classifier does not see in training.
        label_smoothing: The share of each training label that is spread over all classes.
        stages: The stages by name, in order. The parts are `backbone`, `pooling` and
            `classifier`; the loss is `classification`. `views: 1` trains on single views.
        start_from: Another run's checkpoint. What it trained is copied, also to other classes,
            views or image size, and the stages that it finished are skipped if any others remain.
        optimizer: `sgd`, `adamw`, `muon` (Muon for convolutions, else AdamW) or any class.
        momentum: SGD's momentum, or AdamW's first beta.
        weight_decay: The decay of all weights but biases, norms and LMPF's.
        compile: Whether to train through torch.compile, with CUDA graphs on a GPU.
        heads: Your own heads by name. Each is a part, and gives the output of that name.
        losses: Your own losses by name, for the stages to weigh.
        metrics: Your own torchmetrics by name.
        monitor: The metric that chooses best.ckpt. The default is the mean of the main metrics.
    """

    LOSSES: ClassVar = {"classification": 1.0}

    def __init__(
        self,
        backbone: Component = "resnet18.a1_in1k",
        pretrained: bool | str = True,
        pooling: Component = "lmpf",
        lmpf_start: tuple[float, float] = (1.0, 0.0),
        pool_after: str | None = None,
        classifier: Component | None = "linear",
        dropout: float = 0.0,
        label_smoothing: float = 0.0,
        stages: dict[str, Stage] = MVCNN_STAGES,
        start_from: str | None = None,
        optimizer: Component = "adamw",
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        compile: bool = False,
        heads: dict[str, Component] | None = None,
        losses: dict[str, Component] | None = None,
        metrics: dict[str, Component] | None = None,
        monitor: str | None = None,
    ) -> None:
        super().__init__(locals())


class MGNet(Preset):
    """3DMGNet and its ablations. The defaults are the paper's.

    Args:
        backbone: The image encoder's network: a timm model, `alexnet` or your class.
        feature_map: Makes the image's code from this whole feature map of the backbone (-1 is the
            last), and not from pooled features as the paper does.
        lift: Also carries the feature maps into the grid, through a camera that the model
            estimates. It keeps thin parts, and learns from the `camera` loss.
        fusion: The view pooling that merges the encodings of several images of one shape.
        fused_views: The number of views from which the `fused_` metrics are made. The default is
            the most that a stage trains on; 1 gives none.
        residual: Whether the voxel encoder has residual units with squeeze-excitation.
        encoder_width: The channels of the voxel encoder's first level.
        decoder_width: The channels of the decoder's last level.
        code_size: The length of the code that both encoders give.
        stages: The stages by name, in order. The parts are `voxel_encoder`, `decoder` and
            `image_encoder`, which includes `backbone`; the losses are `reconstruction`, `contour`,
            `code` and, beyond the paper, `overlap` and `camera`. A stage decodes the image's code,
            unless it trains the voxel encoder without the image encoder. With several `views`, it
            decodes each of them and their fusion.
        voxel_encoder: `conv3d` or your class, from grids to codes.
        decoder: From codes to logits: `deconv3d`, `eigenshapes` or your class. With `lift`, it is
            `deconv3d` or `unet3d`.
        image_head: From the backbone's features to the code: `linear`, `attention` or your class.
            The default is `linear`, or with `lift`, `lifting`.
        mirror_averaging: Outside training, also reconstructs from each image's mirror image, and
            averages the two. It acts only where `data.augment.mirror` has taught the model those.
    """

    LOSSES = PAPER_LOSSES
    TRAINED_WITH: ClassVar = {"image_encoder": "backbone"}

    def __init__(
        self,
        backbone: Component = "legacy_seresnet101.in1k",
        pretrained: bool | str = True,
        feature_map: int | None = None,
        lift: bool = False,
        fusion: Component = "mean",
        fused_views: int | None = None,
        residual: bool = True,
        encoder_width: int = 32,
        decoder_width: int = 32,
        code_size: int = 128,
        stages: dict[str, Stage] = PAPER_STAGES,
        start_from: str | None = None,
        optimizer: Component = "sgd",
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        compile: bool = False,
        voxel_encoder: Component = "conv3d",
        decoder: Component = "deconv3d",
        heads: dict[str, Component] | None = None,
        losses: dict[str, Component] | None = None,
        metrics: dict[str, Component] | None = None,
        monitor: str | None = None,
        image_head: Component | None = None,
        mirror_averaging: bool = False,
    ) -> None:
        super().__init__(locals())

    def forward(self, images: Tensor) -> Tensor:
        """Images [B, C, S, S] or [B, V, C, S, S] to probabilities [B, R, R, R]."""
        views = images[:, None] if images.ndim == 4 else images
        return self.network(views, "fused_probabilities")["fused_probabilities"]


class MultiTask(Preset):
    """An MVCNN and an MGNet on one backbone, with their arguments. It serves as either.

    Args:
        stages: The stages by name, in order; each needs `views`. The parts are MVCNN's, and
            MGNet's `image_encoder` (without the backbone) and `decoder`. The losses are those of
            both, but for `code`, as there is no voxel encoder.
    """

    LOSSES: ClassVar = {"classification": 1.0, "overlap": 1.0, "reconstruction": 6e-5}

    def __init__(
        self,
        backbone: Component = "resnet18.a1_in1k",
        pretrained: bool | str = True,
        pooling: Component = "lmpf",
        lmpf_start: tuple[float, float] = (0.0, 1.0),
        classifier: Component = "centres",
        dropout: float = 0.0,
        label_smoothing: float = 0.1,
        feature_map: int | None = None,
        lift: bool = False,
        fusion: Component = "lmpf",
        fused_views: int | None = None,
        decoder_width: int = 32,
        code_size: int = 128,
        stages: dict[str, Stage] = MULTI_TASK_STAGES,
        start_from: str | None = None,
        optimizer: Component = "adamw",
        momentum: float = 0.9,
        weight_decay: float = 0.05,
        compile: bool = False,
        decoder: Component = "deconv3d",
        heads: dict[str, Component] | None = None,
        losses: dict[str, Component] | None = None,
        metrics: dict[str, Component] | None = None,
        monitor: str | None = None,
        image_head: Component | None = None,
        mirror_averaging: bool = False,
    ) -> None:
        super().__init__(locals())


# Each argument is described once, and `--model.help` shows them all. The first description wins.
combine_docstrings(MGNet, MVCNN)(MGNet)
combine_docstrings(MultiTask, MVCNN, MGNet)(MultiTask)

PRESETS: dict[str, type] = {kind.__name__: kind for kind in (MGNet, MVCNN, MultiTask)}
