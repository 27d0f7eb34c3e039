"""Runs on the code of the first release, and stores what users could have stored with it."""

import contextlib
import shutil
from pathlib import Path

import timm
import torch
from runs import TINY, checkpoint, fit, lightning
from safetensors.torch import save_file


def record(name, *arguments):
    with Path(f"{name}.json").open("w") as file, contextlib.redirect_stdout(file):
        lightning(*arguments, "--json")


if __name__ == "__main__":
    root = {"data.root": "toys"}  # Relative, as a run's config.yaml then had it.
    for task in TINY:
        fit(task, Path(task), root)
        fit(task, Path(f"{task}-half"), root | {"trainer.max_epochs": 3})

    Path("meshes").mkdir()
    for name in ("chair", "lamp", "mug"):
        for mesh in sorted(Path("toys").glob(f"*/{name}/*.off"))[:3]:
            shutil.copy(mesh, "meshes")
    shutil.copy(sorted(Path("toys").glob("*/chair/*.off"))[5], "query.off")
    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet").state_dict(), "weights.safetensors")
    models = {
        "mvcnn": ["--ckpt_path", checkpoint(Path("mvcnn"))],
        "multi_task": ["--ckpt_path", checkpoint(Path("multi_task"))],
        "pretrained": ["--backbone", "test_resnet", "--weights", "weights.safetensors"],
    }
    for name, model in models.items():
        lightning("index", "meshes", "--out", f"{name}-index", *model)
        record(f"{name}-search", "search", "query.off", "--index", f"{name}-index")
    record("classify", "classify", "query.off", *models["mvcnn"])
    lightning("render", "query.off", "--up=y", "--rig=random1", "--out=pictures")
    options = "--ckpt_path", checkpoint(Path("3dmgnet")), "--format=npy", "--threshold=0.05"
    lightning("reconstruct", "pictures", *options, "--out=shapes")
    Path("done").touch()
