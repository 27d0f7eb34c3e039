"""3DMGNet: one image, or several, to a voxel grid."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ..callbacks.schedule import Stage
from ..callbacks.task import data_of
from ..models import (
    Backbone,
    CodeHead,
    Contours,
    Encoding,
    ImageEncoder,
    LiftingHead,
    ViewFusion,
    VolumeDecoder,
    VoxelDecoder,
    VoxelEncoder,
    camera_loss,
    code_loss,
    contour_loss,
    overlap_loss,
    reconstruction_loss,
)
from ..models.batch import Batch, DataSpec, Needs
from ..models.view_pooling import PoolingName
from ..support.errors import InputError
from .grid_scores import GridScores, mean_training_shape
from .optimizer import OptimizerName
from .task import TaskModule

PAPER_LOSSES = {"code": 1.0, "reconstruction": 0.9, "contour": 0.8}
PAPER_STAGES = {
    "autoencoder": Stage(
        150, 1e-4, ["voxel_encoder", "decoder"], {"reconstruction": 0.9, "contour": 0.8}
    ),
    "image": Stage(100, 5e-4, ["image_encoder"], {"code": 1.0}),
    "joint": Stage(150, 5e-5, losses=PAPER_LOSSES),
}
# The share of a stage over which the true cameras give way to the estimates.
GUIDED_SHARE = 15 / 16
GRID_LOSSES = {"reconstruction", "contour", "overlap"}


class MGNet(TaskModule):
    """3DMGNet and its ablations. The defaults are the paper's.

    Args:
        backbone: The image encoder's network: a timm model, or `alexnet`.
        pretrained: Whether it starts from its published weights, or the file that holds them.
        feature_map: Makes the image's code from this whole feature map of the backbone (-1 is the
            last), and not from pooled features as the paper does.
        lift: Also carries the feature maps into the grid, through a camera that the model
            estimates. It keeps thin parts, and learns from the `camera` loss.
        fusion: How the encodings of several images of one shape are merged.
        fused_views: The number of views from which the `fused_` figures are made. The default is
            the most that a stage trains on; 1 gives none.
        residual: Whether the voxel encoder has residual units with squeeze-excitation.
        encoder_width: The channels of the voxel encoder's first level.
        decoder_width: The channels of the decoder's last level.
        code_size: The length of the code that both encoders give.
        stages: The stages by name, in order. The parts are `voxel_encoder`, `decoder` and
            `image_encoder`; the losses are `reconstruction`, `contour`, `code` and, beyond the
            paper, `overlap` and `camera`. A stage decodes the image's code, unless it trains the
            voxel encoder without the image encoder. With several `views`, it decodes each of them
            and their fusion.
        start_from: Another run's checkpoint: its trained parts are copied, and the stages that
            it finished are skipped.
        optimizer: The optimizer of all stages. `muon` is Muon for convolutions, else AdamW.
        momentum: SGD's momentum, or AdamW's first beta.
        weight_decay: The decay of all weights but biases and norms.
        compile: Whether to train through torch.compile, with CUDA graphs on a GPU.
    """

    PARTS: ClassVar = {name: name for name in ("voxel_encoder", "decoder", "image_encoder")}
    LOSSES = PAPER_LOSSES | {"overlap": 0.0, "camera": 0.0}
    FIXED_BY_DATA: ClassVar[tuple[str, ...]] = ("colour", "resolution")

    def __init__(
        self,
        backbone: str = "legacy_seresnet101.in1k",
        pretrained: bool | str = True,
        feature_map: int | None = None,
        lift: bool = False,
        fusion: PoolingName = "mean",
        fused_views: int | None = None,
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

    def plan(self, stages: Mapping[str, Stage | dict[str, Any]]) -> None:
        super().plan(stages)
        planned = self.schedule.stages
        for name, stage in planned.items():
            used = self.parts_used(stage)
            if idle := set(stage.train or ()) - used:
                raise InputError(
                    f"Stage '{name}' trains {min(idle)}, which none of its losses reaches. "
                    "Add a loss that does, or list the parts to train without it."
                )
            if (stage.views or 1) > 1 and not used & {"image_encoder", "backbone"}:
                raise InputError(f"Stage '{name}' has views, but none of its losses uses images.")
            if _has_camera(stage) and not self.hparams.lift:
                raise InputError(f"Stage '{name}' has the camera loss, which needs model.lift.")
        learns_lifting = any(
            _has_camera(stage) and "decoder" in self.parts_used(stage) for stage in planned.values()
        )
        if self.hparams.lift and not (learns_lifting or self.hparams.start_from):
            raise InputError(
                "model.lift needs a stage that has the `camera` loss beside a loss on the grids. "
                "See the stages of best/3dmgnet_voxels."
            )
        views = max(stage.views or 1 for stage in planned.values())
        running = [stage for stage in planned.values() if stage.epochs]
        self.fused_views = self.hparams.fused_views or max(
            (stage.views or 1 for stage in running), default=1
        )
        cameras = any(map(_has_camera, running))
        self.all_needs = Needs(max(views, self.fused_views), voxels=True, cameras=cameras)

    def build(self, spec: DataSpec) -> None:
        settings = self.hparams
        self.voxel_encoder = VoxelEncoder(
            spec.resolution, settings.encoder_width, settings.residual, settings.code_size
        )
        backbone = Backbone(settings.backbone, 3 if spec.colour else 1, spec.image_size)
        self.build_reconstruction(spec, backbone)
        if self.image_encoder.feature_map is not None:
            backbone.drop_layers_after(self.image_encoder.feature_map)

    def build_reconstruction(self, spec: DataSpec, backbone: Backbone) -> None:
        """Creates all that lies between a backbone and the grid."""
        if spec.resolution % 32:
            raise InputError(f"data.resolution is {spec.resolution}; use a multiple of 32.")
        settings = self.hparams
        sizes = spec.resolution, settings.decoder_width, settings.code_size
        self.decoder = VolumeDecoder(*sizes) if settings.lift else VoxelDecoder(*sizes)
        last_map = -1 if settings.lift and settings.feature_map is None else settings.feature_map
        last_map = None if last_map is None else backbone.map_number(last_map)
        example = backbone.example(last_map)
        head = LiftingHead(example, *sizes) if settings.lift else CodeHead(example, sizes[2])
        self.image_encoder = ImageEncoder(backbone, head, ViewFusion(settings.fusion), last_map)
        self.contours = Contours(spec.resolution)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        warns = torch.is_deterministic_algorithms_warn_only_enabled()
        strict = torch.are_deterministic_algorithms_enabled() and not warns
        on_gpu = self.trainer.strategy.root_device.type == "cuda"
        if stage == "fit" and self.hparams.lift and strict and on_gpu:
            raise InputError(
                "On a GPU, PyTorch has no deterministic gradient for model.lift. "
                "Use --trainer.deterministic warn."
            )

    def forward(self, images: Tensor) -> Tensor:
        """Images [B, C, S, S] or [B, V, C, S, S] to probabilities [B, R, R, R]."""
        return self.occupancy(images[:, None] if images.ndim == 4 else images)

    def occupancy(self, images: Tensor) -> Tensor:
        """Images [B, V, C, S, S] in [0, 1] to the probabilities [B, R, R, R] of all V together."""
        encoding = self.image_encoder(images.flatten(0, 1))
        return self._decode(self.image_encoder.fusion(encoding, images.shape[1])).sigmoid()

    @property
    def usable(self) -> bool:
        return {"image_encoder", "decoder"} <= self.trained

    @property
    def scores_images(self) -> bool:
        """Until it does, a validation scores the autoencoder."""
        return self.usable

    @property
    def headlines(self) -> list[str]:
        return [f"{prefix}iou@0.3" for prefix in self._scored()]

    def check_usable(self) -> None:
        if not self.usable:
            part = "decoder" if "image_encoder" in self.trained else "image encoder"
            raise InputError(
                f"This model's {part} has not trained yet, so it cannot reconstruct from images. "
                "Use the best.ckpt of a run that got past stage 1."
            )

    def networks(self) -> list[nn.Module]:
        return [self.voxel_encoder, self.decoder, self.image_encoder]

    def parts_used(self, stage: Stage) -> set[str]:
        """The parts that a stage's losses pass through."""
        wanted = set(stage.losses or ())
        used = {"voxel_encoder", "image_encoder"} if "code" in wanted else set()
        used |= {"image_encoder"} if "camera" in wanted else set()
        return used | ({"decoder", _decoded_encoder(stage)} if wanted & GRID_LOSSES else set())

    def needs(self, training: bool) -> Needs:
        if not training:
            return Needs(views=self.fused_views if self.scores_images else 0, voxels=True)
        stage = self.stage
        views = (stage.views or 1) if "image_encoder" in self.parts_used(stage) else 0
        return Needs(views, voxels=True, cameras=_has_camera(stage))

    def losses(self, batch: Batch, stage: Stage) -> dict[str, Tensor]:
        grids, used, wanted = batch["voxels"].float(), self.parts_used(stage), stage.losses or {}
        views, losses = stage.views or 1, {}
        if "voxel_encoder" in used:
            voxel_codes = self.voxel_encoder(grids)
        if "image_encoder" in used:
            seen = self.image_encoder(batch["images"].flatten(0, 1), *self._guide(batch))
        if "code" in wanted:
            losses["code"] = code_loss(seen.code, voxel_codes.repeat_interleave(views, 0))
        if "camera" in wanted:
            losses["camera"] = camera_loss(seen.cameras, batch["cameras"].flatten(0, 1))
        if "decoder" not in used:
            return losses
        if _decoded_encoder(stage) == "voxel_encoder":
            seen = Encoding(voxel_codes)
        elif views > 1:
            # Each view alone, then all together, so that fusing costs the single view nothing.
            seen = seen.followed_by(self.image_encoder.fusion(seen, views))
            grids = torch.cat([grids.repeat_interleave(views, 0), grids])
        return losses | self._grid_losses(self._decode(seen), grids, set(wanted))

    def reconstruct(self, batch: Batch, views: int = 1) -> Tensor:
        """Probabilities from the batch's first images or, until those work, from its grids."""
        with self.evaluating():
            if self.scores_images:
                return self.occupancy(batch["images"][:, :views])
            return self.decoder(self.voxel_encoder(batch["voxels"])).sigmoid()

    def start_scoring(self, testing: bool) -> None:
        if testing:
            self.check_usable()
            self.mean_shape = mean_training_shape(data_of(self.trainer)).to(self.device)
        prefixes = self._scored() + ["mean_shape_"] * testing
        # Not a child module, as the classes come with the data and no state is saved.
        self.grid_scores = GridScores(prefixes, self.spec.classes, self.trainer.state.fn != "fit")

    def score(self, batch: Batch) -> None:
        for prefix in self.grid_scores.metrics:
            if prefix == "mean_shape_":
                probabilities = self.mean_shape.expand_as(batch["voxels"])
            else:
                probabilities = self.reconstruct(batch, self.fused_views if prefix else 1)
            self.grid_scores.update(prefix, probabilities, batch)

    def figures(self, testing: bool) -> dict[str, Tensor]:
        return self.grid_scores.compute(self.device)

    def on_predict_start(self) -> None:
        self.check_usable()

    def predict_step(
        self, batch: Batch, batch_idx: int, dataloader_idx: int = 0
    ) -> dict[str, Tensor]:
        return {"probabilities": self.reconstruct(batch)}

    def _scored(self) -> list[str]:
        """The prefixes of the figures that a validation gives now."""
        if not self.scores_images:
            return ["autoencoder_"]
        return ["", "fused_"] if self.fused_views > 1 else [""]

    def _guide(self, batch: Batch) -> tuple[Tensor, ...]:
        """Over the first stage that knows the true cameras, they give way to the estimates."""
        if not _has_camera(self.stage):
            return ()
        cameras = batch["cameras"].flatten(0, 1)
        spans = (span for span in self.schedule.spans if span.stage.epochs)
        epochs = next(span.epochs for span in spans if _has_camera(span.stage))
        done = (self.current_epoch + 1 - epochs.start) / (GUIDED_SHARE * len(epochs) or 1)
        return cameras, cameras.new_full((), max(0.0, 1 - done))

    def _decode(self, encoding: Encoding) -> Tensor:
        if encoding.volume is None:
            return self.decoder(encoding.code)
        return self.decoder(encoding.code, encoding.volume)

    def _grid_losses(self, logits: Tensor, grids: Tensor, wanted: set[str]) -> dict[str, Tensor]:
        losses = {}
        if "reconstruction" in wanted:
            losses["reconstruction"] = reconstruction_loss(logits, grids)
        if wanted & {"contour", "overlap"}:
            probabilities = logits.sigmoid()
        if "contour" in wanted:
            losses["contour"] = contour_loss(self.contours(probabilities), self.contours(grids))
        if "overlap" in wanted:
            losses["overlap"] = overlap_loss(probabilities, grids)
        return losses


def _has_camera(stage: Stage) -> bool:
    return "camera" in (stage.losses or {})


def _decoded_encoder(stage: Stage) -> str:
    encoders = set(stage.train or ()) - {"decoder"}
    return "voxel_encoder" if encoders == {"voxel_encoder"} else "image_encoder"
