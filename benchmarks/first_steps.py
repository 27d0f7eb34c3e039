"""The callback with which `full_size` watches a fit."""

import time
from typing import Any

from lightning import Callback

from shapelight.datamodules import Needs

from .measure import peak_gb


class Measured(BaseException):
    """Ends the fit, and carries the measurements out of it."""


class FirstSteps(Callback):
    """Stops before the test, which would describe every training shape."""

    def __init__(self) -> None:
        self.measured: dict[str, float] = {}

    def on_train_batch_start(self, trainer: Any, *_: Any) -> None:
        if not self.measured:
            self.measured["first_batch_at"] = time.time()
            data = trainer.datamodule
            for _batch in data.loader("train", Needs(1, trainer.lightning_module.all_needs.voxels)):
                pass
            self.measured["data_gb"] = peak_gb()
            self.measured["shapes"] = sum(len(data.shapes(one)) for one in data.predicted_splits)

    def on_train_end(self, trainer: Any, *_: Any) -> None:
        raise Measured(self.measured | {"steps": trainer.global_step, "peak_gb": peak_gb()})
