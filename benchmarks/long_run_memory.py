"""Peak memory over 50 quickstart epochs: `python -m benchmarks.long_run_memory mvcnn`."""

import sys
import tempfile

from lightning import Callback, LightningModule, Trainer

from shapelight.commands.main import run

from .measure import peak_memory


class Memory(Callback):
    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.current_epoch % 5 == 4:
            print(f"epoch {trainer.current_epoch + 1}: {peak_memory()}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        options = f"--run_dir={folder}", "--trainer.max_epochs=50", *sys.argv[2:]
        watch = "--trainer.callbacks+=benchmarks.long_run_memory.Memory"
        run(["fit", f"--config=quickstart/{sys.argv[1]}", *options, watch])
