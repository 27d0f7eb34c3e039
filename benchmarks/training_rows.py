"""Training through `lightning fit`, beside plain loops. Times are for one shape."""

import csv
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from lightning import Callback, LightningModule, Trainer
from torch.utils.flop_counter import FlopCounterMode

from . import plain_pytorch
from .inputs import rendering_files, view_files
from .measure import LIGHTNING, Row, Setting, best_of, command, in_new_process, sized

EPOCHS = 2
MGNET_STAGES = ("autoencoder", "image", "joint")


class Meter(Callback):
    """Logs, for each stage, a shape's operations and how busy the GPU was."""

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: object, batch: dict, index: int
    ) -> None:
        self.batch = batch
        if index == 0 and module.device.type == "cuda":
            query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"
            self.smi = subprocess.Popen(["nvidia-smi", "--id=0", *query], stdout=subprocess.PIPE)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        row = {"epoch": trainer.current_epoch}
        if module.device.type == "cuda":
            self.smi.terminate()
            samples = [int(line) for line in self.smi.communicate()[0].split()]
            row["busy"] = sum(samples) / max(len(samples), 1)
        one = {key: value[:2] for key, value in self.batch.items()}
        with torch.compiler.set_stance("force_eager"), FlopCounterMode(display=False) as counter:
            module.training_step(one, 0)["loss"].backward()
        module.zero_grad()
        row["operations"] = counter.get_total_flops() / 2
        trainer.loggers[0].log_metrics(row, trainer.global_step)


def matrix_rate(device: str) -> float:
    """Operations a second in a large product, in the precision that training uses."""
    from shapelight.commands.hardware import best_precision

    dtype = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}.get(best_precision(device))
    side = sized(8192 if device == "cuda" else 2048, 64)
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    return 2 * side**3 / best_of(10, lambda: (matrix @ matrix)[0, 0].item())


def fit(
    setting: Setting, stages: tuple[str, ...], *options: object
) -> tuple[list[list[float]], str]:
    """For each stage a shape's seconds, its operations and the GPU's load; and the peak memory."""
    folder = Path(tempfile.mkdtemp(dir=setting.scratch))
    _, memory = command(
        *(LIGHTNING, "fit", *options, "--run_dir", folder, "--model.pretrained=false"),
        *(f"--model.stages.{name}.epochs={EPOCHS}" for name in stages),
        f"--trainer.accelerator={setting.device}",
        *("--data.val_fraction=0", "--data.test_fraction=0", "--data.classes=null"),
        *("--trainer.limit_test_batches=0", "--trainer.log_every_n_steps=1000000"),
        "--trainer.callbacks+=benchmarks.training_rows.Meter",
    )
    with (folder / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    # An epoch logs after its first step and after its last. A stage's final report is warm.
    speeds, operations, busy = (
        [float(row[key]) for row in rows if row.get(key)][per_stage - 1 :: per_stage]
        for key, per_stage in [
            ("shapes_per_second", 2 * EPOCHS),
            ("operations", EPOCHS),
            ("busy", EPOCHS),
        ]
    )
    return [[1 / speed for speed in speeds], operations, busy], memory


def compare(
    setting: Setting,
    work: str,
    target: str,
    stages: tuple[str, ...],
    plain: list[float],
    *options: object,
) -> Iterator[Row]:
    on_gpu = setting.device == "cuda"
    rate = matrix_rate(setting.device)
    for compiled in (False, True) if on_gpu or setting.compiled else (False,):
        (times, operations, busy), memory = fit(
            setting, stages, *options, f"--model.compile={compiled}"
        )
        notes = [f"{sum(operations) / sum(times) / rate:.0%} of {rate / 1e12:.2f} TFLOP/s", memory]
        if len(stages) > 1:
            ratios = (f"{theirs / ours:.1f}x" for ours, theirs in zip(times, plain, strict=True))
            notes.append(f"by stage {', '.join(ratios)}")
        if busy:
            notes.append(f"GPU {min(busy):.0f}% busy or more")
        name = work + ", compiled" * compiled
        yield Row(name, sum(times), sum(plain), "3x" if on_gpu else target, "; ".join(notes))


def multi_view(setting: Setting, backbone: str, target: str, *options: object) -> Iterator[Row]:
    batch_size, steps = sized((16, 50) if setting.device == "cuda" else (8, 4), (1, 2))
    meshes = setting.subset(batch_size * steps, 10)
    arguments = view_files(meshes), backbone, batch_size, setting.device
    plain = in_new_process(plain_pytorch.train_mvcnn, *arguments)
    data = "--data.root", meshes, "--data.batch_size", batch_size, "--model.backbone", backbone
    work = f"LMPF-MVCNN, {backbone}, 12 views of 224 px"
    yield from compare(setting, work, target, ("shapes",), plain, *options, *data)


def mvcnn(setting: Setting) -> Iterator[Row]:
    options = "--model=MVCNN", "--model.optimizer=sgd", "--data=ModelNet"
    yield from multi_view(setting, sized("resnet18", "test_resnet"), "3.5x", *options)


def paper_mvcnn(setting: Setting) -> Iterator[Row]:
    options = "--config=paper/modelnet40_lmpf", "--model.stages.single_views.epochs=0"
    pooled = f"--model.pool_after={sized('conv5', 'layer4')}"
    yield from multi_view(setting, sized("lmpf_cnn", "test_resnet"), "", *options, pooled)


def paper_mgnet(setting: Setting) -> Iterator[Row]:
    backbone, batch_size = sized(("legacy_seresnet101", 10), ("test_resnet", 2))
    root = rendering_files(setting, sized(1000 if setting.device == "cuda" else 40, 4))
    plain = in_new_process(plain_pytorch.train_mgnet, root, backbone, batch_size, setting.device)
    options = "--config=paper/3dmgnet", "--data.root", root, "--data.split=seeded"
    options += "--model.backbone", backbone, "--data.batch_size", batch_size
    yield from compare(
        setting, "3DMGNet, a step of each stage", "2.5x", MGNET_STAGES, plain, *options
    )


def multi_task(setting: Setting) -> Iterator[Row]:
    """The shipped recipe, at its own image size and at the default one."""
    for size, count in sized([(64, 320), (224, 96)], [(32, 4)]):
        yield multi_task_at(setting, size, count)


def multi_task_at(setting: Setting, size: int, count: int) -> Row:
    """Beside an MVCNN and an MGNet with the same settings."""
    backbone, batch_size = sized(("resnet18", 16), ("test_resnet", 2))
    # A code from a whole map suits small images only.
    code = f"--model.feature_map={-2 if size <= 64 else 'null'}"
    grids = "losses: {overlap: 1, reconstruction: 6e-5}, train: [image_encoder, decoder]"

    def alone(task: str, more: str = "") -> tuple[str, ...]:
        stages = f"--model.stages={{both: {{epochs: 1, lr: 1e-3, views: 2, {more}}}}}"
        return f"--model={task}", "--model.optimizer=adamw", "--model.weight_decay=0.05", stages

    def seconds(*options: str) -> float:
        data = "--data.root", setting.subset(count, 10), "--data.batch_size", batch_size
        data += f"--data.image_size={size}", f"--data.view_size={max(size, 144)}"
        given = "--config=best/multi_task", *data, *options, "--model.backbone", backbone
        return fit(setting, ("both",), *given)[0][0][0]

    apart = seconds(*alone("MVCNN"), "--model.classifier=centres")
    apart += seconds(*alone("MGNet", grids), code, "--model.fusion=lmpf")
    return Row(f"a MultiTask step at {size} px, beside one of each task", seconds(code), apart)
