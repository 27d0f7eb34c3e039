"""What has no baseline: each command from start to exit, and the work around training."""

import time
from collections import Counter
from collections.abc import Iterator

from .measure import LIGHTNING, Row, Setting, best_of, command, peak_memory, sized

SHRUNK = (
    "--data.shapes_per_class=5",
    "--model.backbone=test_resnet",
    "--model.stages={only: {epochs: 1, lr: 1e-3}}",
)


def timed(work: str, *arguments: object, target: str = "") -> Row:
    seconds, memory = command(LIGHTNING, *arguments)
    return Row(work, seconds, target=target, note=memory)


def startup(setting: Setting) -> Iterator[Row]:
    yield Row(
        "`lightning --help`", best_of(3, lambda: command(LIGHTNING, "--help")), target="0.2 s"
    )
    arguments = "render", setting.some(3)[1], "--out", setting.scratch / "views"
    command(LIGHTNING, *arguments)
    yield timed("`render`, one mesh", *arguments, target="1.5 s")


def commands(setting: Setting) -> Iterator[Row]:
    scratch, one, count = setting.scratch, setting.some(3)[1], len(setting.some(10**9))
    for name, meshes in (("one mesh", one), (f"{count:,} meshes", setting.meshes)):
        yield timed(
            f"`voxelize`, {name}", "voxelize", meshes, "--out", scratch / "grids", "--force"
        )

    best = {}
    for task in ("mvcnn", "3dmgnet"):
        config = f"quickstart/{task}"
        yield timed(
            f"`fit`, {config}",
            "fit",
            "--config",
            config,
            "--run_dir",
            scratch / task,
            *sized((), SHRUNK),
        )
        best[task] = "--ckpt_path", scratch / task / "checkpoints/best.ckpt"

    index = "index", setting.meshes, "--out", scratch / "index", *best["mvcnn"]
    yield timed(f"`index`, {count:,} meshes, quickstart model", *index)
    yield timed("`index` again, nothing changed", *index)
    yield timed("`search`, one mesh", "search", one, "--index", scratch / "index")
    yield timed(
        f"`classify`, {count:,} meshes, quickstart model",
        "classify",
        setting.meshes,
        *best["mvcnn"],
    )
    command(LIGHTNING, "render", *setting.some(sized(10, 1)), "--out", scratch / "pictures")
    for name, pictures in (
        ("one picture", next(scratch.glob("pictures/*.png"))),
        ("120 pictures", scratch / "pictures"),
    ):
        out = "--out", scratch / "shapes", "--threshold=0.01", "--force"
        yield timed(
            f"`reconstruct`, {name}, quickstart model",
            "reconstruct",
            pictures,
            *out,
            *best["3dmgnet"],
        )


def overheads(setting: Setting) -> Iterator[Row]:
    """Pictures and checkpoints as shares of a quickstart fit, the shortest run there is."""
    import os

    from shapelight.callbacks import Checkpoints, Pictures
    from shapelight.commands.main import run

    spent: Counter[str] = Counter()

    def clock(owner: type, method: str, name: str) -> None:
        inner = getattr(owner, method)

        def clocked(*arguments: object) -> None:
            start = time.perf_counter()
            inner(*arguments)
            spent[name] += time.perf_counter() - start

        setattr(owner, method, clocked)

    clock(Pictures, "on_test_end", "pictures and W&B media")
    clock(Checkpoints, "_save", "checkpoints")
    os.environ["WANDB_MODE"] = "offline"
    for task in ("mvcnn", "3dmgnet"):
        spent.clear()
        start = time.perf_counter()
        run(
            [
                "fit",
                f"--config=quickstart/{task}",
                f"--run_dir={setting.scratch / f'timed-{task}'}",
                *sized((), SHRUNK),
            ]
        )
        whole = time.perf_counter() - start
        for name, seconds in spent.items():
            note = f"{seconds / whole:.1%} of the run; {peak_memory()}"
            yield Row(
                f"{name}, quickstart/{task}", seconds, target="3%" * ("media" in name), note=note
            )


def svm(setting: Setting) -> Iterator[Row]:
    import torch

    from shapelight.models.svm import fit_svm

    torch.manual_seed(0)
    labels = torch.arange(sized(9843, 200)) % 40
    hidden = torch.randn(40, 64)[labels] + 1.5 * torch.randn(len(labels), 64)
    descriptors = (hidden @ torch.randn(64, sized(4096, 32))).relu_()
    start = time.perf_counter()
    fit_svm(descriptors, labels, 40)
    seconds = time.perf_counter() - start
    yield Row(
        "SVM with its search for C, 9,843 x 4,096 made-up descriptors", seconds, note=peak_memory()
    )
