"""3DMGNet: one image to a voxel grid."""

from typing import ClassVar

import torch
from torch import Tensor

from ..callbacks.schedule import Stage
from ..callbacks.task import data_of
from ..datamodules.batch import Batch, DataSpec, Needs
from ..metrics import VoxelIoU
from ..models import (
    Backbone,
    Contours,
    ImageEncoder,
    VoxelDecoder,
    VoxelEncoder,
    code_loss,
    contour_loss,
    overlap_loss,
    reconstruction_loss,
)
from ..support.errors import InputError
from .optimizer import OptimizerName
from .staged import StagedModule

PAPER_LOSSES = {"code": 1.0, "reconstruction": 0.9, "contour": 0.8}
PAPER_STAGES = {
    "autoencoder": Stage(
        150, 1e-4, ["voxel_encoder", "decoder"], {"reconstruction": 0.9, "contour": 0.8}
    ),
    "image": Stage(100, 5e-4, ["image_encoder"], {"code": 1.0}),
    "joint": Stage(150, 5e-5, losses=PAPER_LOSSES),
}
GRIDS_AT_ONCE = 256


class MGNet(StagedModule):
    """3DMGNet and its ablations. The defaults are the paper's.

    Args:
        backbone: The image encoder's network: a timm model, or `alexnet`.
        pretrained: Whether it starts from its published weights, or the file that holds them.
        feature_map: Makes the image's code from this whole feature map of the backbone (-1 is the
            last), and not from pooled features as the paper does.
        residual: Whether the voxel encoder has residual units with squeeze-excitation.
        encoder_width: The channels of the voxel encoder's first level.
        decoder_width: The channels of the decoder's last level.
        code_size: The length of the code that both encoders give.
        stages: The stages by name, in order. The parts are `voxel_encoder`, `decoder` and
            `image_encoder`; the losses are `reconstruction`, `contour`, `code` and, beyond the
            paper, `overlap`. A stage decodes the image's code, unless it trains the voxel encoder
            without the image encoder.
        start_from: Another run's checkpoint: its trained parts are copied, and the stages that
            it finished are skipped.
        optimizer: The optimizer of all stages.
        momentum: SGD's momentum, or AdamW's first beta.
        weight_decay: The decay of all weights but biases and norms.
        compile: Whether to train through torch.compile, with CUDA graphs on a GPU.
    """

    PARTS: ClassVar = {name: name for name in ("voxel_encoder", "decoder", "image_encoder")}
    LOSSES = PAPER_LOSSES | {"overlap": 0.0}
    FIXED_BY_DATA = ("colour", "resolution")
    all_needs = Needs(views=1, voxels=True)

    def __init__(
        self,
        backbone: str = "legacy_seresnet101.in1k",
        pretrained: bool | str = True,
        feature_map: int | None = None,
        residual: bool = True,
        encoder_width: int = 32,
        decoder_width: int = 32,
        code_size: int = 128,
        stages: dict[str, Stage] = PAPER_STAGES,
        start_from: str | None = None,
        optimizer: OptimizerName = "sgd",
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        compile: bool = False,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.plan(stages)
        for name, stage in self.schedule.stages.items():
            if idle := set(stage.train or ()) - _parts_used(stage):
                raise InputError(
                    f"Stage '{name}' trains {min(idle)}, which none of its losses reaches. "
                    "Add a loss that does, or list the parts to train without it."
                )
            if stage.views not in (None, 1):
                raise InputError(f"Stage '{name}' asks for {stage.views} views; MGNet takes one.")

    def build(self, spec: DataSpec) -> None:
        if spec.resolution % 32:
            raise InputError(f"data.resolution is {spec.resolution}; use a multiple of 32.")
        settings = self.hparams
        self.voxel_encoder = VoxelEncoder(
            spec.resolution, settings.encoder_width, settings.residual, settings.code_size
        )
        self.decoder = VoxelDecoder(spec.resolution, settings.decoder_width, settings.code_size)
        channels = 3 if spec.colour else 1
        backbone = Backbone(settings.backbone, channels, spec.image_size, settings.feature_map)
        self.image_encoder = ImageEncoder(backbone, settings.code_size)
        self.contours = Contours(spec.resolution)

    def forward(self, images: Tensor) -> Tensor:
        """Images [B, C, S, S] in [0, 1] to occupancy probabilities [B, R, R, R]."""
        return self.decoder(self.image_encoder(images)).sigmoid()

    @property
    def usable(self) -> bool:
        return {"image_encoder", "decoder"} <= self.trained

    @property
    def monitor(self) -> str:
        return "val/iou@0.3" if self.usable else "val/autoencoder_iou@0.3"

    def check_usable(self) -> None:
        if not self.usable:
            part = "decoder" if "image_encoder" in self.trained else "image encoder"
            raise InputError(
                f"This model's {part} has not trained yet, so it cannot reconstruct from images. "
                "Use the best.ckpt of a run that got past stage 1."
            )

    def needs(self, training: bool) -> Needs:
        uses_images = "image_encoder" in _parts_used(self.stage) if training else self.usable
        return Needs(views=int(uses_images), voxels=True)

    def losses(self, batch: Batch, stage: Stage) -> dict[str, Tensor]:
        grids, used, wanted = batch["voxels"].float(), _parts_used(stage), stage.losses or {}
        codes, losses = {}, {}
        if "voxel_encoder" in used:
            codes["voxel_encoder"] = self.voxel_encoder(grids)
        if "image_encoder" in used:
            codes["image_encoder"] = self.image_encoder(batch["images"][:, 0])
        if "code" in wanted:
            losses["code"] = code_loss(codes["image_encoder"], codes["voxel_encoder"])
        if "decoder" in used:
            logits = self.decoder(codes[_decoded_encoder(stage)])
        if "reconstruction" in wanted:
            losses["reconstruction"] = reconstruction_loss(logits, grids)
        if wanted.keys() & {"contour", "overlap"}:
            probabilities = logits.sigmoid()
        if "contour" in wanted:
            losses["contour"] = contour_loss(self.contours(probabilities), self.contours(grids))
        if "overlap" in wanted:
            losses["overlap"] = overlap_loss(probabilities, grids)
        return losses

    def reconstruct(self, batch: Batch) -> Tensor:
        """Probabilities from the batch's first images or, until those work, from its grids."""
        with self.evaluating():
            if self.usable:
                return self(batch["images"][:, 0])
            return self.decoder(self.voxel_encoder(batch["voxels"])).sigmoid()

    def on_validation_epoch_start(self) -> None:
        # Not a child module, as the classes come with the data and no state is saved.
        self.ious = {"" if self.usable else "autoencoder_": self._new_iou()}

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        (iou,) = self.ious.values()
        iou.update(self.reconstruct(batch), batch["voxels"], batch["label"], batch["index"])

    def on_validation_epoch_end(self) -> None:
        self._report_ious("val")

    def on_test_epoch_start(self) -> None:
        self.check_usable()
        self.ious = {"": self._new_iou(), "mean_shape_": self._new_iou()}
        self.mean_shape = self._mean_training_shape()

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        truth = batch["voxels"], batch["label"], batch["index"]
        self.ious[""].update(self.reconstruct(batch), *truth)
        self.ious["mean_shape_"].update(self.mean_shape.expand_as(batch["voxels"]), *truth)

    def on_test_epoch_end(self) -> None:
        self._report_ious("test")

    def on_predict_start(self) -> None:
        self.check_usable()

    def predict_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        return self.reconstruct(batch)

    def _new_iou(self) -> VoxelIoU:
        return VoxelIoU(class_names=self.spec.classes).to(self.device)

    def _report_ious(self, split: str) -> None:
        figures = {
            prefix + name: value
            for prefix, iou in self.ious.items()
            for name, value in iou.compute().items()
        }
        self.report(split, figures)

    def _mean_training_shape(self) -> Tensor:
        data = data_of(self.trainer)
        count = len(data.shapes("train"))
        sums = [
            data.fetch("train", part.tolist(), Needs(views=0, voxels=True))["voxels"].sum(0)
            for part in torch.arange(count).split(GRIDS_AT_ONCE)
        ]
        return (torch.stack(sums).sum(0) / count).to(self.device)


def _decoded_encoder(stage: Stage) -> str:
    encoders = set(stage.train or ()) - {"decoder"}
    return "voxel_encoder" if encoders == {"voxel_encoder"} else "image_encoder"


def _parts_used(stage: Stage) -> set[str]:
    """The parts that a stage's losses pass through."""
    wanted = set(stage.losses or ())
    used = {"voxel_encoder", "image_encoder"} if "code" in wanted else set()
    return used | ({"decoder", _decoded_encoder(stage)} if wanted - {"code"} else set())
