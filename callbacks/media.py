"""Pictures of a model at work, for the run folder and for W&B."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from PIL.Image import Image, fromarray

from ..datamodules.records import Split
from ..metrics import confusion, nearest, precision_recall
from ..models.batch import Batch, Needs
from ..models.preprocess import preprocess
from ..support.files import replacing
from ..support.progress import notice
from . import drawing
from .dashboard import shape_object, wandb_run
from .task import data_of

SHAPES_SHOWN = 6
NEIGHBOURS_SHOWN = 7
THRESHOLD = 0.3
# Validations are drawn as often as this share of the run's time allows.
TIME_SHARE = 0.01


class Media(Callback):
    """Draws the test, and now and then a validation, into `pictures/SPLIT_NAME.png`."""

    def __init__(self) -> None:
        self._last_drawn = time.perf_counter()
        self._seconds_to_draw = 1.0

    def draw(self, trainer: Trainer, module: Any, split: Split) -> dict[str, Image]:
        raise NotImplementedError

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        affordable = (time.perf_counter() - self._last_drawn) * TIME_SHARE >= self._seconds_to_draw
        if trainer.state.fn == "validate" or (affordable and not trainer.sanity_checking):
            self._publish(trainer, module, "val")

    def on_test_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._publish(trainer, module, "test")

    def _publish(self, trainer: Trainer, module: LightningModule, split: Split) -> None:
        if not trainer.is_global_zero:
            return
        start = time.perf_counter()
        try:
            for name, picture in self.draw(trainer, module, split).items():
                path = Path(trainer.default_root_dir, "pictures", f"{split}_{name}.png")
                with replacing(path) as partial:
                    picture.save(partial, compress_level=3)
                for logger in trainer.loggers:
                    if hasattr(logger, "log_image"):
                        logger.log_image(f"{split}/{name}", [str(path)], trainer.global_step)
        except Exception as error:  # No picture is worth a training run.
            notice(f"Could not draw the {split} pictures: {error!r}")
        self._last_drawn = time.perf_counter()
        self._seconds_to_draw = self._last_drawn - start


class ReconstructionMedia(Media):
    """Input, truth and prediction of a few shapes, with their contours."""

    @torch.no_grad()
    def draw(self, trainer: Trainer, module: Any, split: Split) -> dict[str, Image]:
        shapes = data_of(trainer).shapes(split)
        indices = _spread(len(shapes))
        batch = _fetch(trainer, split, indices, module.needs(training=False))
        probabilities = module.reconstruct(batch)
        contours = [
            module.contours(grids).cpu().numpy() for grids in (batch["voxels"], probabilities)
        ]
        images = batch["images"][:, 0].cpu().numpy() if "images" in batch else None
        truth, predicted = batch["voxels"].cpu().numpy(), probabilities.cpu().numpy()
        ids = [shapes[index].id for index in indices]

        if run := wandb_run(trainer):
            import wandb

            table = wandb.Table(columns=["shape", "input", "truth", "prediction"])
            for row, name in enumerate(ids):
                image = None if images is None else wandb.Image(_picture(images[row]))
                objects = (shape_object(grids[row], THRESHOLD) for grids in (truth, predicted))
                table.add_data(name, image, *objects)
            run.log({f"{split}/shapes": table, "trainer/global_step": trainer.global_step})
        sheet = drawing.reconstruction_sheet(
            images, truth, predicted, contours[0], contours[1], ids, THRESHOLD
        )
        return {"reconstructions": sheet}


class RetrievalMedia(Media):
    """Queries with their nearest shapes, the precision-recall curve and the confusion matrix."""

    def draw(self, trainer: Trainer, module: Any, split: Split) -> dict[str, Image]:
        outputs, classes = module.outputs, module.spec.classes
        descriptors, labels = outputs["descriptor"], outputs["label"]
        queries = _spread(len(labels))
        top = min(NEIGHBOURS_SHOWN + 1, len(labels))
        found = zip(
            *(each.tolist() for each in nearest(descriptors[queries], descriptors, top)),
            strict=True,
        )
        rows, distances = [], []
        for query, (near, positions) in zip(queries, found, strict=True):
            others = [rank for rank, position in enumerate(positions) if position != query][
                : top - 1
            ]
            rows.append([query, *(positions[rank] for rank in others)])
            distances.append([near[rank] for rank in others])
        shown = torch.tensor(rows, device=labels.device)
        batch = _fetch(trainer, split, outputs["index"][shown].flatten().tolist(), Needs(views=2))
        # A ring's first view is square on, and shows less than its second.
        views = batch["images"][:, -1].unflatten(0, shown.shape).cpu().numpy()
        names = [[classes[label] for label in row] for row in labels[shown].tolist()]
        curve = (each.cpu().numpy() for each in precision_recall(descriptors, labels))
        counts = confusion(outputs["predicted"], labels, len(classes)).cpu().numpy()
        return {
            "retrieval": drawing.retrieval_sheet(views, names, np.array(distances)),
            "precision_recall": drawing.precision_recall_plot(*curve),
            "confusion": drawing.confusion_plot(counts, classes),
        }


def _spread(count: int) -> list[int]:
    """A few positions, evenly apart, so that they cover the classes."""
    shown = min(SHAPES_SHOWN, count)
    return [(2 * place + 1) * count // (2 * shown) for place in range(shown)]


def _fetch(trainer: Trainer, split: Split, indices: list[int], needs: Needs) -> Batch:
    data = data_of(trainer)
    return preprocess(
        trainer.strategy.batch_to_device(data.fetch(split, indices, needs)), data.spec
    )


def _picture(image: np.ndarray) -> Image:
    return fromarray((image.transpose(1, 2, 0).squeeze() * 255).round().astype(np.uint8))
