"""Both tasks in one model: one backbone learns classes, descriptors and voxels."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from ..callbacks.schedule import Stage
from ..models.batch import Batch, DataSpec, Needs
from ..models.classifiers import ClassifierName
from ..models.view_pooling import PoolingName
from ..support.errors import InputError
from .mgnet import MGNet
from .mvcnn import MVCNN
from .optimizer import OptimizerName

NEEDED_PARTS = {"classifier", "image_encoder", "decoder"}
DEFAULT_STAGES = {"both": Stage(30, 1e-3, schedule="cosine", views=3)}


class MultiTask(MGNet, MVCNN):
    """An MVCNN whose backbone is also an MGNet's. Its checkpoints serve as either.

    Args:
        backbone: The shared network, a timm model.
        pretrained: Whether it starts from its published weights, or the file that holds them.
        pooling: As in MVCNN, after the backbone.
        lmpf_start: As in MVCNN.
        classifier: As in MVCNN.
        dropout: As in MVCNN.
        label_smoothing: As in MVCNN.
        feature_map: As in MGNet.
        lift: As in MGNet.
        fusion: As in MGNet.
        fused_views: As in MGNet.
        decoder_width: As in MGNet.
        code_size: As in MGNet.
        stages: The stages by name, in order; each needs `views`. The parts are MVCNN's, and
            MGNet's `image_encoder` (without the backbone) and `decoder`. The losses are those of
            both, but for `code`, as there is no voxel encoder.
        start_from: Another MultiTask's checkpoint, as in MGNet.
        optimizer: As in MGNet.
        momentum: SGD's momentum, or AdamW's first beta.
        weight_decay: The decay of all weights but biases, norms and LMPF's.
        compile: Whether to train through torch.compile, with CUDA graphs on a GPU.
    """

    # The backbone lies inside the image encoder, and comes later so that its own freezing counts.
    PARTS: ClassVar = {"image_encoder": "image_encoder", "decoder": "decoder"} | MVCNN.PARTS
    LOSSES: ClassVar = {
        "classification": 1.0,
        "overlap": 1.0,
        "reconstruction": 6e-5,
        "contour": 0.0,
        "camera": 0.0,
    }
    FIXED_BY_DATA = (*MGNet.FIXED_BY_DATA, "classes")

    def __init__(
        self,
        backbone: str = "resnet18.a1_in1k",
        pretrained: bool | str = True,
        pooling: PoolingName = "lmpf",
        lmpf_start: tuple[float, float] = (0.0, 1.0),
        classifier: ClassifierName = "centres",
        dropout: float = 0.0,
        label_smoothing: float = 0.1,
        feature_map: int | None = None,
        lift: bool = False,
        fusion: PoolingName = "lmpf",
        fused_views: int | None = None,
        decoder_width: int = 32,
        code_size: int = 128,
        stages: dict[str, Stage] = DEFAULT_STAGES,
        start_from: str | None = None,
        optimizer: OptimizerName = "adamw",
        momentum: float = 0.9,
        weight_decay: float = 0.05,
        compile: bool = False,
    ) -> None:
        super(MVCNN, self).__init__()  # Past both tasks, which would each plan their own stages.
        self.save_hyperparameters(logger=False)
        self.plan(stages)

    def plan(self, stages: Mapping[str, Stage | dict[str, Any]]) -> None:
        super().plan(stages)
        for name, stage in self.schedule.stages.items():
            if stage.views is None:
                raise InputError(f"Stage '{name}' needs `views`, the number that both tasks see.")

    def build(self, spec: DataSpec) -> None:
        MVCNN.build(self, spec)
        self.build_reconstruction(spec, self.encoder.backbone)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:  # type: ignore[override]
        """Images [B, V, C, S, S] to MVCNN's outputs, and to MGNet's for the first view."""
        return *self.describe(images), self.occupancy(images[:, :1])

    @property
    def usable(self) -> bool:
        return self.trained >= NEEDED_PARTS

    @property
    def scores_images(self) -> bool:
        return True

    def check_usable(self) -> None:
        if untrained := sorted(NEEDED_PARTS - self.trained):
            raise InputError(
                f"This model's {untrained[0]} has not trained yet. Use the best.ckpt of a run "
                "whose stages train both tasks."
            )

    @property
    def headlines(self) -> list[str]:
        return ["map", *super().headlines]

    def networks(self) -> list[nn.Module]:
        return [self.encoder, self.image_encoder, self.decoder]

    def parts_used(self, stage: Stage) -> set[str]:
        """Every loss passes through the backbone."""
        classifying = set(MVCNN.PARTS) if "classification" in (stage.losses or {}) else set()
        return {"backbone"} | classifying | super().parts_used(stage)

    def needs(self, training: bool) -> Needs:
        views = self.stage.views if training else None
        return Needs(views, voxels=True, cameras=super().needs(training).cameras)

    def losses(self, batch: Batch, stage: Stage) -> dict[str, Tensor]:
        losses = MGNet.losses(self, batch, stage)
        if "classification" in (stage.losses or {}):
            losses |= MVCNN.losses(self, batch, stage)
        return losses

    def start_scoring(self, testing: bool) -> None:
        MGNet.start_scoring(self, testing)
        MVCNN.start_scoring(self, testing)

    def score(self, batch: Batch) -> None:
        MGNet.score(self, batch)
        MVCNN.score(self, batch)

    def figures(self, testing: bool) -> dict[str, Tensor]:
        return MVCNN.figures(self, testing) | MGNet.figures(self, testing)

    def predict_step(
        self, batch: Batch, batch_idx: int, dataloader_idx: int = 0
    ) -> dict[str, Tensor]:
        described = MVCNN.predict_step(self, batch, batch_idx)
        return described | MGNet.predict_step(self, batch, batch_idx)
