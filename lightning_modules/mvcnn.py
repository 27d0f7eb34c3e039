"""LMPF-MVCNN: views of a shape to its class and its descriptor."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.nn import functional

from ..callbacks.schedule import Stage
from ..metrics import ClassAccuracy, Gathered, ShapeRetrieval
from ..models import LMPF, Backbone, MultiViewEncoder
from ..models.batch import Batch, DataSpec, Needs
from ..models.classifiers import CLASSIFIERS, ClassifierName
from ..models.svm import LinearSVM, fit_svm
from ..models.view_pooling import PoolingName, make_pooling
from ..support.errors import InputError
from .optimizer import OptimizerName
from .task import TaskModule

DEFAULT_STAGES = {"shapes": Stage(30, 1e-3)}


class MVCNN(TaskModule):
    """A multi-view CNN with max, mean or learned view pooling.

    Args:
        backbone: A timm model, or `lmpf_cnn`, the paper's own network.
        pretrained: Whether it starts from its published weights, or the file that holds them.
        pooling: How the views are merged.
        lmpf_start: The first values of LMPF's weights for the maximum and the mean.
        pool_after: The backbone's stage after which they are, such as `layer3` or `blocks.5`.
            Null merges the backbone's outputs.
        classifier: `linear` is the paper's. `centres` learns descriptors of length 1 that gather
            by class, which retrieve better.
        dropout: The share of the descriptor that the classifier does not see in training.
        label_smoothing: The share of each training label that is spread over all classes.
        stages: The stages by name, in order. The parts are `backbone`, `pooling` and
            `classifier`; the loss is `classification`. `views: 1` trains on single views.
        start_from: Another run's checkpoint: its trained parts are copied, and the stages that
            it finished are skipped.
        optimizer: The optimizer of all stages. `muon` is Muon for convolutions, else AdamW.
        momentum: SGD's momentum, or AdamW's first beta.
        weight_decay: The decay of all weights but biases, norms and LMPF's.
        compile: Whether to train through torch.compile, with CUDA graphs on a GPU.

    Attributes:
        outputs: The `descriptor`, `label`, `predicted` class and `index` of each shape in the
            latest validation or test.
        svm: The linear SVM of the latest test.
    """

    PARTS: ClassVar = {
        "backbone": "encoder.backbone",
        "pooling": "encoder.pooling",
        "classifier": "classifier",
    }
    LOSSES: ClassVar = {"classification": 1.0}
    FIXED_BY_DATA: ClassVar[tuple[str, ...]] = ("colour", "classes")

    outputs: dict[str, Tensor]
    svm: LinearSVM

    def __init__(
        self,
        backbone: str = "resnet18.a1_in1k",
        pretrained: bool | str = True,
        pooling: PoolingName = "lmpf",
        lmpf_start: tuple[float, float] = (1.0, 0.0),
        pool_after: str | None = None,
        classifier: ClassifierName = "linear",
        dropout: float = 0.0,
        label_smoothing: float = 0.0,
        stages: dict[str, Stage] = DEFAULT_STAGES,
        start_from: str | None = None,
        optimizer: OptimizerName = "adamw",
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        compile: bool = False,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.plan(stages)

    def plan(self, stages: Mapping[str, Stage | dict[str, Any]]) -> None:
        super().plan(stages)
        pooling, planned = self.hparams.pooling, self.schedule.stages
        self.all_needs = Needs(max(stage.views or 0 for stage in planned.values()) or None)
        for name, stage in planned.items():
            if stage.train == ["pooling"] and pooling != "lmpf":
                raise InputError(
                    f"Stage '{name}' trains only {pooling} pooling, which has no weights."
                )

    def build(self, spec: DataSpec) -> None:
        settings = self.hparams
        backbone = Backbone(settings.backbone, 3 if spec.colour else 1, spec.image_size)
        pooling = make_pooling(settings.pooling, settings.lmpf_start)
        self.encoder = MultiViewEncoder(backbone, pooling, settings.get("pool_after"))
        sizes = backbone.width, len(spec.classes)
        self.classifier = CLASSIFIERS[settings.classifier](*sizes, settings.dropout)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self.describe(images)

    def describe(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Images [B, V, C, S, S] in [0, 1] to class logits [B, K] and descriptors [B, D]."""
        return self.classifier(self.encoder(images).float())

    @property
    def usable(self) -> bool:
        return bool(self.trained)

    @property
    def headlines(self) -> list[str]:
        return ["map"]

    def networks(self) -> list[nn.Module]:
        return [self.encoder]

    def needs(self, training: bool) -> Needs:
        return Needs(views=self.stage.views if training else None)

    def losses(self, batch: Batch, stage: Stage) -> dict[str, Tensor]:
        logits, _ = self.describe(batch["images"])
        smoothing = self.hparams.label_smoothing
        loss = functional.cross_entropy(logits, batch["label"], label_smoothing=smoothing)
        return {"classification": loss}

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        values = super().training_step(batch, batch_idx)
        if isinstance(self.encoder.pooling, LMPF):
            values["w1"], values["w2"] = self.encoder.pooling.weights.detach().clone()
        return values

    def start_scoring(self, testing: bool) -> None:
        self.seen = Gathered()
        self.retrieval = ShapeRetrieval(self.spec.classes)

    def score(self, batch: Batch) -> None:
        described = self._described(batch)
        self.seen.update(batch["index"], **described)
        self.retrieval.update(described["descriptor"], batch["label"], batch["index"])

    def figures(self, testing: bool) -> dict[str, Tensor]:
        self.outputs = self.seen.compute()
        figures = self._accuracy(self.outputs["predicted"]) | self.retrieval.compute()
        if testing:
            self.svm = self._fit_svm()
            predicted = self.svm.predict(self.outputs["descriptor"])
            figures |= {f"svm_{name}": value for name, value in self._accuracy(predicted).items()}
        return figures

    def predict_step(
        self, batch: Batch, batch_idx: int, dataloader_idx: int = 0
    ) -> dict[str, Tensor]:
        with self.evaluating():
            logits, descriptors = self.describe(batch["images"])
        return {"logits": logits, "descriptors": descriptors}

    def _described(self, batch: Batch) -> dict[str, Tensor]:
        # Not a subclass's step, which may also reconstruct.
        logits, descriptors = MVCNN.predict_step(self, batch, 0).values()
        return {"descriptor": descriptors, "label": batch["label"], "predicted": logits.argmax(1)}

    def _accuracy(self, predicted: Tensor) -> dict[str, Tensor]:
        accuracy = ClassAccuracy(self.spec.classes)
        accuracy.update(predicted, self.outputs["label"], self.outputs["index"])
        return accuracy.compute()

    def _fit_svm(self) -> LinearSVM:
        seen = Gathered()
        for batch in self.pass_over("train", Needs()):
            seen.update(batch["index"], **self._described(batch))
        training, svm = seen.compute(), None
        if self.trainer.is_global_zero:
            svm = fit_svm(training["descriptor"], training["label"], len(self.spec.classes))
        return self.trainer.strategy.broadcast(svm)  # type: ignore[return-value]
